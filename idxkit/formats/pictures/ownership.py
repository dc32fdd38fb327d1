"""Whether a folder holds only what idxkit wrote there. Replacing a folder deletes all that is in it.

The sidecar keeps two bytes for each row, made from its label and its file's size, so that a picture
which was added, edited or moved to another class is known for the user's work.
"""

import base64
import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from idxkit.base import looking
from idxkit.base.arrays import Array
from idxkit.base.streams import reading
from idxkit.errors import OutputError
from idxkit.formats import sidecar
from idxkit.formats.pictures.listing import SIDECAR

_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.directory", re.IGNORECASE)
_MARK = np.dtype("<u2")
_LABEL_FACTOR = 40503  # odd, and near 65536 over the golden ratio, so that nearby labels give marks far apart


def is_litter(name: str) -> bool:
    """Whether file managers leave a file of this name in the folders that they show."""
    return bool(_LITTER.fullmatch(name))


def file_name(row: int, rows: int) -> str:
    """Files are named by row number, which brings them back in the same order."""
    return f"{row:0{len(str(rows - 1))}}.png"


def marks(sizes: Array, labels: Array | int) -> Array:
    return (sizes + np.asarray(labels).astype(np.int64) * _LABEL_FACTOR).astype(_MARK)


def encode_marks(row_marks: Array) -> str:
    return base64.b64encode(row_marks.tobytes()).decode()


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return [entry for entry in entries if not is_litter(entry.name)]


def _row(entry: os.DirEntry[str], rows: int) -> int | None:
    """The row that a file is named for, if idxkit would have named one of `rows` so."""
    row = int(entry.name[:-4]) if entry.name[:-4].isdecimal() else rows
    is_ours = row < rows and entry.name == file_name(row, rows) and entry.is_file(follow_symlinks=False)
    return row if is_ours else None


def _unlike_their_marks(entries: list[os.DirEntry[str]], label: int, known: Array) -> Iterator[str]:
    found = marks(np.array([entry.stat().st_size for entry in entries], np.int64), label)
    for entry, mark in zip(entries, found.tolist(), strict=True):
        row = _row(entry, len(known))
        if row is None or known[row] != mark:
            yield entry.path


def _unlike_the_first_releases(entries: list[os.DirEntry[str]], sidecar_path: Path) -> Iterator[str]:
    """Version 0.1.0 kept no marks, but numbered its rows without a gap and wrote its sidecar last."""
    end, seen = sidecar_path.stat(), set()
    for entry in entries:
        status = entry.stat()  # the second time also changes when a file is moved
        if status.st_mtime_ns > end.st_mtime_ns or status.st_ctime_ns > end.st_ctime_ns:
            yield entry.path
    for entry in entries:
        row = _row(entry, len(entries))
        if row is None or row in seen:
            yield entry.path
        seen.add(row)


def _foreign(root: Path, facts: dict[str, Any]) -> Iterator[str]:
    """The paths under `root` that its sidecar's `facts` do not account for."""
    entries = [entry for entry in _entries(root) if not (facts and entry.name == SIDECAR)]
    labels = facts.get("folders")
    by_label = {0: entries} if labels == {} else {}  # an unlabelled dataset has no class folders
    if not by_label:
        for entry in entries:
            if labels and entry.name in labels and entry.is_dir(follow_symlinks=False):
                by_label[labels[entry.name]] = _entries(Path(entry))
            else:
                yield entry.path
    if "marks" not in facts:
        if by_label:
            yield from _unlike_the_first_releases(list(chain(*by_label.values())), root / SIDECAR)
        return
    with reading(root / SIDECAR, "JSON file"):
        known = np.frombuffer(base64.b64decode(facts["marks"]), _MARK)
    for label, pictures in by_label.items():
        yield from _unlike_their_marks(pictures, label, known)


def check_replaceable(folder: Path) -> None:
    if looking.is_dir(folder) and (foreign := next(_foreign(folder, sidecar.read(folder / SIDECAR)), None)):
        raise OutputError(
            f"{folder}: holds files that idxkit did not write, or cannot tell to be as it wrote them, such as "
            f"{foreign}. Replacing the folder would delete them. Delete it yourself, or choose a new or empty folder."
        )
