"""Rows from a file that lists only what is not zero, and so gives neither their length nor where they start."""

import math
from functools import partial

import numpy as np

from idxkit.base.arrays import Array
from idxkit.dataset import square_shape
from idxkit.dataset.rows import MappedRows, Rows
from idxkit.errors import DataError
from idxkit.formats.interpret.label_evidence import is_centred
from idxkit.formats.interpret.sampling import sample_of_rows
from idxkit.formats.interpret.shapes import Shaped
from idxkit.formats.interpret.smoothness import Smoothness


def _pad(before: int, width: int, block: Array) -> Array:
    return np.pad(block, [(0, 0), (before, width - before - block.shape[1])])


def _shown_width(name: str, sample: Array) -> int:
    used: int = sample.shape[1]
    smoothness, square = Smoothness(sample), square_shape(used)
    if square and len(square) == 3 and smoothness.shows(square):
        return used
    smallest = math.isqrt(used - 1) + 1
    if sides := [side for side in range(smallest, 2 * smallest) if smoothness.shows_rows_of(side)]:
        return smoothness.smoothest(sides) ** 2
    if square:
        return used
    raise DataError(
        f"{name}: stores no length for its rows, and its values, up to number {used:,}, show none. "
        "Give the size of an image with `shape=(H, W)`."
    )


def completed(rows: Rows, name: str, stated: tuple[int, ...], may_lack_first_column: bool) -> Shaped:
    """At the length of the stated image, or of the square one that they show."""
    sample, used = sample_of_rows(rows), rows.shape[1]
    width = max(used, math.prod(stated)) if stated else _shown_width(name, sample)
    before, note = 0, ""
    if may_lack_first_column and used < width:
        is_shifted = math.isqrt(width) ** 2 == width and is_centred(_pad(1, width, sample))
        if is_shifted and not is_centred(_pad(0, width, sample)):
            before, note = 1, "counted its indices from 0, which centres the ink"
        else:
            note = "counted its indices from 1"
    return Shaped(rows if used == width else MappedRows(rows, partial(_pad, before, width)), note)
