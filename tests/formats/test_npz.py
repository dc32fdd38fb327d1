import zipfile

import numpy as np
import pytest

import idxkit
from idxkit import Dataset, IdxkitError
from tests.helpers import assert_same, noise
from tests.samples import DATASETS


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
        method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        assert {member.compress_type for member in archive.infolist()} == {method}


def test_npz_layouts():
    data = DATASETS["plain"]
    x, y = data.images, data.labels
    np.savez_compressed("keras.npz", x_train=x[:1], y_train=y[:1], x_test=x, y_test=y)
    np.savez("med.npz", train_images=x[:1], train_labels=y[:1, None], val_images=x, val_labels=y[:, None])
    np.savez("kmnist-train-imgs.npz", x)
    np.savez("kmnist-train-labels.npz", y)
    np.savez("odd.npz", foo=np.asfortranarray(x), bar=y, baz=x)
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
