"""Writing NumPy's .npz archives, a block at a time."""

import math
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import IO, cast

import numpy as np
from isal import isal_zlib

from idxkit.base.archives.archive import RAW_DEFLATE
from idxkit.base.limits import MAX_UNPACKED
from idxkit.base.staging import atomic
from idxkit.base.streams import CHUNK
from idxkit.dataset import Dataset
from idxkit.dataset.classes import numbers_are_names
from idxkit.dataset.plain import is_stack
from idxkit.formats import sidecar
from idxkit.formats.npy_writer import write_array
from idxkit.formats.options import WriteOptions
from idxkit.selection import numbered_alike, with_class_names

DEFLATE_LEVEL = 2  # of isal's 0 to 3


def _open_member(archive: zipfile.ZipFile, key: str, size: int) -> IO[bytes]:
    member = zipfile.ZipInfo(f"{key}.npy")  # dated 1980, so that the same data gives the same bytes
    # A reader takes a larger member only if it is stored as it is.
    member.compress_type = zipfile.ZIP_STORED if size > MAX_UNPACKED - CHUNK else archive.compression
    file = archive.open(member, "w", force_zip64=True)
    if member.compress_type == zipfile.ZIP_DEFLATED:  # zipfile has no public way to choose the deflater
        vars(file)["_compressor"] = isal_zlib.compressobj(DEFLATE_LEVEL, wbits=RAW_DEFLATE)
    return file


def _parts(data: Dataset, test: Dataset | None) -> dict[tuple[str, str], Dataset]:
    """By the keys of their images and labels."""
    if test is not None:
        if test.class_names:
            data, test = numbered_alike([data, test])
        elif test.labels is not None and numbers_are_names(
            list(test.class_counts()), dict(enumerate(data.class_names or ()))
        ):
            test = with_class_names(test, data.class_names or ())
        return {("x_train", "y_train"): data, ("x_test", "y_test"): test}
    return {("images" if is_stack(data) else "array", "labels"): data}


def _write_archive(data: Dataset, file: IO[bytes], options: WriteOptions) -> None:
    compression = zipfile.ZIP_STORED if options.compress is False else zipfile.ZIP_DEFLATED
    small = {}
    with zipfile.ZipFile(file, "w", compression) as archive:
        for (images_key, labels_key), part in _parts(data, options.test).items():
            with _open_member(archive, images_key, math.prod(part.rows.shape) * part.rows.dtype.itemsize) as member:
                write_array(part, member)
            if part.labels is not None:
                small[labels_key] = part.labels
            if sidecar.named_classes(part):
                small["class_names"] = np.array(part.class_names)
        for key, array in small.items():
            with _open_member(archive, key, array.nbytes) as member:
                np.save(member, array)


def stream(data: Dataset, file: IO[bytes], options: WriteOptions) -> None:
    # Given the means, zipfile seeks back to fill in sizes, which spoils a file that is open for appending.
    forwards_only = SimpleNamespace(write=file.write, flush=file.flush)
    _write_archive(data, cast(IO[bytes], forwards_only), options)


def write(data: Dataset, path: Path, options: WriteOptions) -> Path:
    """Keys `images` and `labels`, or `array` for what is no stack; with a test split, Keras's four keys."""
    with atomic(path) as file:
        _write_archive(data, file, options)
    return path
