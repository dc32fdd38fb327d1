"""Stacks of images that stay on disk until a block of them is asked for. All of them pickle."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from idxkit.base.arrays import Array, raw_bytes
from idxkit.base.parallel import spans
from idxkit.base.spool import Spool
from idxkit.base.streams import fill, reading
from idxkit.errors import DataError

Index = slice | Array
IN_MEMORY = 64 << 20  # a decoded source larger than this goes to a temporary file
MAPPED_BYTES = 16 << 20  # are given to a function at once


class LazyRows(ABC):
    """Indexed by a slice with a start and a stop, or by an array of non-negative row numbers."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def __getitem__(self, index: Index) -> Array: ...


Rows = LazyRows | Array


def row_numbers(index: Index) -> Array:
    return np.arange(index.start, index.stop) if isinstance(index, slice) else index


def _mapped(file: IO[bytes], offset: int, stored: np.dtype[Any], shape: tuple[int, ...], index: Index) -> Array:
    # The map lives only for this call, so the file can be replaced afterwards, on Windows too.
    block = np.memmap(file, stored, "r", offset, shape)[index]
    if isinstance(index, slice):
        return np.array(block)
    return np.asarray(block)  # row numbers have made a copy already


class FileRows(LazyRows):
    """Raw values at an offset in a file."""

    def __init__(self, path: Path, offset: int, stored: np.dtype[Any], shape: tuple[int, ...]) -> None:
        self.path, self.offset, self.stored, self.shape = path.absolute(), offset, stored, shape
        self.dtype = stored.newbyteorder("=")
        self._modified = path.stat().st_mtime_ns

    def __getitem__(self, index: Index) -> Array:
        with reading(self.path), open(self.path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_mtime_ns != self._modified:
                raise DataError(f"{self.path}: has changed since it was opened. Load it again.")
            if isinstance(index, slice):
                block = np.empty((index.stop - index.start, *self.shape[1:]), self.stored)
                file.seek(self.offset + index.start * math.prod(self.shape[1:]) * self.dtype.itemsize)
                if fill(file, raw_bytes(block)) < block.nbytes:
                    raise EOFError("it ends before its last image")
            else:
                block = _mapped(file, self.offset, self.stored, self.shape, index)
        return block.astype(self.dtype, copy=False)


class SpooledRows(LazyRows):
    """Blocks kept in a temporary file."""

    def __init__(self, blocks: Iterable[Array], declared_bytes: int = 0) -> None:
        self._spool = Spool(declared_bytes)
        count = 0
        for block in blocks:
            self._spool.append(raw_bytes(block))
            count += len(block)
        self.shape, self.dtype = (count, *block.shape[1:]), block.dtype

    def __getitem__(self, index: Index) -> Array:
        with self._spool.file() as file:
            return _mapped(file, 0, self.dtype, self.shape, index)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[slice(0, len(self))],)


def collect(blocks: Iterable[Array]) -> Rows:
    """Keep a stream of at least one block: in memory if it is small, else in a temporary file."""
    blocks = iter(blocks)
    first = next(blocks)
    room = IN_MEMORY // max(first[:1].nbytes, 1) if len(first) else 0
    kept = np.empty((room, *first.shape[1:]), first.dtype)
    count = 0
    for block in chain([first], blocks):
        if count + len(block) > room:
            return SpooledRows(chain([kept[:count], block], blocks))
        kept[count : count + len(block)] = block
        count += len(block)
    if count <= room // 8:  # a view of so small a part would keep the whole buffer alive
        return kept[:count].copy()
    return kept[:count]


class SelectedRows(LazyRows):
    """Some rows of another stack."""

    def __init__(self, rows: Rows, chosen: range | Array) -> None:
        self.rows, self.chosen = rows, chosen
        self.shape, self.dtype = (len(chosen), *rows.shape[1:]), rows.dtype

    def __getitem__(self, index: Index) -> Array:
        if not isinstance(self.chosen, range):
            return self.rows[self.chosen[index]]
        start, step = self.chosen.start, self.chosen.step
        if isinstance(index, slice) and step == 1:
            return self.rows[slice(start + index.start, start + index.stop)]
        return self.rows[start + step * row_numbers(index)]


class MappedRows(LazyRows):
    """Another stack, with a function applied to each block as it is read."""

    def __init__(self, rows: Rows, function: Callable[[Array], Array]) -> None:
        self.rows, self.function = rows, function
        sample = function(np.zeros((0, *rows.shape[1:]), rows.dtype))
        self.shape, self.dtype = (len(rows), *sample.shape[1:]), sample.dtype

    def __getitem__(self, index: Index) -> Array:
        step = MAPPED_BYTES // max(math.prod(self.rows.shape[1:]) * self.rows.dtype.itemsize, 1)
        # Twice, so that a part for the mapping above this one is not cut up and copied again.
        if not isinstance(index, slice) or index.stop - index.start <= 2 * step:
            return self.function(self.rows[index])
        block = np.empty((index.stop - index.start, *self.shape[1:]), self.dtype)
        for span in spans(len(block), step):  # so that the rows are not held twice over
            block[span] = self.function(self.rows[slice(index.start + span.start, index.start + span.stop)])
        return block


class JoinedRows(LazyRows):
    """Several stacks, one after another."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self.parts = parts
        self.starts = np.cumsum([0, *map(len, parts)])
        self.shape = (int(self.starts[-1]), *parts[0].shape[1:])
        self.dtype = np.result_type(*(part.dtype for part in parts))

    def __getitem__(self, index: Index) -> Array:
        numbers = row_numbers(index)
        block = np.empty((len(numbers), *self.shape[1:]), self.dtype)
        owners = np.searchsorted(self.starts, numbers, side="right") - 1
        for owner in set(owners.tolist()):
            mine = owners == owner
            block[mine] = self.parts[owner][numbers[mine] - self.starts[owner]]
        return block
