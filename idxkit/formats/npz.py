"""NumPy .npz and .npy, streamed and without pickles."""

import math
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.lib import format as npy

from idxkit.base.arrays import Array, raw_bytes
from idxkit.base.parallel import spans
from idxkit.base.streams import CHUNK, NPY, Stream, check_expansion, open_stream, reading
from idxkit.dataset import Dataset
from idxkit.dataset.rows import IN_MEMORY, FileRows, Rows, SpooledRows
from idxkit.errors import DataError, UsageError, list_text, shape_text
from idxkit.formats import sidecar
from idxkit.formats.labels import assemble
from idxkit.formats.options import ReadOptions
from idxkit.formats.zip_writer import write_zip
from idxkit.outputs import Output
from idxkit.selection import renumbered

# Images and labels keys: ours, Keras, MedMNIST, np.savez(images, labels) and the usual x, y.
_SPLITS = ("train", "test", "val")
_PAIRS = [
    ("images", "labels"),
    *((f"x_{split}", f"y_{split}") for split in _SPLITS),
    *((f"{split}_images", f"{split}_labels") for split in _SPLITS),
    ("arr_0", "arr_1"),
    ("x", "y"),
    ("data", "target"),
]


def _header(stream: Stream) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    with reading(stream.name, ".npy data"):
        first_version = npy.read_magic(stream)[0] == 1
        shape, fortran, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(stream)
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


def _array(stream: Stream, lazy: bool = False, path: Path | None = None) -> Any:
    shape, fortran, dtype = _header(stream)
    size = math.prod(shape) * dtype.itemsize
    if fortran:
        return _values(stream, dtype, shape[::-1]).T
    if lazy and shape and size and path and stream.size:
        return FileRows(path, stream.position, dtype, shape)
    if lazy and shape and size > IN_MEMORY:
        blocks = spans(shape[0], 4 * CHUNK * shape[0] // size)
        return SpooledRows(_values(stream, dtype, (span.stop - span.start, *shape[1:])) for span in blocks)
    return _values(stream, dtype, shape)


class _Archive:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "zip archive"), zipfile.ZipFile(path) as archive:
            self.members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
        if not self.members:
            raise DataError(
                f"{path}: is a zip archive with no NumPy arrays. Unpack it first; import a known dataset "
                "with `idxkit download --from`; save a spreadsheet as CSV."
            )

    @contextmanager
    def open(self, key: str) -> Iterator[Stream]:
        member, name = self.members[key], f"{self.path} [{key}]"
        check_expansion(name, min(member.compress_size, self.path.stat().st_size), member.file_size)
        with reading(name, "zip archive"), zipfile.ZipFile(self.path) as archive, archive.open(member) as file:
            if member.compress_type == zipfile.ZIP_DEFLATED:  # zipfile has no public way to choose the inflater
                vars(file)["_decompressor"] = isal_zlib.decompressobj(-15)
            stream = Stream(file, name)
            stream.size = member.file_size
            yield stream

    def array(self, key: str, lazy: bool = False) -> Any:
        with self.open(key) as stream:
            return _array(stream, lazy)

    def listing(self) -> str:
        def described(key: str) -> str:
            with self.open(key) as stream:
                return f"{key} ({shape_text(_header(stream)[0])})"

        return list_text(map(described, list(self.members)[:20]), 20)

    def choose(self, key: str | None) -> tuple[str, str | None]:
        spelled = {name.lower(): name for name in self.members}
        pairs = [(spelled[images], spelled.get(labels)) for images, labels in _PAIRS if images in spelled]
        if key is None and (pairs or len(self.members) == 1):
            return pairs[0] if pairs else (next(iter(self.members)), None)
        images, _, labels = (key or "").replace("t10k", "test").partition(",")
        for pair in pairs:
            if not labels and images in (pair[0], *set(_SPLITS).intersection(pair[0].split("_"))):
                return pair
        if images in self.members and (not labels or labels in self.members):
            return images, labels or None
        raise DataError(f"{self.path}: holds {self.listing()}. Choose with --key IMAGES or --key IMAGES,LABELS.")


def _is_npy(path: Path) -> bool:
    with open_stream(path) as stream:
        return stream.peek(len(NPY)) == NPY


def read_only_array(path: Path) -> Array:
    if _is_npy(path):
        with open_stream(path) as stream:
            return np.asarray(_array(stream))
    archive = _Archive(path)
    if len(archive.members) > 1:
        raise DataError(f"{path}: a labels file must hold one array, not {archive.listing()}.")
    return np.asarray(archive.array(*archive.members))  # type: ignore[arg-type]


def read(path: Path, options: ReadOptions) -> Dataset:
    rows: Rows
    labels, facts, notes = None, {}, []
    if _is_npy(path):
        with open_stream(path) as stream:
            rows = _array(stream, lazy=True, path=path)
    else:
        archive = _Archive(path)
        images_key, labels_key = archive.choose(options.key)
        rows = archive.array(images_key, lazy=True)
        labels = archive.array(labels_key) if labels_key else None
        if "class_names" in archive.members:
            facts["class_names"] = archive.array("class_names").astype(str).ravel().tolist()
        if options.key is None and (others := set(archive.members) - {images_key, labels_key, "class_names"}):
            notes = [f"took {images_key}; --key chooses among the others ({list_text(sorted(others))})"]
    if len(rows.shape) < 2:
        raise DataError(f"{path}: holds {shape_text(rows.shape)} values, not images. Name the images instead.")
    return assemble(path, rows, options, facts, labels, find_labels=labels is None, notes=notes)


def _npy(dtype: np.dtype[Any], shape: tuple[int, ...], blocks: Iterable[Array]) -> Iterator[memoryview]:
    header = BytesIO()
    npy.write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))})
    return chain([header.getbuffer()], map(raw_bytes, blocks))


def write(data: Dataset, output: Output, compress: bool = True, test: Dataset | None = None) -> Path:
    """Keys `images` and `labels`; with `test`, Keras's `x_train`, `y_train`, `x_test` and `y_test`."""
    if output.path.suffix.lower() in (".gz", ".xz", ".npy"):
        raise UsageError(f"{output.path}: an npz file is a zip archive of its own. End its name with .npz.")
    parts = {_PAIRS[0]: data} if test is None else {_PAIRS[1]: data, _PAIRS[2]: renumbered(test, data.class_names)}
    members, small = {}, {}
    for (images_key, labels_key), part in parts.items():
        members[images_key] = _npy(part.rows.dtype, part.rows.shape, map(part.rows.__getitem__, part.spans(CHUNK)))
        if part.labels is not None:
            small[labels_key] = part.labels
        small |= {key: np.array(names) for key, names in sidecar.named_classes(part).items()}
    members |= {key: _npy(array.dtype, array.shape, [array]) for key, array in small.items()}
    with output.file() as path, open(path, "wb") as file:
        write_zip(file, {f"{key}.npy": blocks for key, blocks in members.items()}, compress)
    return output.path
