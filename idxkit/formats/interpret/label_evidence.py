"""What a column's own values say of it: that it holds labels, ids or one-hot flags, rather than a pixel."""

import math
from typing import Literal

import numpy as np

from idxkit.base.arrays import Array, is_whole
from idxkit.formats.interpret.sampling import Sample

Side = Literal["first", "last"]

SMALL_LABELS_BELOW = 100  # the family's largest set of characters has 62
DIGITS = 10
DISTINCT_IDS = 20  # so many rows without a repeat are not labels
MOSTLY = 0.5
OFTEN = 0.2
BEYOND_CHANCE = 2  # over the root of the rows; two columns of one kind lie further apart one time in twenty
CLEAR_RATIO, VERY_CLEAR_RATIO = 3, 10
CORNER_COLUMNS = (1, 2, -3, -2)  # pixels whichever end the label is at
MNIST_SIDE = 28
# How far right of the middle the ink lies, in pixels: 0 if pictures are centred by their box, 0.5 in MNIST and 0.75 in
# Fashion-MNIST. A shift by one column takes it out of this range.
OFF_CENTRE = (-0.15, 1)


def rows_are_one_hot(flags: Array) -> Array:
    """For each row, whether it is a single 1 among zeros."""
    return np.asarray(((flags == 1).sum(axis=1) == 1) & ((flags != 0).sum(axis=1) == 1))


def is_one_hot(flags: Array) -> bool:
    return flags.dtype.kind in "biuf" and bool(rows_are_one_hot(flags).all())


def distinct(column: Array) -> int:
    return len(set(column.tolist()))


def counts_rows(column: Array, rows: Array) -> bool:
    """Whether it goes up by one with each row, and is more than a few digits in a row, such as 4, 5, 6."""
    if len(rows) < 2 or distinct(column - rows.astype(float)) > 1:
        return False
    return bool(column[0] - rows[0] in (0, 1) or column[-1] >= DIGITS)


def _are_small(column: Array) -> bool:
    return bool(np.abs(column.astype(float)).max() < SMALL_LABELS_BELOW)


def _distance(one: Array, other: Array) -> float:
    """Kolmogorov and Smirnov's: the largest share of rows by which two columns' values are distributed apart."""
    one, other = np.sort(one), np.sort(other)
    places = np.concatenate([one, other])
    below = np.searchsorted(one, places, "right") - np.searchsorted(other, places, "right")
    return float(np.abs(below).max() / len(one))


def _corners(values: Array) -> Array:
    width = values.shape[1]
    return values[:, sorted({place % width for place in CORNER_COLUMNS} - {0, width - 1})]


def unlikeness(values: Array, column: int) -> float:
    """From 0 to 1: how unlike an outer column is even to the corner pixel that is most like it."""
    return min((_distance(values[:, column], corner) for corner in _corners(values).T), default=0)


def is_no_pixel(values: Array, column: int) -> bool:
    """Whether an outer column stands out from the corner pixels, whatever it may be."""
    mine = unlikeness(values, column)
    if len(values) < DISTINCT_IDS:
        return len(values) > 1 and mine >= MOSTLY and _is_far_from_background(values, column)
    return mine >= MOSTLY and mine >= CLEAR_RATIO * unlikeness(values, -1 - column)


def is_id(values: Array, rows: Array, column: int) -> bool:
    """Whether an outer column surely tells the rows apart."""
    cells = values[:, column]
    if len(cells) > DIGITS and counts_rows(cells, rows):
        return True
    are_distinct = len(cells) >= DISTINCT_IDS and distinct(cells) == len(cells)
    return are_distinct and is_whole(cells) and unlikeness(values, column) > MOSTLY


def might_be_id(cells: Array, rows: Array) -> bool:
    """In so few rows, ids cannot be told from a label of its own for each."""
    if counts_rows(cells, rows):
        return True
    if distinct(cells) < len(cells) or not is_whole(cells):
        return False
    rises = len(cells) > 2 and bool((cells[1:] > cells[:-1]).all()) and cells[-1] >= DIGITS
    return bool(rises) or not _are_small(cells)


def could_be_labels(cells: Array, rows: Array) -> bool:
    is_one_of_each_digit = cells.tolist() == list(range(DIGITS))
    return is_whole(cells) and (is_one_of_each_digit or not might_be_id(cells, rows))


def _is_far_from_background(values: Array, column: int) -> bool:
    """In a few rows, any pixel of a noisy background can be unlike its neighbours."""
    corners = _corners(values).astype(float)
    background = np.median(corners)
    noise = np.quantile(np.abs(corners - background), 1 - OFTEN)
    return bool(np.abs(values[:, column] - background).mean() > CLEAR_RATIO * noise)


def _stands_out(values: Array, column: int) -> bool:
    other = -1 - column
    mine, theirs = unlikeness(values, column), unlikeness(values, other)
    is_telling = mine * math.sqrt(len(values)) >= BEYOND_CHANCE or _is_far_from_background(values, column)
    if mine >= MOSTLY:
        # Ids come first, so a first column of small numbers is no pixel beside a last one of large numbers.
        is_the_small_one = column == 0 and _are_small(values[:, 0]) and not _are_small(values[:, -1])
        return (is_telling and mine >= CLEAR_RATIO * theirs) or is_the_small_one or not is_whole(values[:, other])
    if mine >= OFTEN:
        return is_telling and mine >= VERY_CLEAR_RATIO * theirs
    # Nearly all rows have the label that equals the background, so only a spotless background shows the rest.
    is_spotless = distinct(np.append(_corners(values), values[:, other])) == 1
    return mine > 0 and is_spotless and _are_small(values[:, column])


def _may_be_constant(values: Array, side: Side) -> bool:
    """A constant column is as often a bias or padding. idxkit's own files of one class are bytes, label first."""
    return len(values) == 1 or (side == "first" and values.dtype == np.uint8)


def label_side(sample: Sample) -> Side | None:
    """Which outer column holds labels rather than a corner pixel; None if the values do not show it."""
    values = sample.values
    if values.dtype.kind == "f":
        values = np.nan_to_num(values)
    sides: dict[Side, int] = {"first": 0, "last": -1}
    for side, column in sides.items():
        cells = values[:, column]
        varies = distinct(cells) > 1 or _may_be_constant(values, side)
        if varies and could_be_labels(cells, sample.rows) and _stands_out(values, column):
            return side
    return None


def is_plainly_labelled(sample: Sample) -> bool:
    """Whether any reader would take the first column for the labels, with no doubt."""
    labels = sample.values[:, 0]
    is_plain = (
        distinct(labels) > 1 and not might_be_id(labels, sample.rows) and not is_id(sample.values, sample.rows, 0)
    )
    return is_plain and label_side(sample) == "first"


def is_centred(pixels: Array) -> bool:
    """Whether flat square images have their ink in the middle, to within a column."""
    side = math.isqrt(pixels.shape[1])
    ink = pixels.reshape(-1, side).sum(axis=0, dtype=float)
    if not ink.min() >= 0 or not ink.sum():
        return False
    low, high = OFF_CENTRE
    return bool(low <= np.average(np.arange(side), weights=ink) - (side - 1) / 2 < high)


def are_centred_zeros(values: Array) -> bool:
    """Both ends are blank if every label is 0. Then only the first as the label leaves MNIST's ink in the middle."""
    if values.shape[1] != MNIST_SIDE**2 + 1 or values[:, 0].any() or values[:, -1].all():
        return False
    return not values.any() or is_centred(values[:, 1:])  # blank pictures are the same either way
