"""The IDX format.

    bytes 0-1   zero
    byte 2      type: 08 uint8, 09 int8, 0B int16, 0C int32, 0D float32, 0E float64
    byte 3      number of dimensions, D
    4 x D       the sizes, each an unsigned 32-bit integer
    the rest    the values, in C order

Sizes and values are big-endian. There is no padding, trailer or checksum. D = 0 is a single value;
a size of 0 gives an empty array; bytes after the last value are an error.
"""

import errno
import math
import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from types import TracebackType
from typing import IO, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from idxkit.base import looking
from idxkit.base.arrays import Array, exactly, raw_bytes, smallest_integer
from idxkit.base.limits import MAX_UNPACKED
from idxkit.base.lookalikes import looks_like
from idxkit.base.parallel import spans
from idxkit.base.staging import Changes, atomic, followed, writing
from idxkit.base.streams import (
    CHUNK,
    PathLike,
    Source,
    Stream,
    create,
    file_inside,
    name_of,
    open_stream,
    reading,
)
from idxkit.base.suffixes import PACKED
from idxkit.base.workfolder import PREFIX
from idxkit.errors import DataError, OutputError, UsageError, shape_text

TYPES = {0x08: "uint8", 0x09: "int8", 0x0B: "int16", 0x0C: "int32", 0x0D: "float32", 0x0E: "float64"}
CODES = {name: code for code, name in TYPES.items()}
MAX_SIZE = 2**32 - 1
MAX_DIMENSIONS = 64  # numpy's limit


class Header(NamedTuple):
    dtype: np.dtype[Any]  # in native byte order
    shape: tuple[int, ...]

    @property
    def stored(self) -> np.dtype[Any]:
        return self.dtype.newbyteorder(">")

    @property
    def offset(self) -> int:
        return 4 + 4 * len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def pack(self) -> bytes:
        if max(self.shape, default=0) > MAX_SIZE:
            raise DataError(f"IDX sizes end at {MAX_SIZE:,}; split this {shape_text(self.shape)} array.")
        rank = len(self.shape)
        return struct.pack(f">HBB{rank}I", 0, CODES[self.dtype.name], rank, *self.shape)

    def __str__(self) -> str:
        return f"{shape_text(self.shape)} {self.dtype.name} ({self.nbytes:,} data bytes)"


def is_little_endian(head: bytes) -> bool:
    return len(head) >= 4 and head[2:4] == b"\0\0" and head[1] in TYPES and head[0] > 0


def parse_header(stream: Stream) -> Header:
    name, head = stream.name, stream.peek(64)
    if not head:
        raise DataError(f"{name}: is empty (0 bytes). Copy it again, or run `idxkit download`.")
    if is_little_endian(head):
        raise DataError(
            f"{name}: was written little-endian (it starts {head[:4].hex(' ')}), but IDX is big-endian. "
            "Make the program that wrote it pack with '>'."
        )
    if head[:2].strip(b"\0"):
        raise DataError(
            f"{name}: is not MNIST-style IDX, which starts 00 00 (other formats share the .idx suffix). "
            f"It starts {head[:4].hex(' ')} and looks like {looks_like(head) or 'some other kind of file'}."
        )
    rank = head[3] if len(head) > 3 else 0
    packed = stream.read(4 + 4 * rank)
    if len(head) > 2 and head[2] not in TYPES:
        known = ", ".join(f"0x{code:02X}" for code in TYPES)
        raise DataError(f"{name}: has the unknown type code 0x{head[2]:02X}; IDX has {known}. Copy it again.")
    if len(packed) < 4 + 4 * rank:
        raise DataError(
            f"{name}: is cut short inside its header, which needs {4 + 4 * rank} bytes; "
            f"only {len(packed)} are there. Copy it again."
        )
    header = Header(np.dtype(TYPES[head[2]]), struct.unpack_from(f">{rank}I", packed, 4))
    if rank > MAX_DIMENSIONS:
        raise DataError(f"{name}: declares {rank} dimensions; the limit is {MAX_DIMENSIONS}. Copy it again.")
    if not header.nbytes and math.prod(filter(None, header.shape)) >= 2**60:
        raise DataError(f"{name}: declares {header}, which no array can have. Copy it again.")
    return header


def check_length(name: str, header: Header, actual: int, at_least: bool = False) -> None:
    if actual < header.nbytes:
        raise DataError(
            f"{name}: file is cut short. Its header declares {header}, but only {actual:,} follow. "
            "Copy it again, or run `idxkit verify` on it."
        )
    if actual > header.nbytes:
        more = "at least " if at_least else ""
        raise DataError(
            f"{name}: has {more}{actual - header.nbytes:,} trailing bytes. Its header declares {header}, "
            f"but {more}{actual:,} follow. Run `idxkit verify` on it to find the cause."
        )


def checked_header(stream: Stream) -> Header:
    """The header, held against what the stream can contain before anything is allocated."""
    header = parse_header(stream)
    if stream.size is not None:
        check_length(stream.name, header, stream.size - header.offset)
    elif header.nbytes > CHUNK:
        if (actual := len(stream.peek(CHUNK // 16))) < CHUNK // 16:
            check_length(stream.name, header, actual)
        if header.nbytes > (limit := stream.limit or MAX_UNPACKED):
            raise DataError(
                f"{stream.name}: declares {header}; the limit for a compressed file or a stream is "
                f"{limit:,}. If it is sound, unpack it to a file first."
            )
    return header


def _check_end(stream: Stream, header: Header) -> None:
    extra = len(stream.read(CHUNK)) if stream.peek(1) else 0
    check_length(stream.name, header, stream.position - header.offset, at_least=extra == CHUNK)


def _read_values(stream: Stream, header: Header, shape: tuple[int, ...]) -> Array:
    with reading(stream.name):
        values = np.empty(shape, header.dtype)
    if stream.readinto(raw_bytes(values)) < values.nbytes:
        _check_end(stream, header)
    return values if header.stored.isnative else values.byteswap(inplace=True)


def read_body(stream: Stream, header: Header) -> Array:
    values = _read_values(stream, header, header.shape)
    _check_end(stream, header)
    return values


def body_blocks(stream: Stream, header: Header) -> Iterator[Array]:
    """The values after the header, a few megabytes of whole items at a time."""
    count, *item = header.shape
    for span in spans(count, 4 * CHUNK * count // max(header.nbytes, 1)):
        yield _read_values(stream, header, (span.stop - span.start, *item))
    _check_end(stream, header)


def read_header(source: Source) -> Header:
    """The `dtype` and `shape` that an IDX file declares, without reading its values.

    Examples
    --------
    >>> idxkit.read_header("data/mnist/t10k-images-idx3-ubyte").shape
    (10000, 28, 28)
    """
    with open_stream(source) as stream:
        return parse_header(stream)


def read(source: Source) -> Array:
    """Read an IDX file.

    Parameters
    ----------
    source : path or binary file
        Plain, gzip or xz, whatever its name.

    Returns
    -------
    ndarray
        Writable, and in native byte order.

    Examples
    --------
    >>> idxkit.read("data/mnist/t10k-labels-idx1-ubyte.gz")[:3]
    array([7, 2, 1], dtype=uint8)
    """
    with open_stream(source) as stream:
        return read_body(stream, checked_header(stream))


def memmap(path: PathLike, mode: Literal["r", "r+", "c"] = "r") -> Array:
    """Map an unpacked IDX file, so that only the values that are used are read.

    Parameters
    ----------
    path : path
    mode : "r", "r+" or "c"
        Read only; write through to the file; or keep changes in memory.

    Returns
    -------
    ndarray
        Types of more than one byte stay big-endian.

    Examples
    --------
    >>> idxkit.memmap("data/mnist/train-images-idx3-ubyte")[[5, 59999]].shape
    (2, 28, 28)
    """
    if mode not in ("r", "r+", "c"):
        raise UsageError(f"{path}: mode must be 'r', 'r+' or 'c', not {mode!r}. Use Writer to create a file.")
    with open_stream(path) as stream:
        if stream.size is None:
            raise DataError(f"{path}: memmap needs an unpacked file on disk. Unpack it, or use idxkit.read.")
        header = checked_header(stream)
    if not header.nbytes:
        return np.empty(header.shape, header.stored)
    with reading(path):
        return np.memmap(file_inside(Path(path)), header.stored, mode, header.offset, header.shape)


def storage_type(values: Array) -> np.dtype[Any]:
    """The array's own type if IDX has it, else the smallest IDX type that can hold its values."""
    if values.dtype.name in CODES:
        return np.dtype(values.dtype.name)
    if values.dtype.kind in "biu":
        smallest = smallest_integer(values)
        return smallest if smallest.name in CODES else np.dtype("int32")
    return np.dtype("float32" if values.dtype.itemsize < 4 else "float64")


def write_values(file: IO[bytes], values: Array, dtype: np.dtype[Any], name: object) -> None:
    values = np.atleast_1d(values)
    advice = f"IDX holds {', '.join(CODES)}; convert the array or declare a wider type."
    for span in spans(len(values), 4 * CHUNK * len(values) // max(values.nbytes, 1)):
        file.write(raw_bytes(exactly(values[span], dtype.newbyteorder(">"), name, advice)))


def write(target: Source, array: ArrayLike) -> None:
    """Write an array as IDX. An existing file is replaced, but only once the new one is whole.

    Parameters
    ----------
    target : path or binary file
        A path that ends in .gz or .xz is compressed.
    array : array_like
        A type that IDX lacks, such as int64, is stored in the smallest type that holds every value.
        A value that none holds is refused.

    Examples
    --------
    >>> idxkit.write("labels.idx", [5, 0, 4])
    """
    values, name = np.asarray(array), name_of(target)
    header = Header(storage_type(values), values.shape)
    with ExitStack() as stack:
        if isinstance(target, str | os.PathLike):
            target = stack.enter_context(atomic(target))
        else:  # a stream cannot be taken back, so refuse before its first byte
            values = exactly(values, header.dtype, name, "Convert the array to float64.")
        target.write(header.pack())
        write_values(target, values, header.dtype, name)


def _version(path: Path) -> tuple[int, int, int] | None:
    """Changes when the file is edited or replaced."""
    if not looking.exists(path):
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


class Writer:
    """Write an IDX file in blocks, without knowing the number of items in advance.

    The file appears, or gains the new items, on `close` or at the end of the `with` block. After an
    error in that block it is as it was.

    Parameters
    ----------
    path : path
        Compressed if it ends in .gz or .xz.
    dtype : optional
        One of IDX's six types. The default is uint8, or the file's own when appending.
    item_shape : tuple of int, optional
        The default is that of the first block's items.
    append : bool
        Keep the items that the file has. It is copied first, so keep one Writer open for many blocks.
        A second Writer that appends to the same file waits a moment for the first to close, and is then refused.

    Examples
    --------
    >>> with idxkit.Writer("images.idx") as writer:
    ...     for block in blocks:
    ...         writer.write(block)
    """

    def __init__(
        self,
        path: PathLike,
        dtype: DTypeLike | None = None,
        item_shape: tuple[int, ...] | None = None,
        append: bool = False,
    ) -> None:
        self.path = followed(path)
        self.dtype = np.dtype("uint8" if dtype is None else dtype).newbyteorder("=")
        self.item_shape = None if item_shape is None else tuple(item_shape)
        self.count = 0
        if self.dtype.name not in CODES:
            raise UsageError(f"{path}: IDX has no {self.dtype} type. Choose one of {', '.join(CODES)}.")
        self._append, self._changes = append, Changes()
        with writing(self.path), ExitStack() as cleanup:
            cleanup.callback(self._changes.discard)
            self._new = self._changes.stage(self.path, durable=append)
            self._file = open(self._new, "wb")  # noqa: SIM115
            cleanup.callback(self._abandon_file)
            if append:
                self._changes.claim()
                self._place = self.path.absolute()  # the working folder may change before `close`
                self._copied = _version(self._place)
                if self._copied and not os.access(self.path, os.W_OK):
                    raise PermissionError(errno.EACCES, "it is read-only")
                if self._copied:
                    self._copy_existing(dtype_declared=dtype is not None)
            self._cleanup = cleanup.pop_all()

    def _abandon_file(self) -> None:
        with suppress(OSError):  # what it could not flush is no longer wanted
            self._file.close()

    def _copy_existing(self, dtype_declared: bool) -> None:
        with open_stream(self.path) as stream:
            header = checked_header(stream)
            if not header.shape or (dtype_declared and header.dtype != self.dtype):
                raise DataError(f"{self.path}: holds {header}; {self.dtype} items cannot be appended to it.")
            self.dtype = header.dtype
            self.write(np.empty((0, *header.shape[1:]), self.dtype))
            for block in body_blocks(stream, header):
                self.write(block)

    def _header(self) -> Header:
        return Header(self.dtype, (self.count, *(self.item_shape or ())))

    def write(self, block: ArrayLike) -> None:
        """Add a block of items, or one item if `item_shape` is known. Values that do not fit `dtype` are refused."""
        values = np.asarray(block)
        if self._file.closed:
            raise UsageError(f"{self.path}: this Writer is closed. Open another with append=True.")
        if values.shape == self.item_shape or not values.shape:
            values = values[None]
        if self.item_shape not in (None, values.shape[1:]):
            raise DataError(
                f"{self.path}: takes items of shape {self.item_shape}, not a block of shape {values.shape}."
            )
        values = exactly(values, self.dtype, self.path, "Declare a wider dtype.")
        self.item_shape = values.shape[1:]
        with writing(self.path):
            self._file.seek(self._header().offset + self._header().nbytes)
            write_values(self._file, values, self.dtype, self.path)
        self.count += len(values)

    def close(self) -> None:
        """Put the file in place."""
        if self._file.closed:
            return
        with self._cleanup, writing(self.path):
            self._file.truncate(self._header().offset + self._header().nbytes)
            self._file.seek(0)
            self._file.write(self._header().pack())
            self._file.close()
            if self.path.suffix.lower() in PACKED:
                self._pack()
            if self._append and _version(self._place) != self._copied:
                raise OutputError(
                    f"{self.path}: was changed by another program while this Writer was open, so the new items "
                    "were not added. Append them again."
                )
            self._changes.commit()

    def _pack(self) -> None:
        # Under a second name for now, since the claim on the file lasts only while the first is there.
        packed_path = self._new.with_name(PREFIX + self._new.suffix)
        with open(self._new, "rb") as plain, create(packed_path) as packed:
            shutil.copyfileobj(plain, packed, CHUNK)
        packed_path.replace(self._new)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is None:
            self.close()
        else:
            self._cleanup.close()
