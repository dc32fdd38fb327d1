"""Parquet in Hugging Face's layout: an `image` struct of encoded bytes and path, and a `label`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.extras import require
from idxkit.base.limits import check_unpacked_size
from idxkit.base.staging import atomic
from idxkit.base.streams import reading
from idxkit.dataset import Dataset
from idxkit.errors import DataError, list_text
from idxkit.formats.assembly import assemble
from idxkit.formats.csv.layout import LABEL_NAMES
from idxkit.formats.options import ReadOptions, WriteOptions
from idxkit.formats.pictures.pixels import PictureDecoder, png_blocks

require("pyarrow", "parquet")

import pyarrow as pa  # noqa: E402
import pyarrow.parquet as pq  # noqa: E402


def _columns(path: Path, schema: Any, stated: str | int | None) -> tuple[str, str | None]:
    pictures = [
        field.name
        for field in schema
        if pa.types.is_binary(field.type)
        or (pa.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0)
    ]
    if not pictures:
        raise DataError(
            f"{path}: has no column of encoded pictures, only {list_text(schema.names)}. "
            "For a table of pixels, use pandas.read_parquet and Dataset.from_pandas."
        )
    labels = [name for name in schema.names if name == stated or (stated is None and name.lower() in LABEL_NAMES)]
    others = [name for name in schema.names if name not in pictures]
    if not labels and others and stated != "none":
        raise DataError(f"{path}: choose the labels with `label_column=`: {list_text(others)}, or none.")
    return pictures[0], labels[0] if labels else None


def _class_names(schema: Any, label: str | None) -> list[str] | None:
    info = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    names = info.get("info", {}).get("features", {}).get(label, {}).get("names")
    return None if names is None else [str(name) for name in names]


def read(path: Path, options: ReadOptions) -> Dataset:
    with reading(path, "Parquet file"), pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_unpacked_size(path, sum(group.total_byte_size for group in groups) - path.stat().st_size)
        image, label = _columns(path, file.schema_arrow, options.label_column)
        if not file.metadata.num_rows:
            raise DataError(f"{path}: holds no rows. Name a file with pictures in it.")

        def pictures() -> Iterator[tuple[str, bytes]]:
            for batch in file.iter_batches(1024, columns=[image], use_threads=False):
                column = batch.column(0)
                for content in (column.field("bytes") if pa.types.is_struct(column.type) else column).to_pylist():
                    yield f"{path}, column {image}", content or b""

        rows = PictureDecoder(options).read(pictures)
        labels: Array | None = None
        if label:
            column = file.read([label]).column(0)
            if column.null_count:
                raise DataError(f'{path}: {column.null_count:,} labels are missing. Pass `label_column="none"`.')
            labels = np.concatenate([np.array(chunk.to_pylist()) for chunk in column.chunks])
        facts = {"class_names": _class_names(file.schema_arrow, label)}
    return assemble(path, rows, options, facts, labels)


def write(data: Dataset, path: Path, options: WriteOptions) -> Path:
    picture = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    fields, features = [("image", picture)], dict[str, Any](image={"_type": "Image"})
    if data.labels is not None:
        fields.append(("label", pa.int64()))
        features["label"] = {"dtype": "int64", "_type": "Value"}
        if data.class_names:
            features["label"] = {"names": data.class_names, "_type": "ClassLabel"}
    schema = pa.schema(fields, {"huggingface": json.dumps({"info": {"features": features}})})
    with (
        atomic(path) as file,
        pq.ParquetWriter(file, schema, compression="none", use_dictionary=False) as writer,
    ):
        for span, pngs in png_blocks(data):
            # From buffers, because pa.array imports pandas.
            offsets = np.cumsum([0, *map(len, pngs)], dtype=np.int32)
            buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(pngs))]
            contents = pa.Array.from_buffers(pa.binary(), len(pngs), buffers)
            columns = [pa.StructArray.from_arrays([contents, pa.nulls(len(pngs), pa.string())], fields=list(picture))]
            if data.labels is not None:
                labels = pa.py_buffer(data.labels[span].astype(np.int64))
                columns.append(pa.Array.from_buffers(pa.int64(), len(pngs), [None, labels]))
            writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))
    return path
