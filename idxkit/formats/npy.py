"""Arrays in NumPy's .npy and .npz files, streamed and without pickles."""

import math
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.lib import format as npy_format

from idxkit.base.arrays import Array, raw_bytes
from idxkit.base.limits import MAX_UNPACKED, check_unpacked_size
from idxkit.base.parallel import spans
from idxkit.base.streams import CHUNK, NPY, Stream, open_stream, reading
from idxkit.dataset.rows import IN_MEMORY, FileRows, SpooledRows
from idxkit.errors import DataError, list_text, shape_text

DEFLATE_LEVEL = 2  # of isal's 0 to 3
RAW_DEFLATE = -15  # zlib's `wbits` for the headerless streams that zip files hold
MAX_LISTED_ARRAYS = 20


def _header(stream: Stream) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    with reading(stream.name, ".npy data"):
        if npy_format.read_magic(stream)[0] == 1:
            shape, fortran, dtype = npy_format.read_array_header_1_0(stream)
        else:
            shape, fortran, dtype = npy_format.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise DataError(f"{stream.name}: holds pickled objects, which could run code. Save plain arrays instead.")
    if stream.size is not None and math.prod(shape) * dtype.itemsize != stream.size - stream.position:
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


def read_array(stream: Stream, lazy: bool = False, path: Path | None = None) -> Any:
    """With `lazy`, rows stay on disk: in `path` if the stream is that file as it lies, else spooled if large."""
    shape, fortran, dtype = _header(stream)
    size = math.prod(shape) * dtype.itemsize
    if fortran:
        return _values(stream, dtype, shape[::-1]).T
    if not lazy or not shape or not size:
        return _values(stream, dtype, shape)
    if path and stream.size:
        return FileRows(path, stream.position, dtype, shape)
    if size > IN_MEMORY:
        return SpooledRows(_blocks(stream, dtype, shape), size)
    return _values(stream, dtype, shape)


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "zip archive"), zipfile.ZipFile(path) as archive:
            arrays = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        self.members = {member.filename.removesuffix(".npy"): member for member in arrays}
        if not self.members:
            raise DataError(
                f"{path}: is a zip archive with no NumPy arrays. Unpack it first; import a known dataset "
                "with `idxkit download --from`; save a spreadsheet as CSV."
            )

    @contextmanager
    def open(self, key: str) -> Iterator[Stream]:
        member, name = self.members[key], f"{self.path} [{key}]"
        if member.compress_type != zipfile.ZIP_STORED:
            check_unpacked_size(name, member.file_size)
        with reading(name, "zip archive"), zipfile.ZipFile(self.path) as archive, archive.open(member) as file:
            if member.compress_type == zipfile.ZIP_DEFLATED:  # zipfile has no public way to choose the inflater
                vars(file)["_decompressor"] = isal_zlib.decompressobj(RAW_DEFLATE)
            stream = Stream(file, name)
            stream.size = member.file_size
            yield stream

    def array(self, key: str, lazy: bool = False) -> Any:
        with self.open(key) as stream:
            return read_array(stream, lazy)

    def listing(self) -> str:
        def described(key: str) -> str:
            with self.open(key) as stream:
                return f"{key} ({shape_text(_header(stream)[0])})"

        return list_text(map(described, list(self.members)[:MAX_LISTED_ARRAYS]), MAX_LISTED_ARRAYS)


def is_npy(path: Path) -> bool:
    with open_stream(path) as stream:
        return stream.peek(len(NPY)) == NPY


def read_only_array(path: Path) -> Array:
    if is_npy(path):
        with open_stream(path) as stream:
            return np.asarray(read_array(stream))
    archive = Archive(path)
    if len(archive.members) > 1:
        raise DataError(f"{path}: a labels file must hold one array, not {archive.listing()}.")
    (key,) = archive.members
    return np.asarray(archive.array(key))


def write_member(
    archive: zipfile.ZipFile, key: str, dtype: np.dtype[Any], shape: tuple[int, ...], blocks: Iterable[Array]
) -> None:
    member = zipfile.ZipInfo(f"{key}.npy")  # dated 1980, so that the same data gives the same bytes
    # A reader takes a larger member only if it is stored as it is.
    is_huge = math.prod(shape) * dtype.itemsize > MAX_UNPACKED - CHUNK
    member.compress_type = zipfile.ZIP_STORED if is_huge else archive.compression
    with archive.open(member, "w", force_zip64=True) as file:
        if member.compress_type == zipfile.ZIP_DEFLATED:  # zipfile has no public way to choose the deflater
            vars(file)["_compressor"] = isal_zlib.compressobj(DEFLATE_LEVEL, wbits=RAW_DEFLATE)
        header = {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))}
        npy_format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(raw_bytes(block))
