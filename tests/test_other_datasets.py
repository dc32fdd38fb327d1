"""Other people's datasets as they published them, each against what its own library reads."""

import io
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.io.arff

import idxkit
from idxkit import Dataset, IdxkitError
from tests.helpers import assert_same


@pytest.fixture
def others(real_data):
    return real_data / "others"


def test_usps_in_hdf5_and_as_text(others):
    h5py = pytest.importorskip("h5py")
    with h5py.File(others / "usps.h5") as file:
        for split in ("test", "train"):
            expected = Dataset(file[f"{split}/data"][:].reshape(-1, 16, 16), file[f"{split}/target"][:])
            assert_same(idxkit.load(split, others / "usps.h5"), expected)
    with pytest.raises(IdxkitError, match=r"`range=\(-1, 1\)`"):
        idxkit.load(others / "zip.train")
    text = idxkit.load(others / "zip.train", range=(-1, 1))
    assert text.labels.tolist() == expected.labels[:100].tolist()
    assert np.abs(text.images - expected.images[:100] * 255).max() < 0.51


def test_arabic_letters_in_a_zip(others):
    with zipfile.ZipFile(others / "ahcd-csv.zip") as archive:
        pixels, labels = (
            np.loadtxt(io.BytesIO(archive.read(name)), np.uint8, delimiter=",")
            for name in ("csvTestImages 3360x1024.csv", "csvTestLabel 3360x1.csv")
        )
    upright = idxkit.load("test", others / "ahcd-csv.zip", transpose=True)
    assert_same(upright, Dataset(pixels.reshape(-1, 32, 32).swapaxes(1, 2), labels))


def test_medmnists_three_splits(others):
    with np.load(others / "retinamnist.npz") as file:
        for split in ("train", "val", "test"):
            expected = Dataset(file[f"{split}_images"], file[f"{split}_labels"])
            assert_same(idxkit.load(split, others / "retinamnist.npz"), expected)


def test_kannada_digits_beside_their_labels(others):
    images, labels = (np.load(others / f"{name}_KaMNIST_ICLR.npy") for name in "Xy")
    assert_same(others / "X_KaMNIST_ICLR.npy", Dataset(images[..., 0], labels))


def test_a_matlab_matrix_with_the_label_last(others):
    matrix = scipy.io.loadmat(others / "mnist_test.mat")["te"]
    assert_same(others / "mnist_test.mat", Dataset(np.rint(matrix[:, :-1] * 255).reshape(-1, 28, 28), matrix[:, -1]))


def test_libsvm_text_gives_mnists_own_rows(others, real_data):
    found, train = idxkit.load(others / "sample_libsvm_data.txt"), idxkit.load(real_data / "mnist")
    assert_same(found, train[train.labels < 2][:100])


def test_optdigits_in_arff_and_after_one_hot_columns(others):
    table = np.array(scipy.io.arff.loadarff(others / "optdigits.arff")[0].tolist(), float)
    assert_same(others / "optdigits.arff", Dataset(table[:, :-1].reshape(-1, 8, 8), table[:, -1]))
    table = np.loadtxt(others / "one-hot-first.csv", delimiter=",")
    assert_same(others / "one-hot-first.csv", Dataset(table[:, 10:].reshape(-1, 8, 8), table[:, :10].argmax(axis=1)))


def test_semeion(others):
    table = np.loadtxt(others / "semeion.data")
    assert_same(others / "semeion.data", Dataset(table[:, :256].reshape(-1, 16, 16), table[:, 256:].argmax(axis=1)))
