"""Finding the pictures in a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from idxkit.base import suffixes
from idxkit.base.nodes import Listing, OnDisk
from idxkit.dataset import natural_key

SIDECAR = "idxkit.json"
MAX_DEPTH = 16  # links can make folders hold themselves


def _natural(names: list[str]) -> list[str]:
    """Natural order; names that are one number and one suffix need no slow key."""
    if re.fullmatch(r"(?:[0-9]+\.png/)+", "/".join(names) + "/"):
        return sorted(sorted(names), key=lambda name: int(name[:-4]))
    return sorted(names, key=natural_key)


def sorted_out(found: Listing) -> tuple[list[str], list[str], list[str]]:
    """The pictures, the other files and the sub-folders, each in natural order, and without hidden ones."""
    pictures: list[str] = []
    others: list[str] = []
    for name in found.files:
        if name[0] != ".":
            (pictures if name[name.rfind(".") :].lower() in suffixes.PICTURES else others).append(name)
    folders = [name for name in found.folders if name[0] != "." and name != "__MACOSX"]
    return _natural(pictures), _natural(others), _natural(folders)


def pictures_under(folder: str, depth: int = MAX_DEPTH) -> Iterator[str]:
    """The paths of the pictures in a folder, then those in its sub-folders."""
    pictures, _, folders = sorted_out(OnDisk(Path(folder)).listing())
    prefix = os.path.join(folder, "")
    for name in pictures:
        yield prefix + name
    if depth:
        for name in folders:
            yield from pictures_under(prefix + name, depth - 1)
