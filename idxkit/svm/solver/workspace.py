"""One solver thread's memory, and the cache of kernel values that lives in it."""

import math
import threading
from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import spans
from idxkit.svm.kernel import Kernel

MAX_WORKING = 4500
BLOCK_COLUMNS = 512
STRIP_VALUES = 1 << 18


class Workspace:
    """Serves pair after pair, because fresh pages are slow to get. Pages never touched cost nothing."""

    def __init__(self, kernel: Kernel, budget: int, threads: int, stop: threading.Event) -> None:
        self.kernel, self.threads, self.stop = kernel, threads, stop
        itemsize, row_bytes = np.dtype(kernel.dtype).itemsize, kernel.width * kernel.storage.itemsize
        self.max_working = max(64, min(MAX_WORKING, math.isqrt(budget // itemsize // 5)))
        self.max_rows = max(500, min(budget // 6 // row_bytes, 30_000))  # of a pair that is solved in one piece
        self.squares = [np.empty((self.max_working + 2) ** 2, kernel.dtype) for _ in range(2)]
        self.rows = np.empty((self.max_rows, kernel.width), kernel.storage)
        rest = budget - 2 * self.squares[0].nbytes - self.rows.nbytes - self.max_working * row_bytes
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

    def product(self, change: Array, likely_final: Array) -> Array:
        """K @ change. Rows whose weights are `likely_final` are grouped, and come last when room is short."""
        total = np.zeros(len(self.embedded))
        for rows, values in self.blocks:
            if len(moved := np.flatnonzero(weights := change[rows].astype(values.dtype))):
                total += values @ weights if len(moved) > len(rows) // 32 else values[:, moved] @ weights[moved]
        new = np.flatnonzero((change != 0) & ~self.known)
        new = new[np.argsort(likely_final[new], kind="stable")]
        for rows in np.array_split(new, -(-len(new) // BLOCK_COLUMNS)) if len(new) else ():
            keep, size = None, len(self.embedded) * len(rows)
            if self.used + size <= len(self.space.cache):
                keep = self.space.cache[self.used : self.used + size].reshape(-1, len(rows))
                self.blocks.append((rows, keep))
                self.known[rows], self.used = True, self.used + size
            total += self.space.product(self.embedded, self.embedded[rows], change[rows], keep)
        return total
