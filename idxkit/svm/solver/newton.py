"""One working set's quadratic programme, by a primal-dual active-set method.

    minimise  d'(K + damping I)d / 2 - residual'd   over  low <= d <= high,  sum(d) = 0

Each iteration guesses which variables sit on a bound and solves a linear system for the rest.
That needs a handful of iterations at BLAS speed, where SMO needs thousands.
"""

import numpy as np
from scipy.linalg import get_lapack_funcs

from idxkit.base.arrays import Array
from idxkit.base.parallel import spans

ITERATIONS = 14
STIFFNESS = 2.0  # a lower value sends variables from one bound straight to the other, and they never settle
BRAKE = 2.0
LARGEST_CHOLESKY = 600  # free variables; conjugate gradients are faster beyond
CG_STEPS = 25
CG_REDUCTION = 5e-3  # of the largest residual; rougher solves upset the next guess
RANK_STRIDE, MAX_RANK = 40, 120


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


def _by_cholesky(kernel: Array, inner: Array, ridge: float, pull: Array, total: float) -> Array | None:
    system = submatrix(kernel, inner, np.empty((len(inner), len(inner)), kernel.dtype))
    system.flat[:: len(inner) + 1] += ridge
    (posv,) = get_lapack_funcs(["posv"], [system])
    sides = np.array([pull, np.ones(len(pull))], system.dtype)
    _, solved, failed = posv(system.T, sides.T, lower=True, overwrite_a=True, overwrite_b=True)
    towards, spread = solved.T.astype(np.float64)
    return None if failed else towards - spread * (towards.sum() - total) / spread.sum()


def _low_rank(kernel: Array) -> tuple[Array, Array]:
    """F and d such that the kernel is about F'F + diag(d), from an even sample of its rows (Nystrom's method)."""
    sample = slice(None, None, max(RANK_STRIDE, len(kernel) // MAX_RANK))
    values, vectors = np.linalg.eigh(kernel[sample, sample])
    factor = (vectors / np.sqrt(np.maximum(values, values[-1] * 1e-5))).T @ np.ascontiguousarray(kernel[sample])
    rest = kernel.diagonal() - np.einsum("ij,ij->j", factor, factor)
    return factor, np.maximum(rest, max(rest.mean() / 2, values[-1] * 1e-4))


def _by_conjugate_gradients(
    kernel: Array, likeness: tuple[Array, Array], free: Array, ridge: float, pull: Array, total: float, tolerance: float
) -> Array:
    """Works on the whole kernel with the other variables masked, which costs less than gathering the free ones."""
    factor, mask = likeness[0], free.astype(kernel.dtype)
    diagonal = mask / (likeness[1] + ridge)
    scaled = factor[:, free] * np.sqrt(diagonal[free])
    core = np.linalg.inv(scaled @ scaled.T + np.eye(len(factor), dtype=kernel.dtype))

    def eased(vector: Array) -> Array:
        return np.asarray(diagonal * (vector - core @ (factor @ (diagonal * vector)) @ factor))

    spread = eased(mask)
    spread /= spread.sum()
    change, direction, size = spread * total, np.zeros_like(mask), np.inf
    rest = (pull.astype(kernel.dtype) - kernel @ change - ridge * change) * mask
    for count in range(CG_STEPS):
        rest -= spread @ rest * mask  # which keeps every direction's sum at zero
        if not count:
            enough = max(tolerance / 4, float(np.abs(rest).max()) * CG_REDUCTION)
        if np.abs(rest).max() <= enough:
            break
        towards = eased(rest)
        previous, size = size, rest @ towards
        direction = towards + size / previous * direction
        image = (kernel @ direction + ridge * direction) * mask
        if (curvature := direction @ image) <= 0 or size <= 0:
            break
        change += size / curvature * direction
        rest -= size / curvature * image
    exact = change[free].astype(np.float64)
    return np.asarray(exact - (exact.sum() - total) / len(exact))


def _product(kernel: Array, values: Array) -> Array:
    rows = np.flatnonzero(values)
    few = len(rows) < len(values) // 5
    return np.asarray(values[rows].astype(kernel.dtype) @ kernel[rows] if few else values.astype(kernel.dtype) @ kernel)


def solve(
    kernel: Array, residual: Array, low: Array, high: Array, damping: float, tolerance: float
) -> tuple[Array, bool]:
    """A feasible step, and whether it is within about `tolerance` of the optimum. `damping` is relative."""
    scale = max(1 - float(kernel[0].mean()), 1e-7)
    damping, stiffness = damping * scale, (STIFFNESS + damping) * scale
    step, pull, free = np.zeros(len(residual)), residual.copy(), np.zeros(len(residual), bool)
    error, likeness = np.inf, None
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
        # A brake that fades with the pull keeps each step within about the size of the box.
        ridge = damping + min(BRAKE * float(pull[inner].std() / (high - low)[inner].mean()), scale)
        total = -float(step.sum())
        if len(inner) > max(LARGEST_CHOLESKY, 5 * len(kernel) ** (2 / 3)):
            likeness = likeness or _low_rank(kernel)
            change = _by_conjugate_gradients(kernel, likeness, free, ridge, pull, total, tolerance)
        elif (change := _by_cholesky(kernel, inner, ridge, pull[inner], total)) is None:
            return np.zeros(len(step)), False
        jump[:] = 0
        jump[inner] = change
        step += jump
        pull -= _product(kernel, jump) + damping * jump
        pull -= pull[inner].mean()
        excess = np.maximum(step - high, low - step)[inner] * np.maximum(scale, 1 / (high - low)[inner])
        error = max(pull.max(where=step < high, initial=0), -pull.min(where=step > low, initial=0), excess.max())
        if error < tolerance / 3:
            break
    step[inner] -= _balanced(step[inner], low[inner], high[inner], step[inner].sum() - step.sum())
    step = np.clip(step, low, high)
    if abs(step.sum()) > 1e-9 * (1 + np.abs(step).sum()):
        step = np.clip(step - _balanced(step, low, high, 0), low, high)
    return step, error < max(tolerance, 0.05)
