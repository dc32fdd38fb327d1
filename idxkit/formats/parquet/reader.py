"""Parquet in Hugging Face's layout: an `image` struct of encoded bytes and path, and a `label`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from idxkit.base.arrays import Array
from idxkit.base.limits import check_unpacked_size
from idxkit.base.streams import reading
from idxkit.dataset import Dataset
from idxkit.errors import DataError, list_text
from idxkit.formats.assembly import assemble
from idxkit.formats.csv.layout import LABEL_NAMES
from idxkit.formats.options import ReadOptions
from idxkit.formats.parquet.metadata import class_names
from idxkit.formats.pictures.pixels import Named, PictureDecoder

BATCH_ROWS = 1024


def _holds_pictures(field: Any) -> bool:
    if pa.types.is_struct(field.type):
        return bool(field.type.get_field_index("bytes") >= 0)
    return bool(pa.types.is_binary(field.type))


def _columns(path: Path, schema: Any, stated: str | int | None) -> tuple[str, str | None]:
    """The names of the column of pictures and of the column of labels."""
    pictures = [field.name for field in schema if _holds_pictures(field)]
    if not pictures:
        raise DataError(
            f"{path}: has no column of encoded pictures, only {list_text(schema.names)}. "
            "For a table of pixels, use pandas.read_parquet and Dataset.from_pandas."
        )
    if stated is None:
        labels = [name for name in schema.names if name.lower() in LABEL_NAMES]
    else:
        labels = [name for name in schema.names if name == stated]
    others = [name for name in schema.names if name not in pictures]
    if not labels and others and stated != "none":
        raise DataError(f"{path}: choose the labels with `label_column=`: {list_text(others)}, or none.")
    return pictures[0], labels[0] if labels else None


def _pictures(path: Path, file: Any, name: str) -> Iterator[Named]:
    for batch in file.iter_batches(BATCH_ROWS, columns=[name], use_threads=False):
        column = batch.column(0)
        if pa.types.is_struct(column.type):
            column = column.field("bytes")
        for content in column.to_pylist():
            yield f"{path}, column {name}", content or b""


def _labels(path: Path, file: Any, name: str) -> Array:
    column = file.read([name]).column(0)
    if column.null_count:
        raise DataError(f'{path}: {column.null_count:,} labels are missing. Pass `label_column="none"`.')
    return np.concatenate([np.array(chunk.to_pylist()) for chunk in column.chunks])


def read(path: Path, options: ReadOptions) -> Dataset:
    with reading(path, "Parquet file"), pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_unpacked_size(path, sum(group.total_byte_size for group in groups) - path.stat().st_size)
        image, label = _columns(path, file.schema_arrow, options.label_column)
        if not file.metadata.num_rows:
            raise DataError(f"{path}: holds no rows. Name a file with pictures in it.")
        rows = PictureDecoder(options).read(partial(_pictures, path, file, image))
        labels = _labels(path, file, label) if label else None
        facts = {"class_names": class_names(file.schema_arrow).get(label or "")}
    return assemble(path, rows, options, facts, labels)
