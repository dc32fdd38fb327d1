"""One solver thread's memory, and the cache of kernel values that lives in it."""

import math
import threading
from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import spans
from idxkit.svm.kernel import Kernel

MIN_WORKING, MAX_WORKING = 64, 4500  # rows that Newton's method takes at once
MIN_ROWS, MAX_ROWS = 500, 30_000  # of a pair that is solved in one piece
SQUARE_PARTS, ROWS_PARTS = 5, 6  # each working kernel may take a fifth of the budget, and a pair's rows a sixth
EXTREMES = 2  # the rows that make the gap join even a full working set
BLOCK_COLUMNS = 512
STRIP_VALUES = 1 << 18
SPARSE = 32  # with at most one weight in this many moved, their columns are gathered first


class Workspace:
    """Serves pair after pair, because fresh pages are slow to get. Pages never touched cost nothing."""

    def __init__(self, kernel: Kernel, budget: int, threads: int, stop: threading.Event) -> None:
        self.kernel, self.threads, self.stop = kernel, threads, stop
        itemsize = np.dtype(kernel.dtype).itemsize
        self.max_working = max(MIN_WORKING, min(MAX_WORKING, math.isqrt(budget // itemsize // SQUARE_PARTS)))
        self.max_rows = max(MIN_ROWS, min(MAX_ROWS, budget // ROWS_PARTS // kernel.row_bytes))
        self.squares = [np.empty((self.max_working + EXTREMES) ** 2, kernel.dtype) for _ in range(2)]
        self.rows = np.empty((self.max_rows, kernel.width), kernel.storage)
        rest = budget - 2 * self.squares[0].nbytes - self.rows.nbytes - self.max_working * kernel.row_bytes
        self.cache = np.empty(max(rest // itemsize, 0), kernel.dtype)
        self.strip = np.empty(STRIP_VALUES * threads, kernel.dtype)
        self.kernel_values = 0  # computed so far

    def block(self, embedded: Array, columns: Any, out: Array) -> Array:
        if self.stop.is_set():
            raise CancelledError
        self.kernel_values += out.size
        return self.kernel.block(embedded, columns, out, self.threads)

    def product(self, embedded: Array, vectors: Array, weights: Array, keep: Array | None = None) -> Array:
        """K(embedded, vectors) @ weights, a strip at a time; the kernel values go into `keep` if given."""
        columns, weights = self.kernel.columns(vectors), weights.astype(self.kernel.dtype)
        total = np.empty(len(embedded), self.kernel.dtype)
        for span in spans(len(embedded), len(self.strip) // len(vectors)):
            rows = embedded[span]
            out = self.strip[: len(rows) * len(vectors)].reshape(len(rows), -1) if keep is None else keep[span]
            with np.errstate(invalid="ignore"):  # BLAS can raise this flag on unused memory past a row's end
                np.matmul(self.block(rows, columns, out), weights, out=total[span])
        return total


class KernelCache:
    """Kernel values between all of `embedded` and each row whose weight has moved, while there is room."""

    def __init__(self, embedded: Array, space: Workspace) -> None:
        self.embedded, self.space = embedded, space
        self.blocks: list[tuple[Array, Array]] = []  # rows, and a column of kernel values for each
        self.known = np.zeros(len(embedded), bool)
        self.used = 0

    def _known_product(self, change: Array) -> Array:
        total = np.zeros(len(self.embedded))
        for rows, values in self.blocks:
            weights = change[rows].astype(values.dtype)
            moved = np.flatnonzero(weights)
            if len(moved) > len(rows) // SPARSE:
                total += values @ weights
            elif len(moved):
                total += values[:, moved] @ weights[moved]
        return total

    def _reserve(self, rows: Array) -> Array | None:
        """Where to keep these rows' kernel values, if there is room."""
        end = self.used + len(self.embedded) * len(rows)
        if end > len(self.space.cache):
            return None
        values = self.space.cache[self.used : end].reshape(-1, len(rows))
        self.blocks.append((rows, values))
        self.known[rows] = True
        self.used = end
        return values

    def product(self, change: Array, likely_final: Array) -> Array:
        """K @ change. Rows whose weights are `likely_final` are grouped, and come last when room is short."""
        total = self._known_product(change)
        new = np.flatnonzero((change != 0) & ~self.known)
        if not len(new):
            return total
        new = new[np.argsort(likely_final[new], kind="stable")]
        for rows in np.array_split(new, math.ceil(len(new) / BLOCK_COLUMNS)):
            total += self.space.product(self.embedded, self.embedded[rows], change[rows], keep=self._reserve(rows))
        return total
