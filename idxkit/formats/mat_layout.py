"""The layout of a MATLAB file of version 5 to 7, checked before scipy reads a variable.

scipy's reader believes the types and counts in a file, and ends the process on some damaged ones.

    file      a header of 128 bytes, then an element for each variable
    element   type (4 bytes), size (4), content padded to 8 bytes; up to 4 bytes of content share 8 with a short tag
    variable  a matrix element, which may be inside an element packed by zlib
    matrix    elements for its flags, shape and name, and then its values or the matrices that it holds
"""

import math
import os
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from idxkit.errors import DataError
from idxkit.formats.magic_binary import MAT_HEADER_BYTES

TAG_BYTES = 8
MAX_MATRICES = 2_000_000  # in one variable; ten times MNIST, with a cell for each image and label, has 1.4 million
MAX_DEPTH = 100
MAX_SHORT_BYTES = 1 << 12  # of a shape or a name

# Types of elements.
_NUMBER_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_TEXT_TYPES = (16, 17, 18)
_MATRIX, _PACKED = 14, 15
# Classes of matrices, and their flags.
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_NUMBER_CLASSES = range(6, 16)
_LOGICAL, _COMPLEX = 0x200, 0x800


class Place(NamedTuple):
    """Where a variable's matrix element starts, or the packed bytes that hold it."""

    offset: int
    is_packed: bool


class Matrix(NamedTuple):
    name: str
    shape: tuple[int, ...]
    kind: int
    flags: int = 0

    @property
    def is_logical(self) -> bool:
        return bool(self.flags & _LOGICAL)

    @property
    def is_plain_numbers(self) -> bool:
        return self.kind in _NUMBER_CLASSES and not self.flags & _COMPLEX

    @property
    def is_object(self) -> bool:
        return self.kind in (_OBJECT, _FUNCTION, _OPAQUE)


def places(file: IO[bytes], order: str) -> Iterator[Place]:
    offset, end = MAT_HEADER_BYTES, file.seek(0, os.SEEK_END)
    while offset < end:
        file.seek(offset)
        kind, size = struct.unpack(f"{order}II", file.read(TAG_BYTES))
        if offset + TAG_BYTES + size > end:
            raise EOFError(f"it needs {offset + TAG_BYTES + size:,} bytes or more, and has {end:,}")
        yield Place(offset + TAG_BYTES, True) if kind == _PACKED else Place(offset, False)
        offset += TAG_BYTES + size


class Walk:
    """Goes through one variable in the same steps as scipy, and raises at what is not sound."""

    def __init__(self, file: IO[bytes], order: str, name: object) -> None:
        self._file, self._order, self._name = file, order, name
        self._start, self._end = file.tell(), file.seek(0, os.SEEK_END)
        self._matrices = 0
        file.seek(self._start)

    def _pair(self) -> tuple[int, int]:
        first, second = struct.unpack(f"{self._order}II", self._file.read(TAG_BYTES))
        return first, second

    def _tag(self) -> tuple[int, int, int]:
        """The type of some values, their size, and their size with its padding."""
        kind, size = self._pair()
        if short_size := kind >> 16:
            self._file.seek(-4, os.SEEK_CUR)
            kind, size, padded = kind & 0xFFFF, short_size, 4
        else:
            padded = size + -size % TAG_BYTES
        if size > padded or (kind not in _NUMBER_TYPES and kind not in _TEXT_TYPES):
            raise ValueError("it holds values of an unknown type")
        return kind, size, padded

    def _short_content(self) -> bytes:
        _, size, padded = self._tag()
        if size > MAX_SHORT_BYTES:
            raise ValueError(f"a name or shape in it has {size:,} bytes")
        return self._file.read(padded)[:size]

    def _integers(self) -> tuple[int, ...]:
        content = self._short_content()
        return struct.unpack(f"{self._order}{len(content) // 4}I", content)

    def _skip(self, elements: int = 1) -> int:
        """Returns the size of the last."""
        for _ in range(elements):
            _, size, padded = self._tag()
            if self._file.seek(padded, os.SEEK_CUR) - padded + size > self._end:
                raise EOFError("it ends inside a matrix")
        return size

    def header(self) -> Matrix | None:
        """None for an empty cell or field."""
        kind, size = self._pair()
        if kind != _MATRIX:
            raise ValueError("a matrix is missing")
        if size == 0:
            return None
        self._pair()
        flags, _ = self._pair()
        if flags & 0xFF == _OPAQUE:
            return Matrix("", (), _OPAQUE)
        shape = self._integers()
        if not shape:
            raise ValueError("a matrix has no shape")
        return Matrix(self._short_content().decode("latin-1"), shape, flags & 0xFF, flags)

    def stored_type(self, matrix: Matrix) -> np.dtype[Any]:
        """After the header of plain numbers. MATLAB stores whole doubles in the smallest type that holds them."""
        kind, size, _ = self._tag()
        dtype = np.dtype(_NUMBER_TYPES[kind])
        if size != math.prod(matrix.shape) * dtype.itemsize:
            raise ValueError(f"the values of {matrix.name} do not fit its shape")
        return dtype

    def check(self, depth: int = 0) -> None:
        self._matrices += 1
        if self._matrices > MAX_MATRICES or depth > MAX_DEPTH:
            raise self._past_the_limit()
        if matrix := self.header():
            for _ in range(self._skip_own_values(matrix)):
                self.check(depth + 1)

    def _past_the_limit(self) -> DataError:
        return DataError(
            f"{self._name}: has a variable of more than {MAX_MATRICES:,} cells and fields, or more than {MAX_DEPTH} "
            "levels of them, past the limit. Save the images as one matrix."
        )

    def _skip_own_values(self, matrix: Matrix) -> int:
        """Returns how many matrices follow inside it."""
        count, parts = math.prod(matrix.shape), 2 if matrix.flags & _COMPLEX else 1
        if matrix.kind in _NUMBER_CLASSES:
            self._skip(parts)
            return 0
        if matrix.kind == _SPARSE:
            self._skip(2 + parts)
            return 0
        if matrix.kind == _CHAR:
            if count > max(self._skip(), MAX_SHORT_BYTES):  # scipy makes up spaces for a text with no content
                raise ValueError("a text is shorter than its shape")
            return 0
        if matrix.kind == _OPAQUE:
            self._skip(3)
        if matrix.kind in (_OPAQUE, _FUNCTION):
            return 1
        if count > MAX_MATRICES:
            raise self._past_the_limit()
        if matrix.kind == _CELL:
            return count
        if matrix.kind == _OBJECT:
            self._skip()  # the name of its class
        elif matrix.kind != _STRUCT:
            raise ValueError("it holds a matrix of an unknown class")
        (name_bytes,) = self._integers()
        fields = self._skip() // name_bytes
        if fields > MAX_MATRICES:
            raise self._past_the_limit()
        return count * fields
