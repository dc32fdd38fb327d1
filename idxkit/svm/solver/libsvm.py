"""The problems that scikit-learn's libsvm solves better: small ones, and kernels of very low rank."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import spans
from idxkit.svm.kernel import Kernel
from idxkit.svm.machine import Solution

KERNEL_COLUMNS = 256  # are computed at a time
STOCK_CACHE_MB = 200  # scikit-learn's default


def _fit(
    x: Array, targets: Array, costs: Array, tolerance: float, gamma: float | None, cache_mb: float = STOCK_CACHE_MB
) -> Any:
    """With no `gamma`, `x` is the kernel matrix."""
    from sklearn import config_context
    from sklearn.svm import SVC

    if gamma is None:
        svc = SVC(kernel="precomputed", tol=tolerance, cache_size=cache_mb, random_state=0)
    else:
        svc = SVC(gamma=gamma, tol=tolerance, cache_size=cache_mb, random_state=0)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return svc.fit(x, targets, sample_weight=costs)


def _kernel_matrix(embedded: Array, kernel: Kernel) -> Array:
    count = len(embedded)
    values = np.empty((count, count))
    memory = np.empty(count * KERNEL_COLUMNS, kernel.dtype)
    for span in spans(count, KERNEL_COLUMNS):  # one triangle, then its mirror image
        out = memory[: span.stop * (span.stop - span.start)].reshape(span.stop, -1)
        values[: span.stop, span] = kernel.block(embedded[: span.stop], kernel.columns(embedded[span]), out)
        values[span, : span.start] = out[: span.start].T
    return values


def solve_all(
    embedded: Array, targets: Array, stages: Sequence[Array], kernel: Kernel, tolerance: float
) -> list[Solution]:
    """Every pair in one call, on a kernel matrix that BLAS has computed."""
    values = _kernel_matrix(embedded, kernel)
    solutions = []
    for costs in stages:
        rows = np.flatnonzero(costs)
        part = values if len(rows) == len(values) else values[np.ix_(rows, rows)]
        svc = _fit(part, targets[rows], costs[rows], tolerance, gamma=None)
        sign = -1 if len(svc.classes_) == 2 else 1  # scikit-learn turns a lone pair around
        solutions.append(Solution(rows[svc.support_], sign * svc.dual_coef_, sign * svc.intercept_))
    return solutions


def solve_small_pair(
    embedded: Array, signs: Array, stages: Sequence[Array], kernel: Kernel, tolerance: float
) -> list[tuple[Array, float]]:
    """One pair's weights and bias for each stage."""
    return [
        (np.bincount(support, weights[0], len(signs)), float(biases[0]))
        for support, weights, biases in solve_all(embedded, signs < 0, stages, kernel, tolerance)
    ]


def solve_pair(
    x: Array, signs: Array, stages: Sequence[Array], kernel: Kernel, tolerance: float, budget: int
) -> list[tuple[Array, float]]:
    """The same for a pair of any size, with libsvm's own kernel."""
    centred = x - x.mean(axis=0, dtype=np.float64)
    results = []
    for costs in stages:
        rows, weights = np.flatnonzero(costs), np.zeros(len(x))
        svc = _fit(centred[rows], signs[rows], costs[rows], tolerance, kernel.gamma, cache_mb=budget / 1e6)
        weights[rows[svc.support_]] = svc.dual_coef_[0]
        results.append((weights, float(svc.intercept_[0])))
    return results
