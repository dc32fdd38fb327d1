"""One working set's quadratic programme, by a primal-dual active-set method.

    minimise  d'(K + damping I)d / 2 - residual'd   over  low <= d <= high,  sum(d) = 0

Each iteration guesses which variables sit on a bound and solves a linear system for the rest.
That needs a handful of iterations at BLAS speed, where SMO needs thousands.
"""

import numpy as np
from scipy.linalg import get_lapack_funcs

from idxkit.arrays import Array
from idxkit.parallel import spans

ITERATIONS = 14
STIFFNESS = 2.0
LARGEST_CHOLESKY = 500
CG_STEPS = 25
CG_REDUCTION = 1e-3


def submatrix(matrix: Array, rows: Array, out: Array) -> Array:
    for span in spans(len(rows), 64):  # strips stay in the CPU's cache between the two steps
        out[span] = matrix[rows[span]].take(rows, axis=1, mode="clip")
    return out


def _balanced(values: Array, low: Array, high: Array, total: float) -> float:
    """The shift for which clip(values - shift) sums to `total`."""
    knees = np.concatenate([values - high, values - low])
    order = np.argsort(knees)
    knees = knees[order]
    sloping = np.cumsum(np.where(order < len(values), 1, -1))[:-1]
    fallen = np.concatenate([[0], np.cumsum(sloping * np.diff(knees))])
    return float(np.interp(high.sum() - total, fallen, knees))


def _by_cholesky(system: Array, pull: Array, total: float) -> Array | None:
    (posv,) = get_lapack_funcs(["posv"], [system])
    sides = np.array([pull, np.ones(len(pull))], system.dtype)
    _, solved, failed = posv(system.T, sides.T, lower=True, overwrite_a=True, overwrite_b=True)
    towards, spread = solved.T.astype(np.float64)
    return None if failed else towards - spread * (towards.sum() - total) / spread.sum()


def _by_conjugate_gradients(system: Array, pull: Array, total: float, tolerance: float) -> Array:
    """Stops early on purpose: exact solves overshoot while the guess is poor, and then never settle."""
    change = np.full(len(pull), total / len(pull), system.dtype)
    rest = (pull - system @ change).astype(system.dtype)
    rest -= rest.mean()
    direction, size = rest.copy(), rest @ rest
    enough = max(size * CG_REDUCTION, len(pull) * (tolerance / 20) ** 2)
    for _ in range(CG_STEPS):
        if size <= enough:
            break
        image = system @ direction
        image -= image.sum() / len(image)
        if (curvature := direction @ image) <= 0:
            break
        change += size / curvature * direction
        rest -= size / curvature * image
        previous, size = size, rest @ rest
        direction = rest + size / previous * direction
    return np.asarray(change - np.full(len(change), (change.sum(dtype=np.float64) - total) / len(change)))


def _product(kernel: Array, values: Array) -> Array:
    rows = np.flatnonzero(values)
    few = len(rows) < len(values) // 5
    return np.asarray(values[rows].astype(kernel.dtype) @ kernel[rows] if few else values.astype(kernel.dtype) @ kernel)


def solve(
    kernel: Array, residual: Array, low: Array, high: Array, damping: float, tolerance: float, scratch: Array
) -> tuple[Array, bool]:
    """A feasible step, and whether it is within about `tolerance` of the optimum. `damping` is relative."""
    scale = max(1 - float(kernel[0].mean()), 1e-7)
    damping, stiffness = damping * scale, (STIFFNESS + damping) * scale
    step, pull, free = np.zeros(len(residual)), residual.copy(), np.zeros(len(residual), bool)
    error = np.inf
    change: Array | None
    for _ in range(ITERATIONS):
        trial = step + pull / stiffness
        if not free.any() or not (free := (low < trial) & (trial < high)).any():
            shift = _balanced(trial, low, high, 0)
            trial, pull = trial - shift, pull - shift * stiffness
            free = (low < trial) & (trial < high)
            free[np.abs(pull).argmin()] = True
        inner = np.flatnonzero(free)
        jump = np.where(free, 0, np.clip(trial, low, high) - step)
        step += jump
        pull -= _product(kernel, jump) + damping * jump
        system = submatrix(kernel, inner, scratch[: len(inner) ** 2].reshape(len(inner), -1))
        system.flat[:: len(inner) + 1] += damping
        if len(inner) > LARGEST_CHOLESKY:
            change = _by_conjugate_gradients(system, pull[inner], -step.sum(), tolerance)
        elif (change := _by_cholesky(system, pull[inner], -step.sum())) is None:
            return np.zeros(len(step)), False
        jump[:] = 0
        jump[inner] = change
        step += jump
        pull -= _product(kernel, jump) + damping * jump
        pull -= pull[inner].mean()
        error = float(np.abs(np.clip(step + pull / scale, low, high) - step).max()) * scale
        if error < tolerance / 3:
            break
    step[inner] -= _balanced(step[inner], low[inner], high[inner], step[inner].sum() - step.sum())
    step = np.clip(step, low, high)
    if abs(step.sum()) > 1e-9 * (1 + np.abs(step).sum()):
        step = np.clip(step - _balanced(step, low, high, 0), low, high)
    return step, error < max(tolerance, 0.05)
