"""Decoded blocks, kept so that they can be gone through again."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from idxkit.base.arrays import Array, raw_bytes
from idxkit.base.spool import Spool
from idxkit.dataset import rows
from idxkit.errors import DataError
from idxkit.formats.contents import Cells, Matrix
from idxkit.formats.csv.decode import Decoded

MAX_TEXT_BYTES = 1 << 30  # of a column as an array, where every cell takes the room of the longest


class _Spooled(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class KeptCells:
    """The first blocks are one array for as long as they hold only bytes."""

    def __init__(self, blocks: Iterable[Decoded]) -> None:
        self._bytes: rows.Rows | None = None
        self._others: list[tuple[Array | _Spooled, Array | _Spooled | None]] = []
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

    def _keep(self, array: Array) -> Array | _Spooled:
        if array.nbytes <= self._room:
            self._room -= array.nbytes
            return array
        if self._spool is None:
            self._spool = Spool()
        return _Spooled(self._spool.append(raw_bytes(array)), array.shape, array.dtype)

    def _fetch(self, kept: Array | _Spooled) -> Array:
        if not isinstance(kept, _Spooled):
            return kept
        assert self._spool is not None
        array = np.empty(kept.shape, kept.dtype)
        self._spool.read_into(raw_bytes(array), kept.offset)
        return array

    def __iter__(self) -> Iterator[Cells]:
        if self._bytes is not None:
            yield from Matrix("", self._bytes).blocks()
        for codes, values in self._others:
            yield Cells(self._fetch(codes), None if values is None else self._fetch(values))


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
