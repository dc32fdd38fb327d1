"""One working set's quadratic programme, by a primal-dual active-set method.

    minimise  d'(K + damping I)d / 2 - residual'd   over  low <= d <= high,  sum(d) = 0

Each iteration guesses which variables sit on a bound and solves for the rest with one Cholesky
factorisation. That needs a handful of iterations at BLAS speed, where SMO needs thousands.
"""

import numpy as np
from scipy.linalg import get_lapack_funcs

from idxkit.arrays import Array

ITERATIONS = 12


def _balanced(values: Array, low: Array, high: Array, total: float) -> tuple[Array, float]:
    """clip(values - shift) with the shift that makes its sum `total`, and that shift."""
    knees = np.concatenate([values - high, values - low])
    order = np.argsort(knees)
    knees = knees[order]
    sloping = np.cumsum(np.where(order < len(values), 1, -1))[:-1]
    fallen = np.concatenate([[0], np.cumsum(sloping * np.diff(knees))])
    shift = float(np.interp(high.sum() - total, fallen, knees))
    return np.clip(values - shift, low, high), shift


def solve(kernel: Array, residual: Array, low: Array, high: Array, damping: float, slack: float) -> tuple[Array, bool]:
    """A feasible step, and whether it is the optimum. It may stop when a `slack` share of guesses is wrong."""
    (posv,) = get_lapack_funcs(["posv"], [kernel])
    stiffness = max(1 - float(kernel[0].mean()), 1e-9) + damping
    trial, bias = _balanced(residual / stiffness, low, high, 0)
    trial = (residual - bias) / stiffness
    step, fallback = np.zeros(len(residual)), np.clip(trial, low, high)
    pull, free = residual - bias, (low < trial) & (trial < high)
    for _ in range(ITERATIONS):
        inner = np.flatnonzero(free)
        if not len(inner):
            return fallback, False
        jump = np.where(free, 0, np.clip(trial, low, high) - step)
        if len(moved := np.flatnonzero(jump)):
            step = np.where(free, step, np.clip(trial, low, high))
            pull -= jump[moved].astype(kernel.dtype) @ kernel[moved] + damping * jump
        rows = kernel[inner]
        system = rows.take(inner, axis=1, mode="clip")
        system.flat[:: len(inner) + 1] += damping
        sides = np.ones((2, len(inner)), kernel.dtype)
        sides[0] = pull[inner]
        _, solved, failed = posv(system.T, sides.T, lower=True, overwrite_a=True, overwrite_b=True)
        if failed:
            return fallback, False
        towards, spread = solved.T.astype(np.float64)
        shift = (towards.sum() + step.sum()) / spread.sum()
        change = towards - shift * spread
        step[inner] += change
        pull -= change.astype(kernel.dtype) @ rows + shift
        pull[inner] = 0
        trial = step + pull / stiffness
        guess = (low < trial) & (trial < high)
        wrong = np.count_nonzero((guess != free) | (~free & (np.clip(trial, low, high) != step)))
        if wrong <= slack * len(inner):
            break
        free = guess
    if wrong:
        step[inner] = _balanced(step[inner], low[inner], high[inner], step[inner].sum() - step.sum())[0]
    feasible = abs(step.sum()) <= 1e-9 * (1 + np.abs(step).sum())
    return (step, wrong <= max(slack, 0.05) * len(inner)) if feasible else (fallback, False)
