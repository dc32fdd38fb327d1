"""Decoded blocks, kept so that they can be gone through again."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.spool import Spool
from idxkit.dataset import rows
from idxkit.errors import DataError
from idxkit.formats.contents import Cells, Matrix
from idxkit.formats.csv.decode import Decoded
from idxkit.formats.shelf import Shelved, shelve

MAX_TEXT_BYTES = 1 << 30  # of a column as an array, where every cell takes the room of the longest


def _fetch(kept: Array | Shelved) -> Array:
    return kept.read() if isinstance(kept, Shelved) else kept


class KeptCells:
    """The first blocks are one array for as long as they hold only bytes."""

    def __init__(self, blocks: Iterable[Decoded]) -> None:
        self._bytes: rows.Rows | None = None
        self._others: list[tuple[Array | Shelved, Array | Shelved | None]] = []
        self._spool: Spool | None = None
        self._room = rows.IN_MEMORY
        blocks = iter(blocks)
        first_other: list[Decoded] = []

        def leading_bytes() -> Iterator[Array]:
            for block in blocks:
                if not block.is_bytes:
                    first_other.append(block)
                    return
                yield block.cells.codes

        leading = leading_bytes()
        if (first := next(leading, None)) is not None:
            self._bytes = rows.collect(chain([first], leading))
            if isinstance(self._bytes, np.ndarray):
                self._room -= self._bytes.nbytes
        for block in chain(first_other, blocks):
            codes, values = block.cells
            self._others.append((self._keep(codes), None if values is None else self._keep(values)))

    @property
    def matrix(self) -> rows.Rows | None:
        return None if self._others else self._bytes

    def _keep(self, array: Array) -> Array | Shelved:
        if array.nbytes <= self._room:
            self._room -= array.nbytes
            return array
        if self._spool is None:
            self._spool = Spool()
        return shelve(self._spool, array)

    def __iter__(self) -> Iterator[Cells]:
        if self._bytes is not None:
            yield from Matrix("", self._bytes).blocks()
        for codes, values in self._others:
            yield Cells(_fetch(codes), None if values is None else _fetch(values))


class KeptText:
    """A column's cells as they are written."""

    def __init__(self) -> None:
        self._parts: list[Array] = []
        self._count = self._longest = 0

    def add(self, cells: list[str], room: int = MAX_TEXT_BYTES) -> bool:
        """False, and keeps none of them, if the column would take more than `room` bytes."""
        self._count += len(cells)
        self._longest = max(self._longest, max(map(len, cells), default=0))
        if self._count * self._longest * np.dtype("U1").itemsize > room:
            return False
        self._parts.append(np.array(cells, str))
        return True

    def add_or_refuse(self, cells: list[str], name: str, column: int) -> None:
        if not self.add(cells):
            raise DataError(
                f"{name}: the text in column {column + 1} is past the limit of {MAX_TEXT_BYTES:,} bytes "
                f"(a cell has {self._longest:,} characters). Shorten its cells, or remove the column."
            )

    def array(self) -> Array:
        return np.concatenate([np.empty(0, str), *self._parts])
