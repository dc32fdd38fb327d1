"""Fitting every pair of classes: on threads within a memory budget, or for small data in one libsvm call."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import cores
from idxkit.svm import byte_kernel
from idxkit.svm.defaults import CACHE_MB
from idxkit.svm.kernel import Kernel, fits_float32, moments
from idxkit.svm.machine import FLOAT32_WEIGHT, Machine, Solution, blas_threads, class_pairs
from idxkit.svm.solver import libsvm
from idxkit.svm.solver.pair import Embed, NeedsFloat64, Stalled, solve_pair
from idxkit.svm.solver.workspace import Workspace

BUDGET_SHARE = 0.8  # the rest, and 4 MB more, is for short-lived arrays and the result
SMALL_ROWS = 2000  # up to this many, libsvm on the whole kernel matrix beats Newton's method
FEW_FEATURES = 8  # up to this many, kernel values are cheap and their rank low, which suits libsvm
THREAD_BYTES = 150 << 20  # fewer threads are used rather than give one less than this

Report = Callable[[float], None]  # the share of the pairs that is done


class Fit(NamedTuple):
    machine: Machine
    support: Array  # the row of each support vector
    kernel_values: int  # how many were computed


def _is_small(rows: int, budget: int) -> bool:
    return rows <= SMALL_ROWS and 20 * rows**2 <= budget


def _assemble(targets: Array, pairs: list[tuple[Array, Array, float]]) -> Solution:
    """From each pair's support rows, their weights and its bias."""
    classes = int(targets.max()) + 1
    used = np.zeros(len(targets), bool)
    for rows, _, _ in pairs:
        used[rows] = True
    support = np.flatnonzero(used)
    support = support[np.argsort(targets[support], kind="stable")]
    places = np.empty(len(targets), int)
    places[support] = np.arange(len(support))
    weights = np.zeros((classes - 1, len(support)))
    for first, second, (rows, values, _) in zip(*class_pairs(classes), pairs, strict=True):
        weights[np.where(targets[rows] == first, second - 1, first), places[rows]] = values
    return Solution(support, weights, np.array([bias for _, _, bias in pairs]))


def _embedder(x: Array, kernel: Kernel, budget: int) -> tuple[Embed, int]:
    """Rows are embedded once if that takes a small part of the budget; also returns what is left of it."""
    size = len(x) * kernel.width * kernel.storage.itemsize
    if size > budget // 4:
        return lambda rows, out: kernel.embed(x, rows, out), budget
    embedded = kernel.embed(x, threads=cores())
    return lambda rows, out: embedded.take(rows, axis=0, out=out, mode="clip"), budget - size


def _by_pairs(
    x: Array,
    targets: Array,
    stages: Sequence[Array],
    kernel: Kernel,
    tolerance: float,
    budget: int,
    report: Report | None,
) -> tuple[list[Solution], int]:
    counts = np.bincount(targets)
    shuffled = np.random.default_rng(0).permutation(len(x))
    members = np.split(shuffled[np.argsort(targets[shuffled], kind="stable")], np.cumsum(counts)[:-1])
    places = np.empty(len(x))  # in this order, a pair's first rows are a fair sample that has both classes
    for rows in members:
        places[rows] = np.where((rank := np.arange(len(rows))) < 20, rank - 20, rank / len(rows))
    embed, budget = _embedder(x, kernel, budget)
    first, second = class_pairs(len(counts))
    workers = max(1, min(cores(), len(first), budget // THREAD_BYTES))
    threads, stop, local = max(1, cores() // workers), threading.Event(), threading.local()
    spaces: list[Workspace] = []

    def solve(pair: int) -> list[tuple[Array, Array, float]]:
        if not hasattr(local, "space"):
            local.space = Workspace(kernel, budget // workers, threads, stop)
            spaces.append(local.space)
        rows = np.concatenate([members[first[pair]], members[second[pair]]])
        rows = rows[np.argsort(places[rows], kind="stable")]
        signs = np.where(targets[rows] == first[pair], 1.0, -1.0)
        pair_stages, results = [costs[rows] for costs in stages], None
        if _is_small(len(rows), budget // workers):
            results = libsvm.solve_small_pair(embed(rows, None), signs, pair_stages, kernel, tolerance)
        elif x.shape[1] > FEW_FEATURES:
            with suppress(Stalled):
                results = solve_pair(embed, rows, signs, pair_stages, tolerance, local.space)
        results = results or libsvm.solve_pair(x[rows], signs, pair_stages, kernel, tolerance, budget // workers // 2)
        return [(rows[weights != 0], weights[weights != 0], bias) for weights, bias in results]

    # Classes with close means make the slowest pairs; starting with them keeps every thread busy to the end.
    means = np.array([x[rows[:100]].mean(axis=0, dtype=np.float64) for rows in members])
    products = means @ means.T
    order = np.argsort(products[first, first] + products[second, second] - 2 * products[first, second]).tolist()
    solved = {}
    # Beside the integer kernel's own threads, BLAS's would only spin.
    with blas_threads(1 if kernel.storage == np.uint8 else threads), ThreadPoolExecutor(workers) as pool:
        try:
            for pair, stage_results in zip(order, pool.map(solve, order), strict=True):
                solved[pair] = stage_results
                if report:
                    report(len(solved) / len(order))
        finally:
            stop.set()
    solutions = [_assemble(targets, [solved[pair][stage] for pair in sorted(solved)]) for stage in range(len(stages))]
    return solutions, sum(space.kernel_values for space in spaces)


def fit_machines(
    x: Array,
    targets: Array,
    stages: Sequence[Array],
    gamma: float | None,
    *,
    step: float = 1,
    tolerance: float = 1e-3,
    cache_mb: float = CACHE_MB,
    report: Report | None = None,
) -> list[Fit]:
    """A machine for the inputs `x * step` at each of `stages`, which give every row's C.

    A later stage may only raise a row's C, and only the last is solved to the full tolerance.
    `targets` are 0, 1, ... with none left out. A gamma of None is scikit-learn's "scale".
    """
    budget, classes = int(max(cache_mb * BUDGET_SHARE - 4, 1) * 1e6), int(targets.max()) + 1
    small = _is_small(len(x), budget)
    if not small and x.dtype != np.uint8 and x.size <= 0.6 * budget and (levels := byte_kernel.as_bytes(x)):
        x, step, budget = levels[0], step * levels[1], budget - x.size
    centre, varying, variance = moments(x)
    gamma = gamma * step**2 if gamma is not None else 1 / (x.shape[1] * variance) if variance > 0 else step**2
    narrow = fits_float32(x, gamma, centre)
    if stages[-1].max() >= FLOAT32_WEIGHT and np.bincount(targets).min() < SMALL_ROWS:
        narrow = False  # libsvm's pairs cannot report that their weights have outgrown float32
    kernel = Kernel(gamma, centre, np.float64, varying)
    solutions, computed = None, len(x) ** 2 // 2
    if small:
        kernel = Kernel(gamma, centre, np.float32, varying) if narrow else kernel
        solutions = libsvm.solve_all(kernel.embed(x), targets, stages, kernel, tolerance)
    elif narrow:
        in_bytes = x.dtype == np.uint8 and byte_kernel.suits(gamma, x.shape[1], x.size * len(x) // 4)
        quick = byte_kernel.ByteKernel(gamma, centre > 0) if in_bytes else Kernel(gamma, centre, np.float32, varying)
        with suppress(NeedsFloat64):
            solutions, computed = _by_pairs(x, targets, stages, quick, tolerance, budget, report)
    if solutions is None:
        solutions, computed = _by_pairs(x, targets, stages, kernel, tolerance, budget, report)
    return [
        Fit(
            Machine(x[support], np.bincount(targets[support], minlength=classes), weights, biases, gamma, step),
            support,
            computed,
        )
        for support, weights, biases in solutions
    ]
