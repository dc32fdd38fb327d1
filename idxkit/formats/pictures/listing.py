"""Finding the pictures in a folder."""

import os
import re
from collections.abc import Iterator

from idxkit.base import suffixes
from idxkit.base.streams import reading
from idxkit.dataset import natural_key

SIDECAR = "idxkit.json"
MAX_DEPTH = 16  # links can make folders hold themselves


def _natural(names: list[str]) -> list[str]:
    """Natural order; names that are one number and one suffix need no slow key."""
    if re.fullmatch(r"(?:[0-9]+\.png/)+", "/".join(names) + "/"):
        return sorted(sorted(names), key=lambda name: int(name[:-4]))
    return sorted(names, key=natural_key)


def listing(folder: str) -> tuple[list[str], list[str]]:
    """The names of the pictures and of the sub-folders, in natural order, without stray files."""
    pictures, folders = [], []
    with reading(folder), os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if name[0] == "." or name == "__MACOSX":
                continue
            if entry.is_dir():
                folders.append(name)
            elif name[name.rfind(".") :].lower() in suffixes.PICTURES:
                pictures.append(name)
    return _natural(pictures), _natural(folders)


def pictures_under(folder: str, depth: int = MAX_DEPTH) -> Iterator[str]:
    """The paths of the pictures in a folder, then those in its sub-folders."""
    pictures, folders = listing(folder)
    prefix = os.path.join(folder, "")
    for name in pictures:
        yield prefix + name
    if depth:
        for name in folders:
            yield from pictures_under(prefix + name, depth - 1)
