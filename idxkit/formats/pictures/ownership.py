"""Whether a folder holds only what idxkit wrote there. Replacing a folder deletes all that is in it.

The sidecar keeps two bytes for each row, made from its label and its file's size, so that a picture
which was added, edited or moved to another class is known for the user's work.
"""

import base64
import os
import re
from collections.abc import Iterator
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


def _foreign_pictures(entries: list[os.DirEntry[str]], label: int, rows: int, known: Array | None) -> Iterator[str]:
    ours = []
    for entry in entries:
        row = int(entry.name[:-4]) if entry.name[:-4].isdecimal() else rows
        if row < rows and entry.name == file_name(row, rows) and entry.is_file(follow_symlinks=False):
            ours.append((row, entry))
        else:
            yield entry.path
    if ours and known is not None:
        found = marks(np.array([entry.stat().st_size for _, entry in ours]), label)
        for place in np.flatnonzero(found != known[[row for row, _ in ours]]):
            yield ours[place][1].path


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
    if "marks" in facts:
        with reading(root / SIDECAR, "JSON file"):
            known = np.frombuffer(base64.b64decode(facts["marks"]), _MARK)
        rows = len(known)
    else:  # the first release kept none, so there only a name can tell
        known, rows = None, sum(map(len, by_label.values()))
    for label, pictures in by_label.items():
        yield from _foreign_pictures(pictures, label, rows, known)


def check_replaceable(folder: Path) -> None:
    if looking.is_dir(folder) and (foreign := next(_foreign(folder, sidecar.read(folder / SIDECAR)), None)):
        raise OutputError(
            f"{folder}: holds files that idxkit did not write, or that have changed since, such as {foreign}. "
            "Replacing the folder would delete them. Move them away, or choose a new or empty folder."
        )
