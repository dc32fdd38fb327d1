"""MATLAB files of versions 4 to 7, through scipy. Version 7.3 is HDF5."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import IO, Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat

from idxkit.base.arrays import Array
from idxkit.base.nodes import Node
from idxkit.base.parallel import spans
from idxkit.base.spool import Spool
from idxkit.base.streams import CHUNK, Stream, reading
from idxkit.dataset.rows import Rows, collect
from idxkit.errors import DataError
from idxkit.formats.contents import BLOCK_BYTES, Contents, Stored
from idxkit.formats.inflate import inflated
from idxkit.formats.magic_binary import MAT_HEADER_BYTES, mat_5_byte_order
from idxkit.formats.mat_layout import MAX_SHORT_BYTES, TAG_BYTES, Matrix, Place, Walk, places
from idxkit.formats.nested import arrays_in, check_built_size

MAX_VARIABLES = 1000  # scipy goes through all those before the one that it reads
MAX_VARIABLE_BYTES = TAG_BYTES + (1 << 32)  # the format gives a size in four bytes


def _load(file: IO[bytes], names: list[str] | None = None) -> dict[str, Any]:
    file.seek(0)
    with warnings.catch_warnings(action="ignore"):  # of repeated names, and of its own future
        variables = loadmat(file, variable_names=names)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _dense(matrix: Any, name: object) -> Rows:
    with reading(name, "MATLAB file"):
        rows = matrix.tocsr()
        blocks = spans(rows.shape[0], BLOCK_BYTES // (rows.shape[1] * rows.dtype.itemsize))
        return collect(rows[block].toarray() for block in blocks)


def _sparse(matrix: Any, name: object) -> Stored | None:
    if 0 in matrix.shape or matrix.dtype.kind == "c":
        return None
    check_built_size(name, matrix.shape, np.dtype(np.float64))
    if matrix.format == "csc":
        matrix.check_format(full_check=True)  # scipy would follow a damaged index out of its arrays
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("the columns of a sparse matrix are out of order")
    return Stored(tuple(map(int, matrix.shape)), matrix.dtype.newbyteorder("="), partial(_dense, matrix, name))


def _cell(value: Any) -> Any:
    """MATLAB has no scalars: a single number or text is a matrix of one."""
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.kind == "U" and value.size <= 1:
        return "".join(value.flat)
    if value.dtype.kind in "biuf" and value.size == 1:
        return value.flat[0]
    return value


def _cells(cells: Array) -> list[Any]:
    """Row by row, which keeps together the samples of a class in a table such as binaryalphadigs.mat's."""
    return [_cell(value) for value in cells.flat]


def _plain(value: Any, name: object) -> Any:
    """What scipy gives, in the terms of `arrays_in`."""
    if sparse.issparse(value):
        return _sparse(value, name)
    if type(value) is not np.ndarray:  # objects and functions are its subclasses
        return None
    if value.dtype.names and value.size == 1:
        return {field: value[field].item() for field in value.dtype.names}
    if value.dtype.names:
        return {field: _cells(value[field]) for field in value.dtype.names}
    if value.dtype.hasobject:
        return _cells(value)
    if value.dtype.kind == "U":
        return np.strings.rstrip(value)  # the rows of a char matrix are padded
    return value


class _Variables:
    """Those of a file of version 5 to 7. Each is read alone, when it is wanted."""

    def __init__(self, node: Node, order: str) -> None:
        self._node, self._order = node, order

    @contextmanager
    def _element(self, place: Place) -> Iterator[Stream]:
        with reading(self._node, "MATLAB file"), self._node.unpacked.open() as file:
            file.seek(place.offset)
            stream = Stream(file, str(self._node))
            yield inflated(stream, MAX_VARIABLE_BYTES) if place.is_packed else stream

    @contextmanager
    def _file_with(self, place: Place) -> Iterator[IO[bytes]]:
        """A file that is at the variable's plain matrix element."""
        if not place.is_packed:
            with self._node.unpacked.open() as file:
                file.seek(place.offset)
                yield file
            return
        spool = Spool()
        spool.append(self._node.head[:MAT_HEADER_BYTES])
        with self._element(place) as stream:
            while block := stream.read(CHUNK):
                spool.append(block)
        with spool.file() as file:
            file.seek(MAT_HEADER_BYTES)
            yield file

    def _value(self, matrix: Matrix, place: Place) -> Any:
        with reading(self._node, "MATLAB file"), self._file_with(place) as file:
            Walk(file, self._order, self._node).check()
            return _load(file, [matrix.name])[matrix.name]

    def _numbers(self, matrix: Matrix, place: Place, dtype: np.dtype[Any]) -> Array:
        values: Array = self._value(matrix, place)
        return values.astype(dtype, copy=False)

    def _entry(self, matrix: Matrix, place: Place, walk: Walk) -> Any:
        if matrix.is_object:
            return None
        if not matrix.is_plain_numbers:  # what it holds is only known once it is read
            return self._value(matrix, place)
        stored = walk.stored_type(matrix)
        dtype = np.dtype(bool) if matrix.is_logical else stored
        return Stored(matrix.shape, dtype, partial(self._numbers, matrix, place, dtype))

    def all(self) -> dict[str, Any]:
        with self._node.unpacked.open() as file:
            found = list(islice(places(file, self._order), MAX_VARIABLES + 1))
        if len(found) > MAX_VARIABLES:
            raise DataError(
                f"{self._node}: has more than {MAX_VARIABLES:,} variables, past the limit. "
                "Save the images as one matrix."
            )
        variables: dict[str, Any] = {}
        for place in found:
            with self._element(place) as stream:
                walk = Walk(io.BytesIO(stream.read(3 * MAX_SHORT_BYTES)), self._order, self._node)
            matrix = walk.header()
            if matrix is None or not matrix.name:  # MATLAB's own workspace has no name
                continue
            if matrix.name in variables:  # scipy finds a variable by its name
                raise ValueError(f"it has two variables named {matrix.name}")
            variables[matrix.name] = self._entry(matrix, place, walk)
        return variables


def _version_4(node: Node) -> dict[str, Any]:
    """scipy reads these in Python, which checks each size against the file."""
    with node.unpacked.open() as file:
        return _load(file)


def open_contents(node: Node) -> Contents:
    with reading(node, "MATLAB file"):
        order = mat_5_byte_order(node.head)
        variables = _Variables(node, order).all() if order else _version_4(node)
        arrays = arrays_in(variables, node, partial(_plain, name=node))
    if not arrays:
        raise DataError(
            f"{node}: is a MATLAB file, but holds no matrix of real numbers or text. "
            "Save tables and other objects as plain matrices."
        )
    return Contents(arrays)
