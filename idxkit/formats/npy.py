"""The array in one of NumPy's .npy files, streamed and without pickles."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib import format as npy_format

from idxkit.base.arrays import Array, raw_bytes
from idxkit.base.limits import check_unpacked_size
from idxkit.base.nodes import Node
from idxkit.base.parallel import spans
from idxkit.base.streams import CHUNK, Stream, reading
from idxkit.dataset.rows import IN_MEMORY, FileRows, Rows, SpooledRows
from idxkit.errors import DataError, shape_text
from idxkit.formats.contents import Contents, Stored


def _header(stream: Stream) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    with reading(stream.name, ".npy data"):
        if npy_format.read_magic(stream)[0] == 1:
            shape, fortran, dtype = npy_format.read_array_header_1_0(stream)
        else:
            shape, fortran, dtype = npy_format.read_array_header_2_0(stream)
    if stream.size is None:
        check_unpacked_size(stream.name, math.prod(shape) * dtype.itemsize)
    elif not dtype.hasobject and math.prod(shape) * dtype.itemsize != stream.size - stream.position:
        raise DataError(
            f"{stream.name}: declares {shape_text(shape)} {dtype}, but {stream.size - stream.position:,} "
            "data bytes follow. Copy it again."
        )
    return shape, fortran, dtype


def _values(stream: Stream, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    with reading(stream.name, ".npy data"):
        values = np.empty(shape, dtype)
        if stream.readinto(raw_bytes(values)) < values.nbytes:
            raise EOFError("it ends before its last value")
    return values.astype(dtype.newbyteorder("="), copy=False)


def _blocks(stream: Stream, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Iterator[Array]:
    count, *item = shape
    for span in spans(count, 4 * CHUNK // (math.prod(item) * dtype.itemsize)):
        yield _values(stream, dtype, (span.stop - span.start, *item))


def _read(node: Node) -> Rows:
    """Rows stay on disk: in the file as it lies, else spooled if they are many."""
    with node.stream() as stream:
        shape, fortran, dtype = _header(stream)
        if dtype.hasobject:
            raise DataError(f"{node}: holds pickled objects, which could run code. Save plain arrays instead.")
        size = math.prod(shape) * dtype.itemsize
        if shape and size and not fortran and node.path and stream.size:
            return FileRows(node.path, stream.position, dtype, shape)
        rows: Rows
        if fortran:
            rows = _values(stream, dtype, shape[::-1]).T
        elif shape and size > IN_MEMORY:
            rows = SpooledRows(_blocks(stream, dtype, shape), size)
        else:
            rows = _values(stream, dtype, shape)
        stream.read(1)  # a compressed stream's checksum is tested at its end
        return rows


def stored(node: Node) -> Stored:
    with node.stream() as stream:
        shape, _, dtype = _header(stream)
    return Stored(shape, dtype.newbyteorder("="), partial(_read, node))


def open_contents(node: Node) -> Contents:
    return Contents({"": stored(node)})
