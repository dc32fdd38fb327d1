"""Arrays that are no stack of images, carried as datasets so that one code path writes and compares everything.

A vector is a `Dataset` whose `image_shape` is (). Any other such array is a `Rowless`.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from idxkit.dataset.dataset import Dataset
from idxkit.dataset.rows import Rows
from idxkit.errors import shape_text


class Rowless(Dataset):
    """A single value, or an array with a zero inner dimension. Its `rows` are its values: one, or none."""

    def __init__(self, array: Rows, name: str, files: Sequence[Path]) -> None:
        self.shape = tuple(array.shape)
        values = np.empty(0, array.dtype) if self.shape else np.asarray(array).reshape(1)
        super().__init__(values, name=name, files=files)


def as_dataset(array: Rows, name: str, files: Sequence[Path] = ()) -> Dataset:
    """Any array of numbers, without labels."""
    if not array.shape or 0 in array.shape[1:]:
        return Rowless(array, name, files)
    return Dataset(array, name=name, files=files)


def whole_shape(data: Dataset) -> tuple[int, ...]:
    """The shape of the array that `data` stands for."""
    return tuple(map(int, data.shape if isinstance(data, Rowless) else data.rows.shape))


def is_stack(data: Dataset) -> bool:
    """Whether its rows are arrays, such as images."""
    return bool(data.image_shape)


def array_text(data: Dataset) -> str:
    """What it holds, for messages: "a vector of 10 uint8 values"."""
    shape, dtype = whole_shape(data), data.rows.dtype.name
    if not shape:
        return f"a single {dtype} value"
    if len(shape) == 1:
        return f"a vector of {shape[0]:,} {dtype} values"
    return f"an array of {shape_text(shape)} {dtype} values"
