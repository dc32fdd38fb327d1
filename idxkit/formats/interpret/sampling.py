"""The rows that evidence is taken from. They are spread over the whole source, which may be sorted by class."""

import math
from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array
from idxkit.dataset.rows import Rows
from idxkit.formats.contents import Table

MOST_ROWS = 1024
MOST_VALUES = 1 << 20
MAPPED_BYTES = 8 << 20
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class Sample(NamedTuple):
    rows: Array  # their numbers, rising
    values: Array  # flat rows


def spread_rows(count: int, width: int, most: int = MOST_ROWS) -> Array:
    """Steps of the golden ratio fall in with no period, such as that of labels which cycle."""
    wanted = max(min(most, MOST_VALUES // max(width, 1)), 1)
    if count <= wanted:
        return np.arange(count)
    places = np.arange(wanted) * _GOLDEN_RATIO % 1
    return np.array(sorted(set((places * count).astype(int).tolist())))


def rows_at(rows: Rows, chosen: Array) -> Array:
    """Flat."""
    width = math.prod(rows.shape[1:])
    if not len(chosen):
        return np.empty((0, width), rows.dtype)
    if isinstance(rows, np.ndarray):
        return rows[chosen].reshape(len(chosen), width)
    # A map of the whole file would count as memory in use.
    parts = np.array_split(chosen, min(len(chosen), math.prod(rows.shape) * rows.dtype.itemsize // MAPPED_BYTES + 1))
    return np.concatenate([rows[part] for part in parts]).reshape(len(chosen), width)


def sample_of_rows(rows: Rows, most: int = MOST_ROWS) -> Array:
    return rows_at(rows, spread_rows(len(rows), math.prod(rows.shape[1:]), most))


def sample_of_table(table: Table) -> Sample:
    chosen = spread_rows(*table.shape)
    if table.matrix is not None:
        return Sample(chosen, sample_of_rows(table.matrix))
    parts, start = [np.empty((0, table.shape[1]), np.uint8)], 0
    for block in table.blocks():
        stop = start + len(block.codes)
        parts.append(block.numbers(chosen[(chosen >= start) & (chosen < stop)] - start))
        start = stop
    return Sample(chosen, np.concatenate(parts))


def whole_columns(table: Table, columns: list[int]) -> Array:
    return np.concatenate([block.numbers(columns=columns) for block in table.blocks()])
