"""Importing a dataset from a folder or archive, whatever its files are called there."""

import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from idxkit.base.limits import check_unpacked_size
from idxkit.base.streams import ZIP, Source, open_stream, reading
from idxkit.download.wanted import Wanted, has_checksum
from idxkit.errors import DataError, list_text
from idxkit.formats.idx_names import spelling_key
from idxkit.sources import catalog

MAX_DEPTH = 5
_ARCHIVE = re.compile(r".*\.(zip|tar|tgz|tar\.gz|tar\.xz)", re.IGNORECASE)


def _safe(archive: Path, member: str) -> str:
    # Members are never written under their own names; such an archive is simply not to be trusted.
    path = PureWindowsPath(member)
    if ".." in path.parts or path.anchor:
        raise DataError(f"{archive}: its member {member!r} points outside the archive. Get a clean copy.")
    return path.name


def _files(path: Path, wants: Callable[[str], bool]) -> Iterator[tuple[str, str, Source]]:
    """The base name, full name and content of each file under `path` that `wants` accepts.

    `wants("")` tells whether anything is still needed.
    """
    if path.is_dir():
        archives = []
        for folder, folders, names in os.walk(path):
            deep = len(Path(folder).parts) - len(path.parts) >= MAX_DEPTH
            folders[:] = [] if deep else sorted(name for name in folders if not name.startswith("."))
            archives += [Path(folder, name) for name in sorted(names) if _ARCHIVE.fullmatch(name)]
            yield from ((name, str(Path(folder, name)), Path(folder, name)) for name in sorted(names) if wants(name))
        for archive in archives:
            if re.search("nist|gzip|archive", archive.name, re.IGNORECASE) and wants(""):
                with suppress(DataError):
                    yield from _files(archive, wants)
        return
    with open_stream(path) as stream, reading(path, "archive"):
        head = stream.peek(512)
        if head.startswith(ZIP):
            with zipfile.ZipFile(path) as zipped:
                for name, member in [(_safe(path, member.filename), member) for member in zipped.infolist()]:
                    if not member.is_dir() and wants(name):
                        check_unpacked_size(path, member.file_size)
                        with zipped.open(member) as file:
                            yield name, f"{path} [{member.filename}]", file
        elif head[257:262] == b"ustar":
            with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as tar:
                for item in tar:
                    if wants(name := _safe(path, item.name)) and item.isfile() and (content := tar.extractfile(item)):
                        yield name, f"{path} [{item.name}]", content
        elif wants(path.name):
            yield path.name, str(path), path


def import_files(source: Path, entry: catalog.Entry, files: list[Wanted], needed: list[Wanted]) -> dict[str, bool]:
    """Install those of `files` that `source` has. Returns their names, and whether a checksum vouched for each."""
    missing = {spelling_key(file.path.name): file for file in files}
    imported: dict[str, bool] = {}
    faults: dict[str, str] = {}

    def wants(name: str) -> bool:
        return spelling_key(name) in missing if name else any(file in needed for file in missing.values())

    official = bool(entry.archive) and has_checksum(source, entry.files[0])
    for base_name, name, content in _files(source, wants):
        key = spelling_key(base_name)
        file = missing[key]
        try:
            with open_stream(content, name) as stream:
                file.install(stream)
        except DataError as error:
            faults[key] = str(error)
            continue
        published_file = isinstance(content, Path) and file.remote is not None and has_checksum(content, file.remote)
        imported[file.path.name] = bool(file.published) or official or published_file
        del missing[key]
    lacking = {key: file.path.name for key, file in missing.items() if file in needed}
    if lacking:
        details = "".join(f"\n  {faults[key]}" for key in lacking if key in faults)
        raise DataError(
            f"{source}: has no sound copy of {list_text(lacking.values())} for {entry.name}, under that or a "
            f"dotted name, packed or not. Check the path and the dataset's name.{details}"
        )
    return imported
