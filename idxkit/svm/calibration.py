"""Probabilities from a machine's scores: one softmax factor, fitted to held-out rows."""

import numpy as np

from idxkit.base.arrays import Array
from idxkit.selection import held_out
from idxkit.svm.model import softmax

MOST_ROWS = 2000
MOST_SHARE = 0.2
FEWEST_ROWS = 10
MIN_SHARPNESS, MAX_SHARPNESS = 1e-2, 1e3
BISECTIONS = 25  # narrow that range to under one part in a million


def calibration_rows(targets: Array) -> Array:
    """A mask of the rows to hold out: none, if they would be too few to tell anything."""
    held = held_out(targets, min(MOST_SHARE, MOST_ROWS / len(targets)))
    if held.sum() < FEWEST_ROWS:
        return np.zeros_like(held)
    return held


def fit_sharpness(scores: Array, targets: Array) -> float:
    """The factor whose softmax best explains the held-out rows. As in Platt's method, one is presumed wrong."""
    doubt = 1 / (len(targets) + 2)
    right = scores[np.arange(len(targets)), targets].mean()
    runner_up = np.sort(scores)[:, -2].mean()
    wanted = (1 - doubt) * right + doubt * runner_up
    low, high = MIN_SHARPNESS, MAX_SHARPNESS
    for _ in range(BISECTIONS):  # the expected score rises with the factor, and the likelihood peaks where they meet
        middle = (low * high) ** 0.5
        expected = (softmax(scores * middle) * scores).sum(axis=1).mean()
        if expected < wanted:
            low = middle
        else:
            high = middle
    return float(low)
