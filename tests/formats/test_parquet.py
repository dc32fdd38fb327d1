import gzip
import io
import json
import pickle
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import idxkit
from idxkit.base.archives import open_archive
from idxkit.base.nodes import OnDisk
from idxkit.errors import DataError
from idxkit.formats.contents import Pictures
from tests.helpers import noise, python, write
from tests.samples import AWKWARD, DATASETS

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

from idxkit.formats.parquet.opener import open_contents  # noqa: E402

IMAGES = noise(12, 3, 4)
FLAT = IMAGES.reshape(12, 12)
LABELS = [row % 3 for row in range(12)]
PIXELS = {f"pixel{place}": column.astype(np.int64) for place, column in enumerate(FLAT.T)}
CLASS_LABEL = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["a", "b", "c"]}}}})}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("idxkit.formats.parquet.file.MAX_BATCH_ROWS", 5)
    monkeypatch.setattr("idxkit.formats.parquet.table.STRIP_COLUMNS", 5)
    monkeypatch.setattr("idxkit.formats.parquet.table.JOINED_BYTES", 100)


def encoded(kind):
    files = [io.BytesIO() for _ in IMAGES]
    for image, file in zip(IMAGES, files, strict=True):
        Image.fromarray(image).save(file, kind)
    return [file.getvalue() for file in files]


def opened(columns, metadata=None):
    pq.write_table(pa.table(columns, metadata=metadata), "a", row_group_size=7)
    return open_contents(OnDisk(Path("a")))


def values(item):
    return item.read()[slice(0, item.shape[0])]


def numbers(table):
    return np.concatenate([block.numbers() for block in table.blocks()])


def features(path):
    return json.loads(pq.read_schema(path).metadata[b"huggingface"])["info"]["features"]


def test_parquet_has_hugging_faces_layout():
    data = DATASETS["awkward names"]
    row = pq.read_table(idxkit.save(data, "a.parquet")).to_pylist()[0]
    np.testing.assert_array_equal(Image.open(io.BytesIO(row["image"]["bytes"])), data.images[0])
    assert (row["label"], row["image"]["path"]) == (2, None)
    assert features("a.parquet") == {"image": {"_type": "Image"}, "label": {"names": AWKWARD, "_type": "ClassLabel"}}


@pytest.mark.parametrize(
    ("labels", "names", "written"),
    [
        ([1, 3], ["", "A", "", "0"], ["0_", "A", "2", "0"]),
        ([-1, 1], ["A", "B"], None),
        ([0, 2], ["A", "B"], None),
        ([-1, 1], None, None),
    ],
)
def test_labels_and_names_that_a_class_label_cannot_hold_come_back(labels, names, written):
    path = idxkit.save(idxkit.Dataset(IMAGES[:2], labels, names), "a.parquet")
    assert features(path)["label"].get("names") == written
    found = open_contents(OnDisk(path)).items["label"]
    assert (values(found).tolist(), found.class_names) == (labels, names)


def test_names_that_datasets_changed_win_over_our_note():
    note = {"idxkit": json.dumps({"class_names": {"label": ["", "", "x"]}})}
    items = opened({"image": encoded("PNG"), "label": LABELS}, CLASS_LABEL | note).items
    assert items["label"].class_names == ["a", "b", "c"]


@pytest.mark.parametrize("kind", ["PNG", "BMP", "PPM", "TIFF"])
@pytest.mark.parametrize(
    "column",
    [
        lambda files: pa.array(files, pa.binary()),
        lambda files: pa.array(files, pa.large_binary()),
        lambda files: pa.array(files).dictionary_encode(),
        lambda files: pa.array([{"path": "x", "bytes": file} for file in files]),
    ],
)
def test_a_column_of_pictures(column, kind):
    contents = opened({"label": LABELS, "img": column(encoded(kind))})
    pictures = contents.items["img"]
    assert contents.are_columns and isinstance(pictures, Pictures) and pictures.total == 12
    assert list(pictures.each()) == [(f"a, column img, row {row}", file) for row, file in enumerate(encoded(kind))]
    assert values(contents.items["label"]).tolist() == LABELS


def test_what_polars_writes():
    polars = pytest.importorskip("polars")
    words = polars.Series(list("ab" * 6), dtype=polars.Categorical)
    polars.DataFrame({"png": encoded("PNG"), "array": IMAGES, "word": words}).write_parquet("a")
    items = open_contents(OnDisk(Path("a"))).items
    assert [content for _, content in items["png"].each()] == encoded("PNG")
    assert (values(items["array"]).tolist(), values(items["word"]).tolist()) == (IMAGES.tolist(), list("ab" * 6))


def tensors(permutation):
    kind = pa.fixed_shape_tensor(pa.uint8(), [3, 4], permutation=permutation)
    return pa.ExtensionArray.from_storage(kind, pa.array(FLAT.tolist(), kind.storage_type))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array(FLAT.tolist()), FLAT),
        (pa.array(IMAGES.tolist()), IMAGES),
        (pa.array(IMAGES.tolist(), pa.large_list(pa.list_(pa.float32(), 4))), IMAGES),
        (pa.array((FLAT / 255).tolist()), FLAT / 255),
        (pa.array((FLAT > 99).tolist()), (FLAT > 99).astype(np.uint8)),
        (pa.array([[1, 2]] * 11 + [[-1, 300]]), np.array([[1, 2]] * 11 + [[-1, 300]], np.int16)),
        (pa.array([row.tobytes() for row in FLAT]), FLAT),
        (pa.array([row.tobytes() for row in FLAT], pa.binary(12)), FLAT),
        (tensors(None), IMAGES),
        (tensors([1, 0]), IMAGES.transpose(0, 2, 1)),
    ],
)
def test_a_column_of_pixels(column, expected):
    found = opened({"x": column}).items["x"]
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(values(found), expected)


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        ([1, 2], [1], "is not 2 numbers"),
        ([1, 2], None, "is not 2 numbers"),
        ([1, 2], [1, None], "is not 2 numbers"),
        ([[1, 2], [3, 4]], [[1], [2, 3, 4]], "is not 2 x 2 numbers"),
        (b"\0\1", b"\0", "has 1 bytes that are no picture file"),
        (encoded("PNG")[0], None, "has no picture"),
        ({"bytes": encoded("PNG")[0], "path": None}, {"bytes": None, "path": "7.png"}, "has only a path, '7.png'"),
    ],
    ids=range(7),
)
def test_a_bad_cell_is_named(good, bad, words):
    with pytest.raises(DataError, match=f"^a, column x, row 11: {words}"):
        list(opened({"x": [good] * 11 + [bad]}).items["x"].each())


def test_pictures_that_are_all_paths():
    with pytest.raises(DataError, match="row 0: has only a path"):
        opened({"image": [{"bytes": None, "path": "7.png"}], "label": [7]})


def test_plain_columns_beside_images():
    columns = {
        "image": encoded("PNG"),
        "label": [*LABELS[:10], -1, None],
        "other": [-1] * 12,
        "word": pa.array(["고양이"] * 11 + [None]).dictionary_encode(),
        "flag": [True, False] * 6,
        "boxes": [[1] * row for row in range(12)],
        "__index_level_0__": range(12),
    }
    contents = opened(columns, CLASS_LABEL)
    _, label, other, word, flag = contents.items.values()
    np.testing.assert_array_equal(values(label), [*LABELS[:10], np.nan, np.nan])
    assert (label.dtype.kind, label.class_names, other.class_names) == ("f", ["a", "b", "c"], None)
    assert (values(other).tolist(), values(flag).tolist()) == ([-1] * 12, [1, 0] * 6)
    assert (word.dtype.kind, values(word).tolist()) == ("U", ["고양이"] * 11 + [""])
    assert "'boxes'" in contents.notes[0]


@pytest.mark.parametrize(
    "label",
    [LABELS, np.array(LABELS, np.float32), pa.array(map(str, LABELS)).dictionary_encode(), list(map(Decimal, LABELS))],
)
def test_a_table_of_pixels_is_compact(label):
    contents = opened(PIXELS | {"label": label})
    table = contents.items[""]
    assert (table.header, table.shape, table.first_words) == ([*PIXELS, "label"], (12, 13), {})
    assert table.matrix.dtype == np.uint8 and not contents.are_columns
    assert table.matrix[slice(0, 12)].tolist() == numbers(table).tolist() == np.c_[FLAT, LABELS].tolist()


@pytest.mark.parametrize("last", [256, -1, 0.5, 0.1, 2**40, np.inf])
def test_a_late_value_widens_a_table(last):
    matrix = opened(PIXELS | {"x": [0] * 11 + [last]}).items[""].matrix
    assert pickle.loads(pickle.dumps(matrix))[slice(0, 12)].tolist() == np.c_[FLAT, [0] * 11 + [last]].tolist()


def test_words_and_nulls_in_a_table():
    columns = {"word": ["7"] * 6 + ["cat"] * 6, "gap": [1] * 11 + [None], "label": [0] * 8 + [-1] * 4}
    table = opened(columns | PIXELS, CLASS_LABEL).items[""]
    assert (table.matrix, table.first_words, table.class_names) == (None, {0: 6, 1: 11, 2: 8}, {2: ["a", "b", "c"]})
    np.testing.assert_array_equal(numbers(table)[[0, 11], :3], [[7, 1, 0], [np.nan] * 3])
    np.testing.assert_array_equal(numbers(table)[:, 3:], FLAT)
    assert (table.text(0).tolist(), table.text(2).tolist()) == (columns["word"], ["0"] * 8 + [""] * 4)
    assert table.cell(6, 0) == ("a, row 6 (counted from 0), column word", "cat")


@pytest.mark.parametrize("name", [None, "id"])
def test_pandas_index_is_a_column_only_if_it_has_a_name(name):
    import pandas as pd

    pd.DataFrame(PIXELS, pd.Index([5, 3] * 6, name=name)).to_parquet("a")
    assert open_contents(OnDisk(Path("a"))).items[""].header == [*PIXELS, *filter(None, [name])]


def test_compressed_or_in_an_archive():
    opened(PIXELS)
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("a")
    for node in (
        OnDisk(write("b", gzip.compress(Path("a").read_bytes()))),
        open_archive(OnDisk(Path("a.zip"))).child("a"),
    ):
        np.testing.assert_array_equal(numbers(open_contents(node).items[""]), FLAT)


@pytest.mark.parametrize("images", [PIXELS, {"x": IMAGES.tolist()}, {"x": encoded("PNG")}], ids=range(3))
def test_pandas_is_not_imported(images):
    opened(images | {"label": [None, 1] * 6, "word": ["a"] * 12, "day": np.zeros(12, "datetime64[ns]")})
    code = (
        "import sys, pathlib; from idxkit.base.nodes import OnDisk; "
        "from idxkit.formats.parquet.opener import open_contents; "
        "items = open_contents(OnDisk(pathlib.Path('a'))).items; "
        "[item.read() for item in items.values() if hasattr(item, 'read')]; print('pandas' in sys.modules)"
    )
    assert python(code) == "False"


def test_a_list_past_the_limit_is_not_decoded(monkeypatch):
    monkeypatch.setattr("idxkit.formats.parquet.images.MAX_WHOLE_FILE_BYTES", 100)
    monkeypatch.delattr("idxkit.formats.parquet.file.ParquetFile.first_cells")
    with pytest.raises(DataError, match="past the limit of 100"):
        opened({"x": FLAT.tolist()})


def test_files_that_are_refused():
    with pytest.raises(DataError, match="holds no rows"):
        opened({"x": pa.array([], pa.int64())})
    with pytest.raises(DataError, match="no column of images or of numbers"):
        opened({"x": [{"y": 1}]})
    pq.write_table(pa.table([[1], [2]], names=["x", "x"]), "a")
    with pytest.raises(DataError, match="two columns named 'x'"):
        open_contents(OnDisk(Path("a")))
    with pytest.raises(DataError, match="damaged or cut short"):
        open_contents(OnDisk(write("b", Path("a").read_bytes()[:-1])))
