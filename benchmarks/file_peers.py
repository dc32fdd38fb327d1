"""What people use today for each conversion. Each imports only its own libraries, so it can run as a script."""

from pathlib import Path
from typing import Any

import numpy as np


def read_idx(path: str) -> Any:
    import gzip

    import idx2numpy

    with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
        return idx2numpy.convert_from_file(file)


def read_pair(stem: str) -> tuple[Any, Any]:
    images, labels = (str(next(Path().glob(f"{stem}-{part}-idx*[!z]"))) for part in ("images", "labels"))
    return read_idx(images), read_idx(labels)


def polars_out(images: Any, labels: Any, path: str) -> None:
    import polars as pl

    table = np.column_stack([labels, images.reshape(len(images), -1)])
    pl.from_numpy(table, orient="row").write_csv(path, include_header=False)


def polars_in(path: str, dtype: Any, width: int) -> Any:
    import polars as pl

    schema = {str(column): pl.UInt8 if dtype == "uint8" else pl.Float32 for column in range(width)}
    return pl.read_csv(path, has_header=False, schema=schema).to_numpy()


def pyarrow_in(path: str, dtype: Any, width: int) -> Any:
    from pyarrow import csv

    types = csv.ConvertOptions(column_types={f"f{column}": str(dtype) for column in range(width)})
    table = csv.read_csv(
        path, csv.ReadOptions(autogenerate_column_names=True, block_size=8 << 20), convert_options=types
    )
    return np.array([column.to_numpy() for column in table.columns]).T


def pandas_in(path: str, dtype: Any, width: int) -> Any:
    import pandas as pd

    return pd.read_csv(path, header=None, dtype=dtype, na_filter=False).to_numpy()


def pillow_out(images: Any, labels: Any, folder: str) -> None:
    from PIL import Image

    for label in set(labels.tolist()):
        Path(folder, str(label)).mkdir(parents=True, exist_ok=True)
    for row, (image, label) in enumerate(zip(images, labels.tolist(), strict=True)):
        Image.fromarray(image).save(f"{folder}/{label}/{row}.png", compress_level=1)


def pillow_in(folder: str) -> Any:
    import glob

    from PIL import Image

    return np.array([np.asarray(Image.open(path)) for path in sorted(glob.glob(f"{folder}/*/*.png"))])


def parquet_out(images: Any, labels: Any, path: str) -> None:
    from io import BytesIO

    import pyarrow as pa
    import pyarrow.parquet as pq
    from PIL import Image

    def encoded(image: Any) -> dict[str, bytes]:
        Image.fromarray(image).save(buffer := BytesIO(), "PNG", compress_level=1)
        return {"bytes": buffer.getvalue()}

    pq.write_table(pa.table({"image": list(map(encoded, images)), "label": labels}), path)


def parquet_in(path: str) -> Any:
    from io import BytesIO

    import pyarrow.parquet as pq
    from PIL import Image

    return np.array(
        [np.asarray(Image.open(BytesIO(cell["bytes"]))) for cell in pq.read_table(path)["image"].to_pylist()]
    )
