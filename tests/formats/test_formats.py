import gzip
import io
import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import idxkit
from idxkit import Dataset, IdxkitError
from idxkit.dataset import rows
from idxkit.formats import idx_pair, npy
from idxkit.formats.pictures import png
from tests.helpers import assert_same, noise, tree, write

NAMES = ["a.csv", "a.csv.gz", "a.npz", "a.idx", "a-images-idx3-ubyte.gz", "folder", "a.parquet"]
AWKWARD = ["T-shirt/top", "../up", "a", "A", "CON", "=1+1", "고양이", " "]
LABELS = [2, 0, 1, 1, 0, 7, 3, 4, 5, 6]
DATASETS = {
    "plain": Dataset(noise(10, 28, 28), LABELS),
    "awkward names": Dataset(noise(10, 3, 5), LABELS, AWKWARD),
    "names that are numbers": Dataset(noise(3, 4, 4), [0, 1, 2], ["10", "2", "007"]),
    "unused label": Dataset(noise(2, 4, 4), [1, 2], ["", "A", "B"]),
    "colour": Dataset(noise(10, 6, 4, 3), LABELS),
    "unlabelled": Dataset(noise(10, 5, 13)),
    "sparse labels": Dataset(noise(4, 2, 2), [0, 26, 70_000, -1]),
    "counting": Dataset(np.arange(1, 17, dtype=np.uint8).reshape(1, 4, 4), [0]),
    "16 bits": Dataset(noise(10, 4, 4, dtype="uint16") * 257, LABELS),
}


@pytest.fixture(params=NAMES)
def name(request):
    if request.param.endswith("parquet"):
        pytest.importorskip("pyarrow")
    return request.param


@pytest.mark.parametrize("kind", DATASETS)
def test_round_trip(name, kind):
    Path("out").mkdir()
    assert_same(idxkit.save(DATASETS[kind], f"out/{name}"), DATASETS[kind])
    assert all(path.startswith("out/") for path in tree())


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "int64"])
def test_other_types_are_kept_or_refused(name, dtype):
    data = Dataset(((noise(4, 3, 3) - 100.0) * 1.37).astype(dtype), [0, 1, 0, 1])
    if name in ("folder", "a.parquet"):
        with pytest.raises(IdxkitError, match="to-npz"):
            idxkit.save(data, name)
        assert not tree()
    else:
        assert_same(idxkit.save(data, name), data)


@pytest.mark.parametrize("name", NAMES[:5])
def test_no_rows(name):
    data = Dataset(noise(0, 28, 28), np.empty(0, np.uint8))
    assert_same(idxkit.save(data, name), data)


def test_large_sources_go_through_a_temporary_file(name, monkeypatch):
    for module in (rows, npy, idx_pair):
        monkeypatch.setattr(module, "IN_MEMORY", 1000)
    data = DATASETS["plain"]
    found = idxkit.load(idxkit.save(data, name))
    assert isinstance(found.rows, rows.LazyRows)
    assert_same(pickle.loads(pickle.dumps(found[[7, 2]])), data[[7, 2]])
    assert_same(found[8:1:-3], data[8:1:-3])


def test_saving_again_leaves_nothing_stale(name):
    idxkit.save(Dataset(noise(3, 2, 2), [0, 1, 1000], ["a", "b"]), name)
    for data in (DATASETS["plain"], DATASETS["unlabelled"]):
        assert_same(idxkit.save(data, name), data)


def test_a_source_that_changes_is_not_read():
    data = idxkit.load(idxkit.save(DATASETS["plain"], "a.idx"))
    idxkit.save(data[::-1], "a.idx")
    with pytest.raises(IdxkitError, match="has changed"):
        data.images  # noqa: B018


@pytest.mark.parametrize("kind", DATASETS)
def test_pandas_and_back(kind):
    assert_same(Dataset.from_pandas(DATASETS[kind].to_pandas()), DATASETS[kind])


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("train-images.idx3-ubyte", "train-labels-idx1-ubyte.gz"),
        ("train_images.idx3", "train_labels.idx1"),
        ("mnist8m-patterns-idx3-ubyte", "mnist8m-labels-idx1-ubyte"),
        ("c-images-idx4-ubyte", "c-labels-idx1-short"),
        ("t-images-idx3-ubyte/t-images-idx3-ubyte", "t-labels-idx1-ubyte/t-labels-idx1-ubyte"),
    ],
)
def test_labels_are_found_by_name(images, labels):
    data = DATASETS["plain"]
    idxkit.write(images, data.images)
    idxkit.write(labels, data.labels)
    idxkit.write("other-labels-idx1-ubyte", data.labels[:3])
    assert_same(images, data)
    with pytest.raises(IdxkitError, match=r"10 images.*3 labels"):
        idxkit.load(images, labels="other-labels-idx1-ubyte")


def test_neighbours_with_like_names_are_kept_apart():
    names = ["t10k-images-idx3-ubyte", "test-images-idx3-ubyte", "test-images-idx3-ubyte.gz", "a.csv", "a.csv.gz"]
    datasets = [Dataset(noise(2, 2, 2, seed=n), [n, n], [f"class {n + k}" for k in range(5)]) for n in range(5)]
    for name, data in zip(names, datasets, strict=True):
        idxkit.save(data, name)
    write("b.csv", gzip.decompress(Path("a.csv.gz").read_bytes()))
    shutil.copy("a.csv.gz.json", "b.csv.gz.json")
    for name, data in zip([*names, "b.csv"], [*datasets, datasets[-1]], strict=True):
        assert_same(name, data)


def test_several_labels_need_a_column():
    idxkit.write("q-images-idx3-ubyte", noise(2, 4, 4))
    idxkit.write("q-labels-idx2-int", np.arange(5, 21, dtype=np.int32).reshape(2, 8))
    with pytest.raises(IdxkitError, match="label_column="):
        idxkit.load("q-images-idx3-ubyte")
    assert idxkit.load("q-images-idx3-ubyte", label_column=2).labels.tolist() == [7, 15]


@pytest.mark.parametrize("compress", [True, False])
def test_npz_opens_with_numpy_alone(compress):
    train, test = (
        Dataset(noise(3000, 28, 28) // 64, np.arange(3000) % 2, ["a", "b"]),
        Dataset(noise(2, 28, 28), [0, 0], ["b"]),
    )
    idxkit.save(train, "k.npz", test=test, compress=compress)
    with np.load("k.npz") as file, zipfile.ZipFile("k.npz") as archive:
        assert set(file) == {"x_train", "y_train", "x_test", "y_test", "class_names"}
        np.testing.assert_array_equal(file["x_train"], train.images)
        assert file["y_test"].tolist() == [1, 1]
        assert archive.testzip() is None


def test_npz_layouts():
    data = DATASETS["plain"]
    x, y = data.images, data.labels
    np.savez_compressed("keras.npz", x_train=x[:1], y_train=y[:1], x_test=x, y_test=y)
    np.savez("med.npz", train_images=x[:1], train_labels=y[:1, None], val_images=x, val_labels=y[:, None])
    np.savez("kmnist-train-imgs.npz", x)
    np.savez("kmnist-train-labels.npz", y)
    np.savez("odd.npz", foo=np.asfortranarray(x), bar=y)
    np.save("plain.npy", x.astype(">i2"))
    np.save("y.npy", y)
    assert len(idxkit.load("keras.npz")) == 1
    for source, options in [
        ("keras.npz", {"key": "test"}),
        ("med.npz", {"key": "val"}),
        ("kmnist-train-imgs.npz", {}),
        ("odd.npz", {"key": "foo,bar"}),
        ("plain.npy", {"labels": "y.npy"}),
    ]:
        assert_same(idxkit.load(source, **options), data)
    with pytest.raises(IdxkitError, match=r"foo \(10 x 28 x 28\), bar \(10\).*key="):
        idxkit.load("odd.npz")


def test_npz_pickles_are_refused():
    np.savez("a.npz", images=np.array([[{}]], object))
    with pytest.raises(IdxkitError, match="pickled"):
        idxkit.load("a.npz")


def test_parquet_has_hugging_faces_layout():
    parquet = pytest.importorskip("pyarrow.parquet")
    data = DATASETS["awkward names"]
    table = parquet.read_table(idxkit.save(data, "a.parquet"))
    row = table.to_pylist()[0]
    np.testing.assert_array_equal(Image.open(io.BytesIO(row["image"]["bytes"])), data.images[0])
    assert (row["label"], row["image"]["path"]) == (2, None)
    features = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
    assert features == {"image": {"_type": "Image"}, "label": {"names": AWKWARD, "_type": "ClassLabel"}}


def save_picture(name, pixels, mode=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(pixels)
    picture.convert(mode or picture.mode).save(name)


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([(), (3,)]), st.integers(0, 99))
def test_our_png_decoder_agrees_with_pillow_on_every_filter(height, width, channels, seed):
    lines = noise(3, height, 1 + width * (3 if channels else 1), seed=seed)
    lines[:, :, 0] %= 5
    start = png._start(height, width, 3 if channels else 1)
    files = [start + png._chunk(b"IDAT" + gzip.zlib.compress(image)) + png._END for image in lines]
    np.testing.assert_array_equal(png.decode(files), [np.asarray(Image.open(io.BytesIO(file))) for file in files])


def test_grey_stays_grey_in_any_mode():
    glyph = (noise(8, 8) > 128).astype(np.uint8) * 255
    for mode in ("1", "L", "P", "LA", "RGB", "RGBA", "CMYK"):
        save_picture(f"t/0/{mode}.{'tif' if mode == 'CMYK' else 'PNG'}", glyph, mode)
    np.testing.assert_array_equal(idxkit.load("t").images, [glyph] * 7)
    save_picture("t/1/colour.bmp", noise(8, 8, 3))
    found = idxkit.load("t").images
    np.testing.assert_array_equal(found, [np.dstack([glyph] * 3)] * 7 + [noise(8, 8, 3)])
    assert idxkit.load("t", grey=True).images.shape == (8, 8, 8)


def test_natural_order_stray_files_and_path_spellings():
    for value, name in enumerate(["2/9.png", "2/10.png", "10/a2.png", "10/A10.png"]):
        save_picture(f"é t/{name}", np.full((2, 2), value, np.uint8))
    for stray in (".DS_Store", "2/._a.png", "2/Thumbs.db", "__MACOSX/2/a.png", "notes.txt"):
        write(f"é t/{stray}", "junk")
    for spelling in ("é t", "é t/", Path("é t").absolute()):
        found = idxkit.load(spelling)
        assert (found.images[:, 0, 0].tolist(), found.labels.tolist()) == ([0, 1, 2, 3], [2, 2, 10, 10])


def test_a_test_tree_reuses_the_training_classes():
    for name in ("train/dog/a.png", "train/cat/a.png", "held/dog/a.png"):
        save_picture(name, noise(2, 2))
    names = idxkit.load("./train").class_names
    assert names == ["cat", "dog"]
    assert idxkit.load("held", class_names=names).labels.tolist() == [1]


def test_folders_are_made_for_the_labels_present():
    idxkit.save(Dataset(noise(3, 2, 2), [0, 26, 46]), "t")
    assert list(tree()) == ["t/0/0.png", "t/26/1.png", "t/46/2.png", "t/idxkit.json"]
    np.testing.assert_array_equal(Image.open("t/26/1.png"), noise(3, 2, 2)[1])
    shutil.copytree("t/0", "t/5")
    assert idxkit.load("t").labels.tolist() == [0, 5, 26, 46]


def test_picture_folder_faults():
    Path("t").mkdir()
    with pytest.raises(IdxkitError, match="CLASS"):
        idxkit.load("t")
    save_picture("t/0/a.png", noise(28, 28))
    save_picture("t/0/b.png", noise(20, 30))
    with pytest.raises(IdxkitError, match=r"b\.png: is 20 x 30.*a\.png is 28 x 28.*size="):
        idxkit.load("t")
    assert idxkit.load("t", size=(8, 9)).images.shape == (2, 8, 9)
    assert idxkit.load("t/0/b.png").images.shape == (1, 20, 30)
    write("t/0/b.png", Path("t/0/a.png").read_bytes()[:100])
    with pytest.raises(IdxkitError, match=r"b\.png"):
        idxkit.load("t")


def test_a_users_folder_is_never_replaced():
    write("photos/holiday.jpg", "precious")
    with pytest.raises(IdxkitError, match="did not write"):
        idxkit.save(DATASETS["plain"], "photos")
    assert tree() == {"photos/holiday.jpg": b"precious"}
