"""The dual problem of one pair of classes, by decomposition.

With weights w = y * alpha, it is: minimise w'Kw / 2 - y'w over low <= w <= high with sum(w) = 0.
Each round solves for the free support vectors and the rows near to violating together, then computes
kernel values only for the weights that moved. It stops by libsvm's own criterion.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import spans
from idxkit.svm.solver import newton
from idxkit.svm.solver.workspace import BLOCK_COLUMNS, KernelCache, Workspace

# The values below that steer the search change how soon it ends, not the optimum at which it ends.
FIRST_ROWS = 750  # the most in the first warm-up sample
GROWTH = 3  # each warm-up sample is this many times the one before
ROUGH = 0.3  # the tolerance of a warm-up
MAX_ROUNDS = 1000
MAX_SETBACKS = 30
FLOAT32_WEIGHTS = 2e6  # times the tolerance: the length of w beyond which float32 sums are too coarse

NEAR = 0.05  # rows this close to violating are candidates too
NEAR_GAPS = 5  # towards the end, "near" shrinks to this many times the gap
FREE_URGENCY = 1.5  # of a free support vector, where violating counts 1 and chance up to 1
DEPTH_URGENCY, MAX_DEPTH_URGENCY = 4, 0.5  # for a violation as large as the gap, and the most that it may add
POOL_NEAR = 100  # rows within the gap over this of violating have an equal chance of a place in a pool
KEPT_SHARE = 0.7  # a working set that gains no row is rebuilt once no more than this share is wanted

FAR = 0.1  # a violation that is far from settled
FAR_ROWS = 1000  # a step's tolerance is the number of such rows over this

MIN_DAMPING, SETBACK_DAMPING, MAX_DAMPING = 1e-5, 1e-3, 1e5  # a setback raises it to at least the second
DAMPING_FACTOR = 5
STEP_ATTEMPTS = 12  # enough to take the damping from SETBACK_DAMPING to near MAX_DAMPING
DUST = 1e-12  # a weight within this share of its range from a bound is put on it

KERNEL_COLUMNS, MIRROR_ROWS = 384, 128  # of the working set's kernel are computed, and mirrored, at a time

Embed = Callable[[Array, Array | None], Array]  # row numbers, and where to put their embedding


class NeedsFloat64(Exception):
    """The weights have grown too large for a float32 kernel to reach the tolerance."""


class Stalled(Exception):
    """Newton's method is making little progress, as it does when the kernel has a very low rank."""


class Violation(NamedTuple):
    by_row: Array  # how far each row is from optimal; negative where it has room to spare
    gap: float  # what libsvm holds against its tolerance
    bias: float
    extremes: list[int]  # the two rows that make the gap


def violation(residual: Array, weights: Array, low: Array, high: Array) -> Violation:
    rising = np.where(weights < high, residual, -np.inf)
    falling = np.where(weights > low, residual, np.inf)
    highest, lowest = int(rising.argmax()), int(falling.argmin())
    top, bottom = float(rising[highest]), float(falling[lowest])
    free = (weights < high) & (weights > low)
    bias = float(residual[free].mean()) if free.any() else (top + bottom) / 2
    return Violation(np.maximum(rising - bias, bias - falling), top - bottom, bias, [highest, lowest])


class Pair:
    """A pair whose embedded rows are in memory. `weights` and `residual` (y - Kw) change in place."""

    def __init__(self, embedded: Array, weights: Array, residual: Array, space: Workspace) -> None:
        self.embedded, self.weights, self.residual, self.space = embedded, weights, residual, space
        self.cache = KernelCache(embedded, space)
        self.working, self.kernel = np.empty(0, int), np.empty((0, 0), space.kernel.dtype)
        self.damping, self.setbacks = MIN_DAMPING, 0
        self.rng = np.random.default_rng(0)

    def _choose(self, found: Violation, free: Array) -> Array:
        """A mask of the rows to solve for next."""
        chosen = free | (found.by_row > -min(NEAR, NEAR_GAPS * found.gap))
        if np.count_nonzero(chosen) > self.space.max_working:
            # The worst rows alone are a biased sample, whose solution overshoots; so chance has a say.
            rows = np.flatnonzero(chosen)
            depth = np.minimum(found.by_row[rows] / found.gap * DEPTH_URGENCY, MAX_DEPTH_URGENCY)
            urgency = np.where(found.by_row[rows] > 0, 1.0, 0) + np.where(free[rows], FREE_URGENCY, 0) + depth
            ranked = rows[np.argsort(-urgency - self.rng.random(len(rows)))]
            chosen[ranked[self.space.max_working :]] = False
        chosen[found.extremes] = True
        return chosen

    def _update_kernel(self, chosen: Array) -> None:
        stays = np.flatnonzero(chosen[self.working])
        chosen[self.working] = False
        joins = np.flatnonzero(chosen)
        if not len(joins) and len(stays) > KEPT_SHARE * len(self.working):
            return
        self.working = np.concatenate([self.working[stays], joins])
        self.space.squares.reverse()  # the new kernel is built beside the old one
        old, size = len(stays), len(self.working)
        kernel = self.space.squares[0][: size * size].reshape(size, size)
        newton.submatrix(self.kernel, stays, kernel[:old, :old])
        rows = self.embedded[self.working]
        for span in spans(size - old, KERNEL_COLUMNS):  # one triangle, then its mirror image
            start, stop = old + span.start, old + span.stop
            self.space.block(rows[:stop], self.space.kernel.columns(rows[start:stop]), kernel[:stop, start:stop])
            for strip in spans(start, MIRROR_ROWS):
                kernel[start:stop, strip] = kernel[strip, start:stop].T
        self.kernel = kernel

    def _lowers_objective(self, step: Array, residual: Array) -> bool:
        gain = float((residual - residual.mean()) @ step)
        cost = float(step @ (self.kernel @ step.astype(self.kernel.dtype))) / 2
        return gain > cost

    def _step(self, low: Array, high: Array, tolerance: float) -> Array:
        """New weights for the working set that lower the objective. More damping makes Newton's method safe."""
        rows = self.working
        weights, residual = self.weights[rows], self.residual[rows]
        down, up = low[rows] - weights, high[rows] - weights
        for _ in range(STEP_ATTEMPTS):
            step, settled = newton.solve(self.kernel, residual, down, up, self.damping, tolerance)
            helps = self._lowers_objective(step, residual)
            if settled and helps:
                self.damping = max(self.damping / DAMPING_FACTOR, MIN_DAMPING)
            else:
                self.damping = min(max(self.damping * DAMPING_FACTOR, SETBACK_DAMPING), MAX_DAMPING)
                self.setbacks += 1
            if helps:
                dust = DUST * (up - down)
                moved = np.where(step >= up - dust, high[rows], weights + step)
                return np.where(step <= down + dust, low[rows], moved)
        return weights

    def _improve(self, low: Array, high: Array, tolerance: float) -> bool:
        """One round, on as many of the first rows as the bounds cover; False if they needed none.

        It leaves `residual` for the caller to bring up to date.
        """
        weights = self.weights[: len(low)]
        found = violation(self.residual[: len(low)], weights, low, high)
        if found.gap < tolerance:
            return False
        if self.setbacks > MAX_SETBACKS:
            raise Stalled
        self._update_kernel(self._choose(found, free=(weights > low) & (weights < high)))
        roughness = min(ROUGH, np.count_nonzero(found.by_row > FAR) / FAR_ROWS)
        weights[self.working] = self._step(low, high, max(tolerance, roughness))
        if self.kernel.dtype == np.float32 and np.linalg.norm(weights) > FLOAT32_WEIGHTS * tolerance:
            raise NeedsFloat64
        return True

    def _bounded(self, low: Array, high: Array) -> Array:
        return np.asarray((self.weights == low) | (self.weights == high))

    def solve(self, low: Array, high: Array, tolerance: float) -> None:
        for _ in range(MAX_ROUNDS):
            before = self.weights.copy()
            if not self._improve(low, high, tolerance):
                return
            self.residual -= self.cache.product(self.weights - before, self._bounded(low, high))
        raise Stalled

    def warm_up(self, low: Array, high: Array) -> None:
        """Start from rough solutions on ever more of the first rows, which must be in random order."""
        signs, sizes = self.residual.copy(), [len(low)]
        while sizes[0] > FIRST_ROWS:
            sizes.insert(0, sizes[0] // GROWTH)
        for size in sizes:
            self.cache = KernelCache(self.embedded[:size], self.space)
            self.residual[:size] = signs[:size] - self.cache.product(self.weights[:size], self._bounded(low, high))
            if size < len(low):
                self._improve(low[:size], high[:size], ROUGH)


def _next_pool(found: Violation, most: int, rng: np.random.Generator) -> Array:
    """The rows nearest to violating: twice as many as are near, and the two that make the gap."""
    contenders = found.by_row > -found.gap / POOL_NEAR
    urgency = np.minimum(found.by_row, 0) + np.where(contenders, rng.random(len(contenders)), 0)
    urgency[found.extremes] = np.inf
    size = 2 * np.count_nonzero(found.by_row > -NEAR) + len(found.extremes)
    return np.argsort(-urgency)[: min(most, size)]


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
        found = violation(residual, weights, low, high)
        if found.gap < tolerance:
            return
        started = weights.any()
        pool = _next_pool(found, space.max_rows, rng) if started else np.arange(space.max_rows)
        pair = Pair(embed(rows[pool], space.rows[: len(pool)]), weights[pool], residual[pool], space)
        if not started:
            pair.warm_up(low[pool], high[pool])
        pair.solve(low[pool], high[pool], tolerance / 2)
        change = pair.weights - weights[pool]
        moved = np.flatnonzero(change)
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
    weights, residual = np.zeros(len(rows)), signs.astype(np.float64)
    whole = None
    if len(rows) <= space.max_rows:
        whole = Pair(embed(rows, space.rows[: len(rows)]), weights, residual, space)
    results: list[tuple[Array, float]] = []
    for stage, costs in enumerate(stages, 1):
        low, high = np.minimum(signs * costs, 0), np.maximum(signs * costs, 0)
        goal = tolerance if stage == len(stages) else max(tolerance, ROUGH)
        if whole is None:
            _solve_in_pools(embed, rows, weights, residual, low, high, goal, space)
        else:
            if stage == 1:
                whole.warm_up(low, high)
            whole.solve(low, high, goal)
        results.append((weights.copy(), violation(residual, weights, low, high).bias))
    return results
