"""The dual problem of one pair of classes, by decomposition.

With weights w = y * alpha, it is: minimise w'Kw / 2 - y'w over low <= w <= high with sum(w) = 0.
Each round solves for the free support vectors and the worst violators together, then computes
kernel rows only for the weights that moved. It stops by libsvm's own criterion.
"""

import math
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from idxkit.arrays import Array
from idxkit.parallel import spans
from idxkit.svm import newton
from idxkit.svm.kernel import kernel_block, swapped

FIRST_ROWS = 200
GROWTH = 0.6  # new candidates in a round, as a share of the support vectors so far
NEAR = 0.1  # rows this close to violating are candidates too
MAX_WORKING = 3500
MAX_ROUNDS = 5000
MIN_DAMPING = 1e-5


class Workspace:
    """One thread's memory. It serves pair after pair, because fresh pages are slow to get."""

    def __init__(self, budget: int, dtype: type[np.floating[Any]], stop: threading.Event) -> None:
        self.values, self.dtype, self.stop = budget // np.dtype(dtype).itemsize, dtype, stop
        # Up to four matrices of the working set's size are alive at once.
        self.max_working = max(16, min(MAX_WORKING, math.isqrt(self.values // 12)))
        self._memory = np.empty(max(self.values - 4 * self.max_working**2, 0), dtype)
        self.kernel_values = 0  # computed so far

    def divide(self, rows: int, width: int) -> tuple[Array, Array]:
        """Room for a pair's embedded rows, and the rest as a cache of their kernel rows."""
        if len(self._memory) < rows * (width + 32):
            self._memory = np.empty(rows * (width + 32), self.dtype)
        slots = min((len(self._memory) - rows * width) // rows, rows + 8)
        return self._memory[: rows * width].reshape(rows, width), self._memory[rows * width : rows * (width + slots)].reshape(slots, rows)

    def block(self, left: Array, right: Array, out: Array | None = None) -> Array:
        if self.stop.is_set():
            raise CancelledError
        self.kernel_values += len(left) * len(right)
        return kernel_block(left, right, out)


class _RowCache:
    def __init__(self, embedded: Array, memory: Array, space: Workspace) -> None:
        self.embedded, self.memory, self.space = embedded, memory, space
        self.slots = np.full(len(embedded), -1)
        self.used = 0

    def product(self, rows: Array, weights: Array, last: Array) -> Array:
        """The weighted sum of these kernel rows. Those marked `last` are the least likely to be needed again."""
        total = np.zeros(len(self.embedded))
        known = self.slots[rows] >= 0
        if known.any():
            slots = self.slots[rows[known]]
            spread = np.zeros(self.used, self.memory.dtype)
            spread[slots] = weights[known]
            for span in spans(self.used, 256):
                if len(active := np.flatnonzero(spread[span])) > 48:
                    total += spread[span] @ self.memory[span]
                elif len(active):
                    total += spread[span][active] @ self.memory[span][active]
        # New rows pass through the free end of the cache; those at a bound are not kept.
        new = np.flatnonzero(~known)
        new = new[np.argsort(last[new], kind="stable")]
        reserve = min(256, len(self.memory) // 4)
        while len(new):
            chunk, new = np.split(new, [min(len(self.memory) - self.used, 512)])
            out = self.memory[self.used : self.used + len(chunk)]
            total += weights[chunk].astype(out.dtype) @ self.space.block(swapped(self.embedded[rows[chunk]]), self.embedded, out)
            kept = min(len(chunk), len(self.memory) - reserve - self.used)
            self.slots[rows[chunk[:kept]]] = np.arange(self.used, self.used + kept)
            self.used += kept
        return total


def violation(residual: Array, weights: Array, low: Array, high: Array) -> tuple[Array, float, float]:
    """How far each row is from optimal, the gap that libsvm holds against its tolerance, and the bias."""
    rising, falling = np.where(weights < high, residual, -np.inf), np.where(weights > low, residual, np.inf)
    top, bottom = float(rising.max()), float(falling.min())
    free = (weights < high) & (weights > low)
    bias = float(residual[free].mean()) if free.any() else (top + bottom) / 2
    return np.maximum(rising - bias, bias - falling), top - bottom, bias


class Pair:
    """A pair whose embedded rows are in memory. `weights` and `residual` (y - Kw) change in place."""

    def __init__(self, embedded: Array, cache: Array, weights: Array, residual: Array, space: Workspace) -> None:
        self.embedded, self.weights, self.residual, self.space = embedded, weights, residual, space
        self.cache = _RowCache(embedded, cache, space)
        self.working, self.kernel = np.empty(0, int), np.empty((0, 0), embedded.dtype)
        self.damping = MIN_DAMPING

    def _choose(self, worst: Array, bias: float, low: Array, high: Array) -> Array:
        free = (self.weights > low) & (self.weights < high)
        limit = self.space.max_working
        room = max(FIRST_ROWS, int(GROWTH * np.count_nonzero(self.weights)))
        room = min(room, max(limit - np.count_nonzero(free), limit // 2))
        rising = np.where(free, self.residual > bias, self.weights < high)
        chosen = np.zeros(len(worst), bool)
        # Both directions must be present, since the weights' sum is fixed.
        for group, count in ((~free & (low < high), room), (free, limit - room)):
            for side in (rising, ~rising):
                rows = np.flatnonzero(group & side)
                share = count if np.count_nonzero(group) <= count else count // 2
                if len(rows) > share:
                    rows = rows[np.argpartition(-worst[rows], share)[:share]]
                chosen[rows if len(rows) < 8 else rows[worst[rows] >= min(-NEAR, worst[rows].max())]] = True
        return chosen

    def _update_kernel(self, chosen: Array) -> None:
        stays = np.flatnonzero(chosen[self.working])
        chosen[self.working] = False
        self.working = np.concatenate([self.working[stays], np.flatnonzero(chosen)])
        old, kernel = len(stays), np.empty((len(self.working), len(self.working)), self.kernel.dtype)
        kernel[:old, :old] = self.kernel[stays].take(stays, axis=1, mode="clip")
        rows = self.embedded[self.working]
        self.space.block(swapped(rows[old:].copy()), rows, kernel[old:])
        for span in spans(len(kernel) - old, 64):  # in strips, which transpose within the CPU's cache
            kernel[:old, old + span.start : old + span.stop] = kernel[old:][span, :old].T
        self.kernel = kernel

    def _step(self, low: Array, high: Array, slack: float) -> Array:
        """New weights for the working set that lower the objective. More damping makes Newton's method safe."""
        rows = self.working
        weights, residual = self.weights[rows], self.residual[rows]
        down, up = low[rows] - weights, high[rows] - weights
        scale = max(1 - float(self.kernel[0].mean()), 1e-6)
        for _ in range(12):
            step, settled = newton.solve(self.kernel, residual, down, up, self.damping * scale, slack)
            gain = float((residual - residual.mean()) @ step)
            cost = float(step @ (self.kernel @ step.astype(self.kernel.dtype))) / 2
            self.damping = max(self.damping / 5, MIN_DAMPING) if settled and gain >= cost else max(self.damping * 10, 1e-3)
            if gain >= cost and (settled or gain > 0):
                moved = weights + step
                dust = 1e-12 * (up - down)
                return np.where(step <= down + dust, low[rows], np.where(step >= up - dust, high[rows], moved))
        return weights

    def solve(self, low: Array, high: Array, tolerance: float) -> bool:
        """Whether the optimum for these bounds was reached."""
        for _ in range(MAX_ROUNDS):
            worst, gap, bias = violation(self.residual, self.weights, low, high)
            if gap < tolerance:
                return True
            if not self.weights.any():  # all rows tie: take a sample from all over the data
                worst += np.random.default_rng(0).random(len(worst))
            self._update_kernel(self._choose(worst, bias, low, high))
            weights = self._step(low, high, slack=0.1 if gap > 1 else 0.01 if gap > 0.2 else 0)
            moved = np.flatnonzero(weights != self.weights[self.working])
            rows = self.working[moved]
            bounded = (weights[moved] == low[rows]) | (weights[moved] == high[rows])
            self.residual -= self.cache.product(rows, weights[moved] - self.weights[rows], bounded)
            self.weights[rows] = weights[moved]
        return False


Embed = Callable[[Array, Array | None], Array]  # row numbers, and where to put them


def solve_pair(
    embed: Embed, width: int, rows: Array, signs: Array, stages: list[Array], tolerance: float, space: Workspace
) -> list[tuple[Array, float, bool]]:
    """The weights, bias and convergence for each of `stages`, which give every row's C and start from one another."""
    weights, residual, results = np.zeros(len(rows)), signs.astype(np.float64), []
    pool_size = max(space.values // (6 * width), 500)
    whole = None
    if len(rows) <= pool_size:
        memory, cache = space.divide(len(rows), width)
        whole = Pair(embed(rows, memory), cache, weights, residual, space)
    for costs in stages:
        low, high = np.minimum(signs * costs, 0), np.maximum(signs * costs, 0)
        if whole:
            converged = whole.solve(low, high, tolerance)
        else:
            converged = _solve_in_pools(embed, width, rows, weights, residual, low, high, tolerance, pool_size, space)
        results.append((weights.copy(), violation(residual, weights, low, high)[2], converged))
    return results


def _solve_in_pools(
    embed: Embed, width: int, rows: Array, weights: Array, residual: Array, low: Array, high: Array, tolerance: float, size: int, space: Workspace
) -> bool:
    """For a pair too large for the budget: solve the rows nearest to violating, then check all the others."""
    for _ in range(MAX_ROUNDS):
        worst, gap, _ = violation(residual, weights, low, high)
        if gap < tolerance:
            return True
        count = size
        if not weights.any():
            worst, count = worst + np.random.default_rng(0).random(len(rows)), size // 4
        inside = np.zeros(len(rows), bool)
        for side in (weights < high, weights > low):
            candidates = np.flatnonzero(side)
            inside[candidates[np.argsort(-worst[candidates], kind="stable")[: count // 2]]] = True
        pool, others = np.flatnonzero(inside), np.flatnonzero(~inside)
        memory, cache = space.divide(len(pool), width)
        pair = Pair(embed(rows[pool], memory), cache, weights[pool], residual[pool], space)
        pair.solve(low[pool], high[pool], tolerance / 2)
        change = pair.weights - weights[pool]
        weights[pool], residual[pool] = pair.weights, pair.residual
        del pair
        moved = np.flatnonzero(change)
        left, change = swapped(memory[moved]), change[moved].astype(memory.dtype)
        for span in spans(len(others), min(1024, cache.size // max(len(moved), 1))):
            right = embed(rows[others[span]], None)
            out = cache.reshape(-1)[: len(left) * len(right)].reshape(len(left), len(right))
            residual[others[span]] -= change @ space.block(left, right, out)
    return False
