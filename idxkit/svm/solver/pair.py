"""The dual problem of one pair of classes, by decomposition.

With weights w = y * alpha, it is: minimise w'Kw / 2 - y'w over low <= w <= high with sum(w) = 0.
Each round solves for the free support vectors and the rows near to violating together, then computes
kernel values only for the weights that moved. It stops by libsvm's own criterion.
"""

from collections.abc import Callable, Sequence

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import spans
from idxkit.svm.solver import newton
from idxkit.svm.solver.workspace import BLOCK_COLUMNS, KernelCache, Workspace

FIRST_ROWS = 500
GROWTH = 3  # each warm-up sample is this many times the one before
NEAR = 0.05  # rows this close to violating are candidates too
ROUGH = 0.3  # the tolerance of a warm-up
MAX_ROUNDS = 1000
MAX_SETBACKS = 30
MIN_DAMPING = 1e-5
FLOAT32_WEIGHTS = 2e6  # times the tolerance: the length of w beyond which float32 sums are too coarse

Embed = Callable[[Array, Array | None], Array]  # row numbers, and where to put their embedding


class NeedsFloat64(Exception):
    pass


class Stalled(Exception):
    """Newton's method is making little progress, as it does when the kernel has a very low rank."""


def violation(residual: Array, weights: Array, low: Array, high: Array) -> tuple[Array, float, float, list[int]]:
    """How far each row is from optimal; the gap that libsvm holds against its tolerance; the bias; the worst pair."""
    rising, falling = np.where(weights < high, residual, -np.inf), np.where(weights > low, residual, np.inf)
    extremes = [int(rising.argmax()), int(falling.argmin())]
    top, bottom = float(rising[extremes[0]]), float(falling[extremes[1]])
    free = (weights < high) & (weights > low)
    bias = float(residual[free].mean()) if free.any() else (top + bottom) / 2
    return np.maximum(rising - bias, bias - falling), top - bottom, bias, extremes


class Pair:
    """A pair whose embedded rows are in memory. `weights` and `residual` (y - Kw) change in place."""

    def __init__(self, embedded: Array, weights: Array, residual: Array, space: Workspace) -> None:
        self.embedded, self.weights, self.residual, self.space = embedded, weights, residual, space
        self.cache = KernelCache(embedded, space)
        self.working, self.kernel = np.empty(0, int), np.empty((0, 0), space.kernel.dtype)
        self.damping, self.setbacks, self.rng = MIN_DAMPING, 0, np.random.default_rng(0)

    def _choose(self, worst: Array, free: Array, gap: float) -> Array:
        chosen = free | (worst > -min(NEAR, 5 * gap))
        if np.count_nonzero(chosen) > self.space.max_working:
            # The worst rows alone are a biased sample, whose solution overshoots; so chance has a say.
            rows = np.flatnonzero(chosen)
            urgency = (worst[rows] > 0) + free[rows] * 1.5 + np.minimum(worst[rows] / gap * 4, 0.5)
            chosen[rows[np.argsort(-urgency - self.rng.random(len(rows)))[self.space.max_working :]]] = False
        return chosen

    def _update_kernel(self, chosen: Array) -> None:
        stays = np.flatnonzero(chosen[self.working])
        chosen[self.working] = False
        if not chosen.any() and len(stays) > 0.7 * len(self.working):
            return
        self.working = np.concatenate([self.working[stays], np.flatnonzero(chosen)])
        self.space.squares.reverse()
        old, size = len(stays), len(self.working)
        kernel = self.space.squares[0][: size * size].reshape(size, size)
        newton.submatrix(self.kernel, stays, kernel[:old, :old])
        rows = self.embedded[self.working]
        for span in spans(size - old, 384):  # one triangle, then its mirror image
            start, stop = old + span.start, old + span.stop
            self.space.block(rows[:stop], self.space.kernel.columns(rows[start:stop]), kernel[:stop, start:stop])
            for strip in spans(start, 128):
                kernel[start:stop, strip] = kernel[strip, start:stop].T
        self.kernel = kernel

    def _step(self, low: Array, high: Array, tolerance: float) -> Array:
        """New weights for the working set that lower the objective. More damping makes Newton's method safe."""
        rows = self.working
        weights, residual = self.weights[rows], self.residual[rows]
        down, up = low[rows] - weights, high[rows] - weights
        for _ in range(12):
            step, settled = newton.solve(self.kernel, residual, down, up, self.damping, tolerance)
            gain = float((residual - residual.mean()) @ step)
            cost = float(step @ (self.kernel @ step.astype(self.kernel.dtype))) / 2
            sound = settled and gain > cost
            self.damping = max(self.damping / 5, MIN_DAMPING) if sound else min(max(self.damping * 5, 1e-3), 1e5)
            self.setbacks += not sound
            if gain > cost:
                dust = 1e-12 * (up - down)
                return np.where(step <= down + dust, low[rows], np.where(step >= up - dust, high[rows], weights + step))
        return weights

    def solve(self, low: Array, high: Array, tolerance: float, rounds: int = MAX_ROUNDS) -> None:
        """Towards the optimum for these bounds, on as many of the first rows as they cover."""
        weights, residual = self.weights[: len(low)], self.residual[: len(low)]
        for _ in range(rounds):
            worst, gap, _, extremes = violation(residual, weights, low, high)
            if gap < tolerance:
                return
            if self.setbacks > MAX_SETBACKS:
                raise Stalled
            chosen = self._choose(worst, (weights > low) & (weights < high), gap)
            chosen[extremes] = True
            self._update_kernel(chosen)
            before, violators = weights.copy(), np.count_nonzero(worst > 0.1)
            weights[self.working] = self._step(low, high, max(tolerance, min(ROUGH, violators / 1000)))
            if self.kernel.dtype == np.float32 and np.linalg.norm(weights) > FLOAT32_WEIGHTS * tolerance:
                raise NeedsFloat64
            if rounds > 1:
                residual -= self.cache.product(weights - before, (weights == low) | (weights == high))
        if rounds > 1:
            raise Stalled

    def warm_up(self, low: Array, high: Array) -> None:
        """Start from rough solutions on ever more of the first rows, which must be in random order."""
        signs, sizes = self.residual.copy(), [len(low)]
        while sizes[0] > 1.5 * FIRST_ROWS:
            sizes.insert(0, sizes[0] // GROWTH)
        for size in sizes:
            self.cache = KernelCache(self.embedded[:size], self.space)
            bounded = (self.weights == low) | (self.weights == high)
            self.residual[:size] = signs[:size] - self.cache.product(self.weights[:size], bounded)
            if size < len(low):
                self.solve(low[:size], high[:size], ROUGH, rounds=1)


def _solve_in_pools(
    embed: Embed,
    rows: Array,
    weights: Array,
    residual: Array,
    low: Array,
    high: Array,
    tolerance: float,
    space: Workspace,
) -> None:
    """For a pair too large for the budget: solve the rows nearest to violating, then check all the others."""
    rng = np.random.default_rng(0)
    for _ in range(MAX_ROUNDS):
        worst, gap, _, extremes = violation(residual, weights, low, high)
        if gap < tolerance:
            return
        if started := weights.any():
            urgency = np.minimum(worst, 0) + (worst > -gap / 100) * rng.random(len(rows))
            urgency[extremes] = np.inf
            pool = np.argsort(-urgency)[: min(space.max_rows, 2 * np.count_nonzero(worst > -NEAR) + 2)]
        else:
            pool = np.arange(space.max_rows)
        pair = Pair(embed(rows[pool], space.rows[: len(pool)]), weights[pool], residual[pool], space)
        if not started:
            pair.warm_up(low[pool], high[pool])
        pair.solve(low[pool], high[pool], tolerance / 2)
        moved = np.flatnonzero(change := pair.weights - weights[pool])
        weights[pool], residual[pool] = pair.weights, pair.residual
        others = np.delete(np.arange(len(rows)), pool)
        for span in spans(len(others), space.max_working):
            embedded = embed(rows[others[span]], None)
            for part in spans(len(moved), BLOCK_COLUMNS):
                residual[others[span]] -= space.product(embedded, pair.embedded[moved[part]], change[moved[part]])
    raise Stalled


def solve_pair(
    embed: Embed, rows: Array, signs: Array, stages: Sequence[Array], tolerance: float, space: Workspace
) -> list[tuple[Array, float]]:
    """The weights and bias for each of `stages`, which give every row's C and start from one another."""
    weights, residual, whole = np.zeros(len(rows)), signs.astype(np.float64), None
    if len(rows) <= space.max_rows:
        whole = Pair(embed(rows, space.rows[: len(rows)]), weights, residual, space)
    results: list[tuple[Array, float]] = []
    for stage, costs in enumerate(stages, 1):
        low, high = np.minimum(signs * costs, 0), np.maximum(signs * costs, 0)
        goal = tolerance if stage == len(stages) else max(tolerance, ROUGH)
        if whole is None:
            _solve_in_pools(embed, rows, weights, residual, low, high, goal, space)
        else:
            if not results:
                whole.warm_up(low, high)
            whole.solve(low, high, goal)
        results.append((weights.copy(), violation(residual, weights, low, high)[2]))
    return results
