"""Getting what a dataset lacks: from mirrors, from files on disk, or from scikit-learn."""

from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from idxkit import idx
from idxkit.base.staging import rename, writing
from idxkit.base.streams import PathLike, open_stream
from idxkit.download.local import import_files
from idxkit.download.wanted import Wanted, has_checksum, wanted_files
from idxkit.errors import DataError, DownloadError
from idxkit.sources import catalog
from idxkit.sources.splits import embedded_split

Progress = Callable[[str, int, int], None]  # a file's name, the bytes it has, and its size
TIMEOUT = 15.0


class Outcome(NamedTuple):
    folder: Path
    files: dict[str, str]  # each file's name, and "present", "unpacked", "imported" or "downloaded"
    unverified: list[str]  # imported with no checksum to hold them against


def _unpack(wanted: Wanted, packed: Path) -> bool:
    """Whether `packed` held the right content, which is then in place."""
    try:
        with open_stream(packed) as stream:
            wanted.install(stream)
    except DataError:
        return False
    return True


def _sound(wanted: Wanted) -> bool:
    return wanted.is_right() and wanted.packed_is_sound()


def download(
    dataset: str = "mnist",
    data_dir: PathLike | None = None,
    *,
    mirrors: Sequence[str] = (),
    source: PathLike | None = None,
    all_splits: bool = False,
    timeout: float = TIMEOUT,
    progress: Progress | None = None,
) -> Outcome:
    """Fetch, verify and unpack whatever is missing or damaged. `source` imports from disk instead."""
    entry = catalog.entry(dataset)
    folder = entry.folder(data_dir)
    everything = wanted_files(entry, folder)
    needed = [file for file in everything if all_splits or not file.optional]
    outcome = Outcome(folder, {file.path.name: "present" for file in needed}, [])
    if not source and all(map(_sound, needed)):
        return outcome
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".download.lock"):  # a second process waits, then finds the files right
            if entry.embedded:
                _write_embedded(entry, needed, outcome)
            elif source:
                imported = import_files(Path(source), entry, [f for f in everything if not f.is_right()], needed)
                outcome.files.update(dict.fromkeys(imported, "imported"))
                outcome.unverified.extend(name for name, verified in imported.items() if not verified)
                for file in needed:
                    if not file.packed_is_sound():
                        file.discard_packed()
            else:
                from idxkit.download.http import Fetcher

                with Fetcher(entry, mirrors or entry.mirrors, timeout, progress) as fetcher:
                    fetch = _fetch_archive if entry.archive else _fetch_files
                    fetch(entry, [file for file in needed if not _sound(file)], fetcher.fetch, outcome)
    return outcome


Fetch = Callable[[catalog.Remote, Path], Path]


def _write_embedded(entry: catalog.Entry, files: list[Wanted], outcome: Outcome) -> None:
    arrays = [array for split in entry.splits for array in embedded_split(split)]
    for file, array in zip(files, arrays, strict=True):
        with open_stream(BytesIO(idx.Header(array.dtype, array.shape).pack() + array.tobytes())) as stream:
            file.install(stream)
        outcome.files[file.path.name] = "unpacked"


def _fetch_files(entry: catalog.Entry, files: list[Wanted], fetch: Fetch, outcome: Outcome) -> None:
    for file in files:
        assert file.remote is not None
        packed = outcome.folder / file.remote.name
        if file.packed_is_sound() and packed.exists() and _unpack(file, packed):
            outcome.files[file.path.name] = "unpacked"
            continue
        try:
            rename(fetch(file.remote, packed), packed)
        except DownloadError:
            if not file.is_right():
                raise
            file.discard_packed()  # only the packed copy was damaged, and nothing needs it
            continue
        with open_stream(packed) as stream:
            file.install(stream)
        outcome.files[file.path.name] = "downloaded"


def _fetch_archive(entry: catalog.Entry, files: list[Wanted], fetch: Fetch, outcome: Outcome) -> None:
    (remote,) = entry.files
    archive = outcome.folder.parent / str(entry.archive)  # sister datasets share it
    archive.parent.mkdir(exist_ok=True)
    with FileLock(archive.with_name(".download.lock")):
        if not (present := has_checksum(archive, remote)) and files:
            rename(fetch(remote, archive), archive)
    imported = import_files(archive, entry, files, files)
    outcome.files.update(dict.fromkeys(imported, "unpacked" if present else "downloaded"))
