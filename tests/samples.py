"""Small datasets that every format must keep."""

import numpy as np

from idxkit import Dataset
from tests.helpers import noise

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
