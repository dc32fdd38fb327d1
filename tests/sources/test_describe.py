import numpy as np
import pytest

import idxkit
from idxkit.sources.describe import describe
from idxkit.sources.loading import Loader


def test_a_dataset():
    images = np.arange(3, 15, dtype=np.uint8).reshape(3, 2, 2)
    idxkit.save(idxkit.Dataset(images, ["dog", "cat", "dog"]), "a-images-idx3-ubyte")
    assert describe("a-images-idx3-ubyte", Loader()) == {
        "files": ["a-images-idx3-ubyte", "a-labels-idx1-ubyte"],
        "shape": [3, 2, 2],
        "dtype": "uint8",
        "min": 3,
        "max": 14,
        "classes": {"cat": 1, "dog": 2},
        "notes": [],
        "splits": [],
        "format": "idx",
        "magic": 2051,
    }


@pytest.mark.parametrize(
    ("values", "ends", "classes"),
    [
        (np.array([7, 2, 7], np.uint8), (2, 7), {"2": 1, "7": 2}),
        (np.arange(1001, dtype=np.int16), (0, 1000), None),
        (np.array([np.nan, -1.5, 2]), (-1.5, 2), None),
        (np.array([np.inf, -1.5, 2]), (-1.5, 2), None),
        (np.empty((3, 0), np.uint8), (None, None), None),
        (np.array([], np.uint8), (None, None), None),
        (np.uint8(4), (4, 4), None),
    ],
)
def test_an_idx_file_that_holds_no_images(values, ends, classes):
    idxkit.write("a.idx", values)
    facts = describe("a.idx", Loader())
    assert (facts["shape"], (facts["min"], facts["max"]), facts["classes"]) == (list(values.shape), ends, classes)
