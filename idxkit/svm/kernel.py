"""The RBF kernel as one matrix multiply and one exp2."""

import math
from typing import Any

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import ordered_map, spans

FLOOR = -40.0  # smaller kernel values would turn into denormals, which are slow
FLOAT32_REACH = 200  # gamma times a squared length; beyond it, float32 loses too many digits in subtracting
BLOCK_VALUES = 1 << 18


def moments(x: Array) -> tuple[Array, Array, float]:
    """Each column's mean, whether it varies, and the variance of all the values, in one pass of blocks."""
    origin = x[0].astype(np.result_type(x.dtype, np.float32))
    sums, squares = np.zeros((2, x.shape[1]))
    for span in spans(len(x), min(BLOCK_VALUES // x.shape[1], 256)):
        block = x[span] - origin
        sums += block.sum(axis=0)
        squares += np.einsum("ij,ij->j", block, block)
    means = origin + sums / len(x)
    return means, squares > 0, float((squares / len(x) - (sums / len(x)) ** 2).mean() + means.var())


def fits_float32(x: Array, gamma: float, centre: Array) -> bool:
    sample = x[:: max(1, len(x) // 200)] - centre
    return gamma * float(np.einsum("ij,ij->i", sample, sample).max(initial=0)) < FLOAT32_REACH


class Kernel:
    """A row x is embedded as [s (x - centre), -|s (x - centre)|^2 / 2, 1], with s^2 = 2 gamma / ln 2.
    Against another row with its last two columns swapped, the dot product is the kernel's base-2 logarithm.
    """

    def __init__(self, gamma: float, centre: Array, dtype: type[np.floating[Any]], used: Array | None = None) -> None:
        """Only the `used` columns are multiplied; on every other, one side must equal `centre`."""
        self.gamma, self.scale, self.centre, self.dtype = gamma, 2 * gamma / math.log(2), centre, dtype
        self.used = None if used is None or used.all() else np.flatnonzero(used)
        self.features = len(centre) if self.used is None else len(self.used)
        self.width, self.storage = self.features + 2, np.dtype(dtype)  # of an embedded row

    def _embed_block(self, x: Array, out: Array) -> None:
        # Offsets go first, in the input's own precision, so that large ones cost nothing.
        block = x - self.centre.astype(np.result_type(x.dtype, self.dtype))
        block *= math.sqrt(self.scale)
        out[:, :-2] = block if self.used is None else block.take(self.used, axis=1, mode="clip")
        out[:, -2], out[:, -1] = np.einsum("ij,ij->i", block, block) * -0.5, 1

    def embed(self, x: Array, rows: Array | None = None, out: Array | None = None, threads: int = 1) -> Array:
        count = len(x if rows is None else rows)
        embedded = np.empty((count, self.width), self.storage) if out is None else out

        def fill(span: slice) -> None:
            self._embed_block(x[span if rows is None else rows[span]], embedded[span])

        list(ordered_map(fill, spans(count, BLOCK_VALUES // x.shape[1]), threads))
        return embedded

    def columns(self, embedded: Array) -> Any:
        """Embedded rows, made ready to be the columns of `block`."""
        swapped = embedded.copy()
        swapped[:, -2:] = embedded[:, :-3:-1]
        return swapped.T

    def block(self, embedded: Array, columns: Any, out: Array, threads: int = 1) -> Array:
        """Kernel values. `threads` is for kernels that do not multiply with BLAS, which has its own."""
        np.matmul(embedded, columns, out=out)
        return exponential(out, 2 * (embedded[:, -2].min(initial=0) + columns[-1].min(initial=0)))


def exponential(logarithms: Array, lowest: float) -> Array:
    """In place. `lowest` is a bound on the logarithms; it is a loose one, so a fair way below FLOOR is safe."""
    if lowest < 2 * FLOOR:
        np.clip(logarithms, FLOOR, 0, out=logarithms)
    return np.asarray(np.exp2(logarithms, out=logarithms))
