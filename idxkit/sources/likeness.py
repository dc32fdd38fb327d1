"""Exact comparison of values, and the usual reasons why two copies of one dataset differ."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import spans
from idxkit.dataset import Dataset
from idxkit.dataset.plain import whole_shape
from idxkit.dataset.rows import IN_MEMORY

VALUES_AT_ONCE = 1 << 20
ROWS_HASHED_AT_ONCE = 1 << 16  # each becomes a Python object
SCALES = (255, 256)
# In pixels. Fractions written with four decimals are within 0.013; over 255 and over 256 differ by more from 6 up.
SCALED_SLACK = 0.02

Relation = Callable[[Array, Array], bool]


def _is_wide_integer(values: Array) -> bool:
    return values.dtype.name in ("int64", "uint64")


def differing(first: Array, second: Array) -> Array:
    """Where two arrays of any types hold other numbers. NaN equals NaN, and -0.0 equals 0."""
    if first.dtype.kind == "f" and second.dtype.kind != "f":
        first, second = second, first
    differs: Array = first != second
    if first.dtype.kind == "f" and differs.any():
        differs &= ~(np.isnan(first) & np.isnan(second))
    elif _is_wide_integer(first) and second.dtype.kind == "f":  # numpy has rounded the integers to compare them
        with np.errstate(invalid="ignore"):
            differs |= second.astype(first.dtype) != first
        differs |= second >= np.float64(np.iinfo(first.dtype).max + 1)
    return differs


def row_spans(data: Dataset, count: int) -> Iterator[slice]:
    return spans(count, VALUES_AT_ONCE // math.prod(data.image_shape))


def _holds(relation: Relation, first: Dataset, second: Dataset) -> bool:
    """A relation that does not hold usually fails on the first block."""
    with np.errstate(all="ignore"):
        return all(relation(first.rows[span], second.rows[span]) for span in row_spans(first, len(first)))


def _are_equal(first: Array, second: Array) -> bool:
    return not differing(first, second).any()


def _is_scaled(scale: int, pixels: Array, fractions: Array) -> bool:
    return bool((np.abs(fractions.astype(float) * scale - pixels) <= SCALED_SLACK).all())


def _is_rounded(precise: Array, rounded: Array) -> bool:
    return _are_equal(precise.astype(rounded.dtype), rounded)


def _is_transposed(first: Array, second: Array) -> bool:
    return _are_equal(first.swapaxes(1, 2), second)


def _is_inverted(white: int, first: Array, second: Array) -> bool:
    return bool(np.allclose(np.add(first, second, dtype=float), white))


def _flat(data: Dataset, span: slice) -> Array:
    """Some of the values, counted in C order."""
    width = math.prod(data.image_shape)
    first_row, skipped = divmod(span.start, width)
    rows = data.rows[slice(first_row, math.ceil(span.stop / width))]
    return rows.reshape(-1)[skipped : skipped + span.stop - span.start]


def _has_the_same_values(first: Dataset, second: Dataset) -> bool:
    size = math.prod(first.rows.shape)
    if size != math.prod(second.rows.shape):
        return False
    return all(_are_equal(_flat(first, span), _flat(second, span)) for span in spans(size, VALUES_AT_ONCE))


def _has_transposed_images(first: Dataset, second: Dataset) -> bool:
    shape = first.rows.shape
    if len(shape) < 3 or (shape[0], shape[2], shape[1], *shape[3:]) != tuple(second.rows.shape):
        return False
    return _holds(_is_transposed, first, second)


def _is_transposed_matrix(first: Dataset, second: Dataset) -> bool:
    """Only of small ones, since a row of one is spread over all of the other."""
    shape = whole_shape(first)
    is_small = math.prod(shape) * max(first.rows.dtype.itemsize, second.rows.dtype.itemsize) <= IN_MEMORY
    if len(shape) != 2 or shape[::-1] != whole_shape(second) or not is_small:
        return False
    return _are_equal(first[:].images.T, second[:].images)


def _other_units(first: Dataset, second: Dataset) -> str | None:
    for whole, part in ((first, second), (second, first)):
        if part.rows.dtype.kind != "f":
            continue
        if part.rows.dtype != whole.rows.dtype and _holds(_is_rounded, whole, part):
            return f"{part.name} is {whole.name} rounded to {part.rows.dtype.name}"
        for scale in SCALES:
            if _holds(partial(_is_scaled, scale), whole, part):
                return f"{part.name} is {whole.name} divided by {scale}"
    return None


def value_hint(first: Dataset, second: Dataset) -> str | None:
    """How the values of one are made from the other's, for two sources whose shapes or values differ."""
    if not len(first) or not len(second):
        return None
    if _has_transposed_images(first, second):
        return "each image of one is that of the other, transposed"
    if whole_shape(first) != whole_shape(second) and _has_the_same_values(first, second):
        return "they hold the same values in the same order, in another shape"
    if _is_transposed_matrix(first, second):
        return "one is the other, transposed"
    if whole_shape(first) != whole_shape(second):
        return None
    for white in (255, 1):
        if _holds(partial(_is_inverted, white), first, second):
            return f"one is the other inverted: {white} minus each value"
    return _other_units(first, second)


def row_hashes(data: Dataset, dtype: np.dtype[np.generic], classes: Array | None) -> tuple[int, int]:
    """Sums that do not depend on the order of the rows: of their values, and of their values with their `classes`."""
    row_bytes = math.prod(data.image_shape) * dtype.itemsize
    alone = labelled = 0
    for span in spans(len(data), min(VALUES_AT_ONCE // row_bytes, ROWS_HASHED_AT_ONCE)):
        rows = np.ascontiguousarray(data.rows[span], dtype).reshape(-1).view(f"V{row_bytes}").tolist()
        alone += sum(map(hash, rows))
        if classes is not None:
            labelled += sum(hash(row + b"%d" % label) for row, label in zip(rows, classes[span].tolist(), strict=True))
    return alone, labelled
