import numpy as np
import pytest

import idxkit
from idxkit import IdxkitError
from tests.helpers import assert_same, noise
from tests.samples import DATASETS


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


def test_several_labels_need_a_column():
    idxkit.write("q-images-idx3-ubyte", noise(2, 4, 4))
    idxkit.write("q-labels-idx2-int", np.arange(5, 21, dtype=np.int32).reshape(2, 8))
    with pytest.raises(IdxkitError, match="label_column="):
        idxkit.load("q-images-idx3-ubyte")
    assert idxkit.load("q-images-idx3-ubyte", label_column=2).labels.tolist() == [7, 15]
