"""Keeping numbers in the narrowest type that holds them all, for formats whose own type says little."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from idxkit.base.arrays import MAX_EXACT_INTEGER, Array, smallest_integer
from idxkit.dataset.rows import JoinedRows, Rows, collect


def narrowest(values: Array) -> Array:
    """The same numbers as small integers if they are whole, else as float32 if that changes none."""
    if values.dtype.kind == "b" or not values.size:
        return values.astype(np.uint8)
    if values.dtype.kind in "iu":
        dtype = smallest_integer(values)
        return values.astype(dtype, copy=False) if dtype.itemsize < values.itemsize or dtype == np.uint8 else values
    if -MAX_EXACT_INTEGER <= float(values.min()) <= float(values.max()) <= MAX_EXACT_INTEGER:
        whole = values.astype(smallest_integer(values))
        if np.array_equal(whole, values):
            return whole
    if values.itemsize <= np.float32().itemsize:
        return values.astype(np.float32, copy=False)
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if ((single == values) | np.isnan(values)).all() else values


def collect_widening(blocks: Iterable[Array]) -> Rows:
    """Like `collect`, for blocks of different types. The result has one that holds them all."""
    widest = np.dtype(np.bool_)

    def widened(block: Array) -> Array:
        nonlocal widest
        widest = np.promote_types(widest, block.dtype)
        return block.astype(widest, copy=False)

    parts = [collect(run) for _, run in groupby(map(widened, blocks), lambda block: block.dtype)]
    return parts[0] if len(parts) == 1 else JoinedRows(parts)
