import io
import json

import numpy as np
import pytest
from PIL import Image

import idxkit
from tests.samples import AWKWARD, DATASETS


def test_parquet_has_hugging_faces_layout():
    parquet = pytest.importorskip("pyarrow.parquet")
    data = DATASETS["awkward names"]
    table = parquet.read_table(idxkit.save(data, "a.parquet"))
    row = table.to_pylist()[0]
    np.testing.assert_array_equal(Image.open(io.BytesIO(row["image"]["bytes"])), data.images[0])
    assert (row["label"], row["image"]["path"]) == (2, None)
    features = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
    assert features == {"image": {"_type": "Image"}, "label": {"names": AWKWARD, "_type": "ClassLabel"}}
