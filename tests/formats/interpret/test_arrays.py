"""Which arrays are the images and the labels, their shape, and the options that act on any source."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import idxkit
from idxkit import Dataset, IdxkitError
from tests.helpers import assert_same, noise, write


@pytest.fixture
def data(drawn):
    return drawn[:40]


@pytest.fixture
def x(data):
    return data.images.reshape(len(data), -1)


@pytest.mark.parametrize("item", [(784,), (1, 784), (784, 1), (1, 28, 28), (28, 28, 1)])
def test_pictures_in_any_usual_shape(data, item):
    np.save("a.npy", data.images.reshape(-1, *item))
    assert_same("a.npy", data.replace(labels=None))


def test_channels_first_become_last_unless_the_shape_is_stated(data):
    colour = np.stack([data.images, data.images // 2, data.images // 3], axis=1)
    np.save("a.npy", colour)
    np.testing.assert_array_equal(idxkit.load("a.npy").images, colour.transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(idxkit.load("a.npy", shape=(28, 28, 3)).images, colour.transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(idxkit.load("a.npy", shape=(3, 28, 28)).images, colour)


@pytest.mark.parametrize("shape", [(7, 16), (50, 64), (9, 65), (30, 785), (4, 3, 16, 16), (5, 1, 9)])
def test_an_array_that_is_no_images_keeps_its_shape(shape):
    values = np.random.default_rng(0).normal(size=shape)
    np.save("a.npy", values)
    np.testing.assert_array_equal(idxkit.load("a.npy").images, values)


@pytest.mark.parametrize(
    ("images", "labels"),
    [("X", "y"), ("x_test", "Y_test"), ("trainX", "trainY"), ("X_kana", "y_kana"), ("train_data", "train_target")],
)
@pytest.mark.parametrize("suffix", [".npy", ".idx"])
def test_y_beside_x(data, images, labels, suffix):
    idxkit.save(data.images, images + suffix)
    assert idxkit.load(images + suffix).notes == ("has no labels (`labels=` takes them from a file)",)
    write(labels + suffix, idxkit.save(data.labels, "other" + suffix).read_bytes())
    found = idxkit.load(images + suffix)
    assert_same(found, data)
    assert found.notes == (f"took its labels from {labels}{suffix}",)


def test_a_likely_labels_file_of_another_length_is_said_and_not_used(data):
    np.save("X.npy", data.images)
    np.save("y.npy", data.labels[:5])
    assert idxkit.load("X.npy").notes == (
        "did not use y.npy, which does not hold a label for each image",
        "has no labels (`labels=` takes them from a file)",
    )


def test_two_stems_named_x_and_y_stay_apart(data):
    idxkit.save(data.replace(labels=None), "x", "idx")
    idxkit.save(data, "y", "idx")
    assert idxkit.load("x").labels is None


def test_labels_in_a_text_file(data, x):
    np.savetxt("train_images.csv", x, "%d", ",")
    np.savetxt("train_labels.csv", data.labels, "%d")
    assert_same("train_images.csv", data)
    np.save("a.npy", x)
    assert_same(idxkit.load("a.npy", labels="train_labels.csv"), data)


def test_images_and_labels_swapped(data):
    images = idxkit.save(data, "a", "idx")
    with pytest.raises(IdxkitError, match="40 uint8 values, which are not images"):
        idxkit.load("a-labels-idx1-ubyte", labels=images)
    with pytest.raises(IdxkitError, match="40 x 28 x 28 images, not labels"):
        idxkit.load(images, labels=images)


def test_arrays_without_telling_names(data):
    np.savez("a.npz", foo=data.images, bar=data.labels, ids=np.arange(40), weights=np.linspace(0, 1, 40))
    found = idxkit.load("a.npz")
    assert_same(found, data)
    assert found.notes == ('took "bar" as the labels',)
    np.savez("b.npz", data=data.images, fine_labels=data.labels, coarse_labels=data.labels // 5)
    with pytest.raises(IdxkitError, match=r"fine_labels or coarse_labels.*label_column="):
        idxkit.load("b.npz")
    assert_same(idxkit.load("b.npz", label_column="fine_labels"), data)


def test_a_pickle_of_three_pairs(data, x):
    parts = slice(0, 20), slice(20, 30), slice(30, 40)
    pairs = tuple(((x[part] / 256).astype("float32"), data.labels[part].astype("int64")) for part in parts)
    write("mnist.pkl.gz", gzip.compress(pickle.dumps(pairs)))
    for split, part in zip(("train", "val", "test"), parts, strict=True):
        assert_same(idxkit.load(split, "mnist.pkl.gz"), data[part])
    assert idxkit.load("mnist.pkl.gz", dtype="float32").images.max() < 1


def test_matlab_with_the_samples_last(data, x):
    one_hot = np.eye(10)[data.labels].T
    for images, labels in [(x.T, data.labels), (np.moveaxis(data.images, 0, -1), data.labels[:, None]), (x.T, one_hot)]:
        scipy.io.savemat("a.mat", {"data": images.astype(float), "label": labels})
        assert_same("a.mat", data)
        scipy.io.savemat("a.mat", {"data": images})
        assert_same("a.mat", data.replace(labels=None))


def test_an_array_for_each_class(data):
    data = data[np.argsort(data.labels, kind="stable")]
    np.savez("a.npz", **{f"train{label}": data.images[data.labels == label] for label in range(10)})
    with pytest.raises(IdxkitError, match="label_pattern="):
        idxkit.load("a.npz")
    assert_same(idxkit.load("a.npz", label_pattern=r"(\d)"), data)


@pytest.mark.parametrize("first_index", [0, 1])
def test_sparse_rows_are_filled_to_their_square(data, x, first_index):
    rows = [" ".join(f"{place + first_index}:{row[place]}" for place in np.flatnonzero(row)) for row in x]
    assert_same(write("a.txt", "".join(f"{y} {row}\n" for y, row in zip(data.labels, rows, strict=True))), data)


def test_raw_bytes_need_their_shape(data, x):
    write("a.bin", x.tobytes())
    with pytest.raises(IdxkitError, match=r"40 images of 28 x 28.*shape="):
        idxkit.load("a.bin")
    write("answers.bin", data.labels.astype(np.uint8).tobytes())
    assert_same(idxkit.load("a.bin", shape=(28, 28), labels="answers.bin"), data)
    assert_same(idxkit.load(write("b", np.c_[data.labels, x].astype(np.uint8).tobytes()), shape=(28, 28)), data)
    with pytest.raises(IdxkitError, match="no whole number of 27 x 27 images"):
        idxkit.load("a.bin", shape=(27, 27))


def test_numpys_files_keep_their_type_until_asked(data):
    np.savez("a.npz", images=(data.images / 256).astype("float32"), labels=data.labels)
    assert idxkit.load("a.npz").images.dtype == np.float32
    for options in ({"scale": 256, "dtype": "uint8"}, {"scale": 256}, {"dtype": "uint8"}):
        found = idxkit.load("a.npz", **options)
        assert_same(found, data)
        assert found.images.dtype == np.uint8


@pytest.mark.parametrize("name", ["a.csv", "a.npz", "a.npy", "a.idx", "folder", "a.parquet"])
def test_each_option_acts_on_each_source(data, name):
    data = data.replace(images=data.images[:, :, 4:])
    path = idxkit.save(data, name)

    def images(**options):
        return idxkit.load(path, **options).images

    np.testing.assert_array_equal(images(transpose=True), data.images.swapaxes(1, 2))
    np.testing.assert_array_equal(images(invert=True), 255 - data.images)
    np.testing.assert_array_equal(images(range=(0, 510)), np.rint(data.images / 2))
    np.testing.assert_array_equal(images(scale=2, dtype="int16"), data.images.astype(int) * 2)
    assert images(size=(14, 7), transpose=True).shape == (40, 14, 7)
    assert images(shape=(24, 28)).shape == (40, 24, 28)
    assert idxkit.load(path, label_column="none").labels is None
    assert idxkit.load(path, class_names=list("abcdefghij")).class_names == list("abcdefghij")


@pytest.mark.parametrize(
    "options",
    [
        {"key": "test"},
        {"label_column": "last"},
        {"label_pattern": "(a)"},
        {"shape": "5x6"},
        {"dtype": "text"},
        {"range": (1, 1)},
        {"scale": 2, "range": (0, 1)},
    ],
)
def test_an_option_that_cannot_act_is_refused(options):
    path = idxkit.save(Dataset(noise(3, 2, 2), [0, 1, 0]), "a.idx")
    with pytest.raises(IdxkitError, match=f"`{next(iter(options))}="):
        idxkit.load(path, **options)


def test_emnists_own_names_get_a_remark(data):
    path = idxkit.save(data.replace(images=data.images.swapaxes(1, 2)), "emnist-digits-test", "idx")
    assert "`transpose=True`" in idxkit.load(path).notes[0]
    upright = idxkit.load(path, transpose=True)
    assert_same(upright, data)
    assert not upright.notes


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.npz", "Please sign in to download.\n", "plain text that starts 'Please sign in"),
        ("a.npz", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("a.csv", b"7z\xbc\xaf\x27\x1c\0\4", "7z archive"),
        ("a.mat", bytes(range(1, 200)), "named .mat, but does not start as such a file does"),
    ],
)
def test_a_file_that_is_not_read_is_called_what_it_is(name, content, kind):
    with pytest.raises(IdxkitError, match=kind):
        idxkit.load(write(name, content))


def test_scikit_learns_digits_in_libsvm_text():
    from sklearn.datasets import dump_svmlight_file, load_digits

    digits = load_digits()
    for zero_based in (True, False):
        dump_svmlight_file(digits.data[:100], digits.target[:100], "a.svm", zero_based=zero_based)
        np.testing.assert_array_equal(idxkit.load("a.svm").images, digits.images[:100])


def test_raw_bytes_that_have_no_dark_values(data):
    bright = data.images // 2 + 100
    with pytest.raises(IdxkitError, match="is binary data"):
        idxkit.load(write("photo.bin", bytes(range(70, 135)) * 40))
    np.testing.assert_array_equal(idxkit.load(write("a.bin", bright.tobytes()), shape=(28, 28)).images, bright)


def test_one_hot_labels_of_plus_and_minus_one(data):
    np.savez("a.npz", images=data.images, labels=np.eye(10)[data.labels] * 2 - 1)
    assert_same("a.npz", data)


def test_bytes_are_inverted_in_any_type(data):
    path = idxkit.save(data, "a.npz")
    np.testing.assert_array_equal(idxkit.load(path, invert=True, dtype="float32").images, 255 - data.images)


@pytest.mark.parametrize("array", [np.int16(7), np.array([1.5, np.nan, -0.0]), np.zeros((3, 0)), np.ones(4, bool)])
@pytest.mark.parametrize("name", ["a.csv", "a.npz"])
def test_any_array_comes_back(cli, array, name):
    idxkit.save(array, name)
    cli("verify", name)
    cli("to-npy", name, "-o", "back.npy")
    back = np.load("back.npy")
    assert (back.shape, back.dtype, back.tobytes()) == (array.shape, array.dtype, array.tobytes())


def test_matlab_with_as_many_images_as_rows(drawn):
    data = drawn[:28]
    for images in (data.images, np.moveaxis(data.images, 0, -1)):
        scipy.io.savemat("a.mat", {"X": images, "y": data.labels})
        assert_same("a.mat", data)


def test_one_hot_columns_under_any_name(data, x):
    scipy.io.savemat("a.mat", {"X": x.T, "T": np.eye(10)[data.labels].T})
    assert_same("a.mat", data)


def test_fractions_as_many_as_mnists_pixels_are_a_matrix_without_more_evidence():
    np.save("a.npy", np.random.default_rng(0).random((30, 784)))
    assert idxkit.load("a.npy").image_shape == (784,)


def test_a_parquet_column_of_minus_one_is_no_labels(data):
    pytest.importorskip("pyarrow")
    data.to_pandas().assign(label=-1).to_parquet("a.parquet")
    assert_same("a.parquet", data.replace(labels=None))


def test_a_torch_file_with_a_changed_byte_is_refused(data):
    torch = pytest.importorskip("torch")
    torch.save((torch.tensor(data.images), torch.tensor(data.labels)), "a.pt")
    assert_same("a.pt", data)
    content = bytearray(Path("a.pt").read_bytes())
    content[len(content) // 2] ^= 1
    with pytest.raises(IdxkitError, match="CRC"):
        idxkit.load(write("a.pt", content))
