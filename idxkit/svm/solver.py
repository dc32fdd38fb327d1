"""Fitting every pair of classes: on threads within a memory budget, or for small data in one libsvm call."""

import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from idxkit.arrays import Array
from idxkit.parallel import cores, ordered_map, spans
from idxkit.svm.kernel import Kernel, kernel_block, moments, swapped
from idxkit.svm.machine import Machine, blas_threads, class_pairs
from idxkit.svm.pair import Workspace, solve_pair

CACHE_MB = 1000
SMALL_PAIR = 700  # rows; below this, Python's overhead for each pair outweighs what Newton's method saves
THREAD_BYTES = 200 << 20  # fewer threads are used rather than give one less than this


class Fit(NamedTuple):
    machine: Machine
    support: Array  # the row of each support vector
    kernel_values: int = 0  # how many were computed


def _with_libsvm(x: Array, targets: Array, stages: Sequence[Array], kernel: Kernel, gamma: float, tolerance: float) -> list[Fit]:
    from sklearn import config_context
    from sklearn.svm import SVC

    embedded = kernel.embed(x)
    left, values, fits = swapped(embedded.copy()), np.empty((len(x), len(x))), []
    for span in spans(len(x), 256):
        values[span] = kernel_block(left[span], embedded)
    for costs in stages:
        rows = np.flatnonzero(costs)
        part = values if len(rows) == len(x) else values[rows].take(rows, axis=1)
        with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings(action="ignore", category=UserWarning):
            svc = SVC(kernel="precomputed", tol=tolerance).fit(part, targets[rows], sample_weight=costs[rows])
        sign = -1 if len(svc.classes_) == 2 else 1  # scikit-learn turns a lone pair around
        support = rows[svc.support_]
        fits.append(Fit(Machine(x[support], svc.n_support_, sign * svc.dual_coef_, sign * svc.intercept_, gamma), support, values.size))
    return fits


Solution = tuple[Array, Array, float]  # rows, their weights, and the bias


def _assemble(x: Array, targets: Array, solutions: list[Solution], gamma: float, kernel_values: int) -> Fit:
    classes = int(targets.max()) + 1
    used = np.zeros(len(x), bool)
    for rows, _, _ in solutions:
        used[rows] = True
    support = np.flatnonzero(used)
    support = support[np.argsort(targets[support], kind="stable")]
    places = np.empty(len(x), int)
    places[support] = np.arange(len(support))
    weights = np.zeros((classes - 1, len(support)))
    for first, second, (rows, values, _) in zip(*class_pairs(classes), solutions, strict=True):
        weights[np.where(targets[rows] == first, second - 1, first), places[rows]] = values
    biases = np.array([bias for _, _, bias in solutions])
    return Fit(Machine(x[support], np.bincount(targets[support], minlength=classes), weights, biases, gamma), support, kernel_values)


def _embedder(x: Array, kernel: Kernel, budget: int) -> tuple[Callable[[Array, Array | None], Array], int]:
    """Rows are embedded once if that takes a small part of the budget; also returns what is left of it."""
    size = len(x) * kernel.width * np.dtype(kernel.dtype).itemsize
    if size > budget // 4:
        return lambda rows, out: kernel.embed(x, rows, out), budget
    embedded = np.empty((len(x), kernel.width), kernel.dtype)
    for _ in ordered_map(lambda span: kernel.embed(x[span], out=embedded[span]), spans(len(x), 4096)):
        pass
    return lambda rows, out: embedded.take(rows, axis=0, out=out, mode="clip"), budget - size


def fit_machines(
    x: Array,
    targets: Array,
    stages: Sequence[Array],
    gamma: float | None,
    tolerance: float = 1e-3,
    cache_mb: float = CACHE_MB,
    report: Callable[[float], None] | None = None,
) -> list[Fit]:
    """A machine for each of `stages`, which give every row's C; a later stage may only raise them.

    `targets` are 0, 1, ... with none left out. A gamma of None is scikit-learn's "scale".
    """
    centre, varying, variance = moments(x)
    if gamma is None:
        gamma = 1 / (x.shape[1] * variance) if variance > 0 else 1.0
    kernel, budget = Kernel.around(x, gamma, centre, varying), int(cache_mb * 0.85e6)
    counts = np.bincount(targets)
    if 2 * len(x) <= SMALL_PAIR * len(counts) and 20 * len(x) ** 2 <= budget:
        return _with_libsvm(x, targets, stages, kernel, gamma, tolerance)

    members = np.split(np.argsort(targets, kind="stable"), np.cumsum(counts)[:-1])
    embed, budget = _embedder(x, kernel, budget)
    first, second = class_pairs(len(counts))
    workers = max(1, min(cores(), len(first), budget // THREAD_BYTES))
    stop, local = threading.Event(), threading.local()
    spaces: list[Workspace] = []

    def solve(pair: int) -> list[Solution]:
        if not hasattr(local, "space"):
            local.space = Workspace(budget // workers, kernel.dtype, stop)
            spaces.append(local.space)
        rows = np.concatenate([members[first[pair]], members[second[pair]]])
        signs = np.where(targets[rows] == first[pair], 1.0, -1.0)
        results = solve_pair(embed, kernel.width, rows, signs, [costs[rows] for costs in stages], tolerance, local.space)
        if not all(converged for _, _, converged in results):
            warnings.warn("the SVC stopped short of its tolerance; lower C, or scale the features", RuntimeWarning, stacklevel=1)
        return [(rows[weights != 0], weights[weights != 0], bias) for weights, bias, _ in results]

    # Classes with close means make the slowest pairs; starting with them keeps every thread busy to the end.
    means = np.array([embed(rows[:100], None)[:, :-2].mean(axis=0) for rows in members])
    products = means @ means.T
    order = np.argsort(products[first, first] + products[second, second] - 2 * products[first, second]).tolist()
    solved: dict[int, list[Solution]] = {}
    with blas_threads(max(1, cores() // workers)), ThreadPoolExecutor(workers) as pool:
        try:
            for pair, solutions in zip(order, pool.map(solve, order), strict=True):
                solved[pair] = solutions
                if report:
                    report(len(solved) / len(order))
        finally:
            stop.set()
    computed = sum(space.kernel_values for space in spaces)
    del embed
    spaces.clear()
    return [_assemble(x, targets, [solved[pair][stage] for pair in sorted(solved)], gamma, computed) for stage in range(len(stages))]
