"""Which picture a name in a table means, however the table spells it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from idxkit.base import suffixes
from idxkit.base.arrays import Array
from idxkit.dataset.classes import clean_name
from idxkit.errors import DataError

UNMATCHED = -1
_WHOLE_NUMBER = re.compile(r"([0-9]{1,18})(?:\.0+)?")  # a column of floats writes 7 as 7.0
_DIGITS = "0123456789"


def is_file_name(name: str) -> bool:
    _, dot, suffix = name.rpartition(".")
    return dot + suffix.lower() in suffixes.PICTURES


def _as_path(name: str) -> str:
    return clean_name(name).replace("\\", "/").removeprefix("./")


def _any_case(name: str) -> str:
    return _as_path(name).casefold()


def _any_suffix(name: str) -> str:
    path = _any_case(name)
    return path.rpartition(".")[0] if is_file_name(path) else path


def _any_zeros(name: str) -> str:
    folder, slash, stem = _any_suffix(name).rpartition("/")
    if number := _WHOLE_NUMBER.fullmatch(stem):
        stem = str(int(number[1]))
    return folder + slash + stem


_SPELLINGS = (_as_path, _any_case, _any_suffix, _any_zeros)  # each is looser than the one before


def _last_part(path: str) -> str:
    return path.rpartition("/")[2]


def _tails(path: str) -> Iterator[str]:
    """Of "a/b/c": "b/c", then "c"."""
    while "/" in path:
        path = path.partition("/")[2]
        yield path


def shared_start(texts: Sequence[str]) -> str:
    start, last = min(texts), max(texts)  # what these two share, all that sort between them do
    while not last.startswith(start):
        start = start[:-1]
    return start


def numbers_in(names: Sequence[str]) -> list[int] | None:
    """The number in each name, if that is all that the names differ in, as for img_7.png and img_12.png."""
    stems = [_last_part(_any_suffix(name)) for name in names]
    before = shared_start(stems).rstrip(_DIGITS)
    after = shared_start([stem[::-1] for stem in stems]).rstrip(_DIGITS)
    numbers = [_WHOLE_NUMBER.fullmatch(stem, len(before), len(stem) - len(after)) for stem in stems]
    return [int(number[1]) for number in numbers if number] if all(numbers) else None


class Matcher:
    """Finds the pictures that the cells of a column name."""

    def __init__(self, names: Sequence[str], table_name: str) -> None:
        self.names, self.table_name = names, table_name
        self._numbers = [str(number) for number in numbers_in(names) or ()]
        self._loosest = {*self._numbers, *(_last_part(_any_zeros(name)) for name in names)}

    def count(self, cells: Iterable[str]) -> int:
        """How many different cells seem to name a picture."""
        return sum(_last_part(_any_zeros(cell)) in self._loosest for cell in set(cells))

    def pictures_of(self, cells: Sequence[str]) -> Array:
        """For each cell, the place of its picture, or UNMATCHED. A closer spelling wins over a looser one."""
        found = np.full(len(cells), UNMATCHED)
        for spelling in _SPELLINGS:
            for ignore_folders in (False, True):
                self._match(cells, found, self.names, spelling, ignore_folders)
        if self._numbers and (found == UNMATCHED).all():
            self._match(cells, found, self._numbers, _any_zeros, ignore_folders=False)
        return found

    def _match(
        self,
        cells: Sequence[str],
        found: Array,
        names: Sequence[str],
        spelling: Callable[[str], str],
        ignore_folders: bool,
    ) -> None:
        """Pairs cells and pictures that are both left. `ignore_folders` lets one of a pair have folders in front."""
        is_left = np.ones(len(names), bool)
        is_left[found[found != UNMATCHED]] = False
        if not is_left.any():
            return
        by_path: dict[str, list[int]] = defaultdict(list)
        by_tail: dict[str, list[int]] = defaultdict(list)
        for picture in np.flatnonzero(is_left).tolist():
            path = spelling(names[picture])
            by_path[path].append(picture)
            for tail in _tails(path):
                by_tail[tail].append(picture)
        for row in np.flatnonzero(found == UNMATCHED).tolist():
            path = spelling(cells[row])
            if ignore_folders:
                meant = by_tail.get(path) or next((by_path[tail] for tail in _tails(path) if tail in by_path), [])
            else:
                meant = by_path.get(path, [])
            if len(meant) > 1:
                raise DataError(
                    f"{self.table_name}: {cells[row]} could mean {self.names[meant[0]]} or {self.names[meant[1]]}. "
                    "Name each image in full, and no two alike."
                )
            if meant:
                found[row] = meant[0]
