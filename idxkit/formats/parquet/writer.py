"""Parquet in Hugging Face's layout: an `image` struct of encoded bytes and path, and a `label`."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from idxkit.base.arrays import Array
from idxkit.base.staging import atomic
from idxkit.dataset import Dataset
from idxkit.formats.options import WriteOptions
from idxkit.formats.parquet.metadata import metadata_for
from idxkit.formats.pictures.pixels import png_blocks

PICTURE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def _schema(data: Dataset) -> Any:
    fields = [("image", PICTURE)]
    if data.labels is not None:
        fields.append(("label", pa.int64()))
    return pa.schema(fields, metadata_for(data))


def _picture_column(pngs: list[bytes]) -> Any:
    """Columns are built from buffers, because `pa.array` imports pandas."""
    offsets = np.cumsum([0, *map(len, pngs)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(pngs))]
    contents = pa.Array.from_buffers(pa.binary(), len(pngs), buffers)
    return pa.StructArray.from_arrays([contents, pa.nulls(len(pngs), pa.string())], fields=list(PICTURE))


def _label_column(labels: Array) -> Any:
    return pa.Array.from_buffers(pa.int64(), len(labels), [None, pa.py_buffer(labels.astype(np.int64))])


def write(data: Dataset, path: Path, options: WriteOptions) -> Path:
    schema = _schema(data)
    with (
        atomic(path) as file,
        pq.ParquetWriter(file, schema, compression="none", use_dictionary=False) as writer,
    ):
        for span, pngs in png_blocks(data):
            columns = [_picture_column(pngs)]
            if data.labels is not None:
                columns.append(_label_column(data.labels[span]))
            writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))
    return path
