"""Keeping the user's own files, where they have the names of a dataset's.

They move into a new folder beside them, `kept` or else `kept-2` and so on. Their names stay, so that images still
find their labels and class names, and no reader of the dataset looks in there.

While several move, a hidden note lists them, so that the next download can finish what a killed one began.
"""

import itertools
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from idxkit.base.looking import is_link, is_there
from idxkit.base.staging import rename
from idxkit.base.streams import file_inside
from idxkit.download.wanted import Verdict, Wanted, declared_rows, file_size
from idxkit.errors import OutputError
from idxkit.formats.idx_names import is_spelling_of

KEPT = "kept"
KEPT_NAME = re.compile(KEPT + r"(-\d+)?")
NOTE_NAME = ".download.keeping"  # belongs to whoever holds the lock


class Displaced(NamedTuple):
    """What goes into a folder for kept files."""

    moved: list[Path]
    copied: list[Path]  # the dataset's own half of a pair, whose other half is the user's and has as many rows


def _beside(file: Wanted) -> list[Path]:
    folder = file.path.parent
    return [folder / name for name in sorted(os.listdir(folder))]


def namesakes(file: Wanted) -> list[Path]:
    """Whatever has a name that a download writes for `file`, and the files that a reader could take for it."""
    spellings = [path for path in _beside(file) if is_spelling_of(path.name, file.path.name)]
    return [path for path in spellings if path in (file.path, file.packed) or file_size(file_inside(path)) is not None]


def _sidecars(file: Wanted) -> list[Path]:
    return [path for path in _beside(file) if path.suffix == ".json" and is_spelling_of(path.stem, file.path.name)]


def _by_verdict(file: Wanted, changing: Mapping[Path, str | None]) -> dict[Verdict, list[Path]]:
    content = changing.get(file.path) or file.known_content()
    found: dict[Verdict, list[Path]] = {verdict: [] for verdict in Verdict}
    for path in namesakes(file):
        is_in_the_way = path in changing and file_size(path) is None  # a folder, whatever it holds
        found[Verdict.FOREIGN if is_in_the_way else file.judge(path, content)].append(path)
    return found


def displaced_from(group: Sequence[Wanted], changing: Mapping[Path, str | None]) -> Displaced:
    """What must be kept of one split.

    `changing` has the paths that will be written or removed, with the SHA-256 of each new unpacked file.
    """
    findings = [_by_verdict(file, changing) for file in group]
    users_rows = [declared_rows(path) for found in findings for path in found[Verdict.FOREIGN]]
    is_users = bool(users_rows)
    displaced = Displaced([], [])
    for file, found in zip(group, findings, strict=True):
        foreign, right = found[Verdict.FOREIGN], found[Verdict.RIGHT]
        displaced.moved.extend(foreign)
        if not foreign and file.header and file.header.shape[0] in users_rows:
            displaced.copied.extend(right[:1])
        for sidecar in _sidecars(file):
            is_stale = sidecar.with_suffix("") not in right
            if is_users or is_stale:
                displaced.moved.append(sidecar)
    return displaced


def free_folder(parent: Path) -> Path:
    names = itertools.chain([KEPT], (f"{KEPT}-{number}" for number in itertools.count(2)))
    return next(parent / name for name in names if not is_there(parent / name))


def _link_target(link: Path, moved: Sequence[Path]) -> str:
    """Where a link must point, once it is one folder further down, to reach the same file."""
    target = os.readlink(link)
    reached = Path(os.path.realpath((link.parent / target).parent), Path(target).name)
    if reached in [Path(os.path.realpath(path.parent), path.name) for path in moved]:
        return reached.name
    return os.path.join(os.pardir, target)  # an absolute one stays as it is


def _move_back(kept: Path, path: Path) -> None:
    if is_there(kept):
        if is_there(path):
            raise FileExistsError(f"{path} is taken")
        rename(kept, path)


def _link_back(kept: Path, path: Path, target: str) -> None:
    if not is_there(path):
        path.symlink_to(target)
    elif not is_link(path):
        raise FileExistsError(f"{path} is taken")
    kept.unlink(missing_ok=True)


def _move(path: Path, folder: Path, moved: Sequence[Path]) -> None:
    if is_link(path):
        (folder / path.name).symlink_to(_link_target(path, moved))
        path.unlink()
    else:
        rename(path, folder / path.name)


def _move_in(displaced: Displaced, folder: Path, undo: ExitStack) -> None:
    """Each step's undoing is noted first, and does nothing if the step did not happen."""
    note, has_several = folder.with_name(NOTE_NAME), len(displaced.moved) > 1
    if has_several:
        undo.callback(note.unlink, missing_ok=True)
        note.write_text(json.dumps([folder.name, *(path.name for path in displaced.moved)]), "ascii")
    for path in displaced.copied:
        undo.callback((folder / path.name).unlink, missing_ok=True)
        shutil.copyfile(file_inside(path), folder / path.name)
    for path in displaced.moved:
        kept = folder / path.name
        if is_link(path):
            undo.callback(_link_back, kept, path, os.readlink(path))
        else:
            undo.callback(_move_back, kept, path)
        _move(path, folder, displaced.moved)
    if has_several:
        note.unlink()


def _finish_moves(moved: list[Path], folder: Path) -> dict[Path, Path]:
    left = [path for path in moved if is_there(path)]
    for path in left:
        kept = folder / path.name
        if is_link(path) and is_link(kept) and os.readlink(kept) == _link_target(path, moved):
            kept.unlink()  # a link moves in two steps, and the run was killed between them
    if left == moved or not is_there(folder):
        with suppress(OSError):
            folder.rmdir()
        return {}
    if any(is_there(folder / path.name) for path in left):
        return {}  # written anew since, so these are not the partners of the kept files
    for path in left:
        _move(path, folder, moved)
    return {path: folder / path.name for path in moved}


def finish_keeping(parent: Path) -> dict[Path, Path]:
    """Finish a killed download's moves. Returns the old and the new path of each file, from both runs."""
    note = parent / NOTE_NAME
    if not is_there(note):
        return {}
    try:
        folder, *moved = (parent / name for name in json.loads(note.read_bytes()))
    except ValueError:  # killed while it wrote the note, before anything moved
        places = {}
    else:
        places = _finish_moves(moved, folder)
    note.unlink()
    return places


@contextmanager
def keeping(displaced: Displaced, folder: Path) -> Iterator[None]:
    """Move files into the new `folder`, and back again if the block fails."""
    folder.mkdir()
    undo = ExitStack()
    try:
        _move_in(displaced, folder, undo)
        yield
    except BaseException:
        try:
            undo.close()
        except OSError as error:
            raise OutputError(
                f"{folder.parent}: the download failed, and not all of your own files could be put back "
                f"({error.strerror or error}). None is lost: the others are in {folder}."
            ) from error
        with suppress(OSError):
            folder.rmdir()
        raise
