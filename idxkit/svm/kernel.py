"""The RBF kernel as one matrix multiply and one exp2.

A row x is embedded as [s (x - centre), -|s (x - centre)|^2 / 2, 1], with s^2 = 2 gamma / ln 2. Against
another row with its last two columns swapped, the dot product is the kernel's base-2 logarithm.
"""

import math
from typing import Any, Self

import numpy as np

from idxkit.arrays import Array
from idxkit.parallel import spans

FLOOR = -40.0  # smaller kernel values would turn into denormals, which are slow
FLOAT32_REACH = 200  # larger squared lengths lose too many digits in float32's subtraction
BLOCK_VALUES = 1 << 18


def moments(x: Array) -> tuple[Array, Array, float]:
    """Each column's mean, whether it varies, and the variance of all the values, in one pass of blocks."""
    origin = x[0].astype(np.float64 if x.dtype.itemsize > 4 or x.dtype.kind != "f" and x.dtype.itemsize > 2 else np.float32)
    sums, squares = np.zeros((2, x.shape[1]))
    for span in spans(len(x), min(BLOCK_VALUES // x.shape[1], 256)):
        block = x[span] - origin
        sums += block.sum(axis=0)
        squares += np.einsum("ij,ij->j", block, block)
    means = origin + sums / len(x)
    return means, squares > 0, float((squares / len(x) - (sums / len(x)) ** 2).mean() + means.var())


class Kernel:
    def __init__(self, gamma: float, centre: Array, dtype: type[np.floating[Any]], columns: Array | None = None) -> None:
        """Only `columns` are multiplied; on every other, one side must equal `centre`."""
        self.scale, self.centre, self.dtype = math.sqrt(2 * gamma / math.log(2)), centre, dtype
        self.columns = None if columns is None or columns.all() else np.flatnonzero(columns)
        self.width = (len(centre) if self.columns is None else len(self.columns)) + 2

    @classmethod
    def around(cls, x: Array, gamma: float, centre: Array, columns: Array | None = None) -> Self:
        """A kernel with as much precision as rows like those of `x` need."""
        sample = x[:: max(1, len(x) // 200)] - centre
        reach = gamma * float(np.einsum("ij,ij->i", sample, sample).max(initial=0))
        return cls(gamma, centre, np.float32 if 1e-2 < reach < FLOAT32_REACH else np.float64, columns)

    def embed(self, x: Array, rows: Array | None = None, out: Array | None = None) -> Array:
        count = len(x if rows is None else rows)
        out = np.empty((count, self.width), self.dtype) if out is None else out
        # Offsets go first, in the input's own precision, so that large ones cost nothing.
        centre = self.centre.astype(np.result_type(x.dtype, self.dtype))
        for span in spans(count, BLOCK_VALUES // 4 // x.shape[1]):
            block = x[span if rows is None else rows[span]] - centre
            block *= self.scale
            out[span, -2] = np.einsum("ij,ij->i", block, block) * -0.5
            out[span, :-2] = block if self.columns is None else block.take(self.columns, axis=1, mode="clip")
        out[:, -1] = 1
        return out


def swapped(embedded: Array) -> Array:
    """Rows made ready to stand on the left of `kernel_block`; changes them in place."""
    embedded[:, -2:] = embedded[:, :-3:-1].copy()
    return embedded


def kernel_block(left: Array, right: Array, out: Array | None = None) -> Array:
    """Kernel values between `swapped` rows and embedded rows."""
    values: Array = np.matmul(left, right.T, out=out)
    if 2 * (left[:, -1].min(initial=0) + right[:, -2].min(initial=0)) < 3 * FLOOR:
        np.clip(values, FLOOR, 0, out=values)
    return np.exp2(values, out=values)
