"""A dataset as CSV."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from idxkit.base.arrays import MAX_EXACT_INTEGER, Array, smallest_integer
from idxkit.base.limits import MAX_LINE_BYTES
from idxkit.base.parallel import ordered_map
from idxkit.base.staging import changing
from idxkit.base.streams import create
from idxkit.dataset import Dataset
from idxkit.dataset.plain import Rowless, is_stack, whole_shape
from idxkit.errors import DataError, shape_text
from idxkit.formats import sidecar
from idxkit.formats.csv.encode import NEWLINE, encode
from idxkit.formats.interpret.label_evidence import is_plainly_labelled
from idxkit.formats.interpret.sampling import Sample, rows_at, spread_rows
from idxkit.formats.options import WriteOptions

ENCODE_BYTES = 128 << 10


def _header_line(data: Dataset) -> bytes:
    if not is_stack(data):
        return b"value\n"
    names = [f"pixel{place}" for place in range(math.prod(data.image_shape))]
    if data.labels is not None:
        names.insert(0, "label")
    return ",".join(names).encode() + b"\n"


def _refuse_inexact(data: Dataset, *arrays: Array | None) -> None:
    for values in arrays:
        if values is None or values.dtype.name not in ("int64", "uint64"):
            continue
        if max(int(values.max()), -int(values.min())) > MAX_EXACT_INTEGER:
            raise DataError(f"{data.name}: has integers past 2**53, which CSV would round. Write npz instead.")


def _small_blocks(data: Dataset) -> Iterator[tuple[Array, Array | None]]:
    for images, labels in data.blocks():
        _refuse_inexact(data, images, labels)
        compact = None if labels is None else labels.astype(smallest_integer(labels))
        yield from Dataset(images, compact).blocks(ENCODE_BYTES)


def _texts(data: Dataset, options: WriteOptions) -> Iterator[Array]:
    if options.header:
        yield np.frombuffer(_header_line(data), np.uint8)
    yield from ordered_map(lambda block: encode(*block, options.divide_by), _small_blocks(data))


def _has_overlong_line(text: Array) -> bool:
    if len(text) < MAX_LINE_BYTES:
        return False
    return bool(np.diff(np.flatnonzero(text == NEWLINE), prepend=-1).max() >= MAX_LINE_BYTES)


def stream(data: Dataset, file: IO[bytes], options: WriteOptions) -> None:
    """Write the rows to an open binary file."""
    if data.rows.dtype.itemsize > np.dtype(np.float64).itemsize:
        raise DataError(f"{data.name}: holds {data.rows.dtype.name} values, which CSV would round. Write npy instead.")
    if options.divide_by and data.rows.dtype.kind == "f":
        raise DataError(f"{data.name}: already holds floats. Leave out `divide_by=`.")
    for text in _texts(data, options):
        if _has_overlong_line(text):
            raise DataError(
                f"{data.name}: its {shape_text(data.image_shape)} images make lines past the limit of "
                f"{MAX_LINE_BYTES:,} bytes. Write npz or IDX instead."
            )
        file.write(text.data)


def _speaks_for_itself(data: Dataset, header: bool) -> bool:
    """Whether a reader finds this dataset's layout with no sidecar."""
    if not is_stack(data):
        return not header and not isinstance(data, Rowless) and len(data) > 0 and data.rows.dtype == np.uint8
    if data.labels is None or not len(data) or data.image_shape != (28, 28) or data.rows.dtype != np.uint8:
        return False
    if header:
        return True
    sample = spread_rows(len(data), math.prod(data.image_shape) + 1)
    cells = np.column_stack([data.labels[sample], rows_at(data.rows, sample)])
    return is_plainly_labelled(Sample(sample, cells.astype(smallest_integer(cells))))


def _shape_facts(data: Dataset) -> dict[str, list[int]]:
    shape = list(whole_shape(data))
    return {"array_shape": shape} if isinstance(data, Rowless) else {"shape": shape[1:]}


def _layout_facts(data: Dataset, options: WriteOptions) -> dict[str, Any]:
    return {
        "columns": math.prod(data.image_shape) + (0 if data.labels is None else 1),
        "header": options.header,
        "label_column": "none" if data.labels is None else "first",
        **_shape_facts(data),
        "dtype": data.rows.dtype.name,
        "scale": int(options.divide_by or 1),
        "content": sidecar.fingerprint(data.rows, data.labels),
    }


def write(data: Dataset, path: Path, options: WriteOptions) -> Path:
    with changing(path) as changes:
        new = changes.stage(path)
        with create(new) as file:
            stream(data, file, options)
        facts = sidecar.named_classes(data)
        if facts or options.divide_by or not _speaks_for_itself(data, options.header):
            facts |= _layout_facts(data, options)
        if not len(data):
            facts["empty_size"] = new.stat().st_size
        sidecar.write_beside(changes, path, facts)
    return path
