"""Evidence that flat rows are pictures: a pixel is like the one below it, a whole row's length further on."""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from idxkit.base.arrays import Array

MOST_ROWS = 64
CLEARLY_LESS = 0.8
SHORTEST_ROW = 8  # in a smaller picture every pixel is near every other
FEWEST_ROWS = 4
OUTER = 2  # columns at each end that are left out, since large ids there would drown the pixels


class Smoothness:
    def __init__(self, sample: Array) -> None:
        step = max(len(sample) // MOST_ROWS, 1)
        with np.errstate(over="ignore"):
            self._values = np.nan_to_num(sample[::step, OUTER:-OUTER].astype(np.float32), posinf=0, neginf=0)
        self._roughness = cache(self._measure)

    def _measure(self, distance: int) -> float:
        """The mean difference between values that lie this far apart."""
        if not len(self._values) or distance >= self._values.shape[1]:
            return math.inf
        with np.errstate(over="ignore", invalid="ignore"):
            return float(np.abs(self._values[:, distance:] - self._values[:, :-distance]).mean())

    def shows_rows_of(self, length: int) -> bool:
        """Whether values one row apart are more alike than those only half as far apart."""
        return length >= SHORTEST_ROW and self._roughness(length) < CLEARLY_LESS * self._roughness(length // 2)

    def shows_planes(self, width: int) -> bool:
        """Whether a colour picture this wide has all its red first, rather than the three values of each pixel."""
        return self._roughness(width) < CLEARLY_LESS * self._roughness(3 * width)

    def shows(self, shape: tuple[int, ...]) -> bool:
        """Whether the rows are pictures of this shape, with their colours in either order."""
        return self.shows_rows_of(shape[1]) or (len(shape) == 3 and self.shows_rows_of(shape[1] * shape[2]))

    def belies(self, shape: tuple[int, ...], length: int) -> bool:
        """Whether rows of this length fit the values clearly better than those of `shape`."""
        own = min(self._roughness(shape[1]), self._roughness(math.prod(shape[1:])))
        return self._roughness(length) < CLEARLY_LESS * own

    def smoothest(self, lengths: Iterable[int]) -> int:
        return min(lengths, key=self._roughness)

    def likeliest_shape(self, count: int) -> tuple[int, int] | None:
        """The grey picture of `count` values that the rows show, if they show one."""
        small = [length for length in range(FEWEST_ROWS, math.isqrt(count) + 1) if count % length == 0]
        lengths = list(filter(self.shows_rows_of, {*small, *(count // length for length in small)}))
        if not lengths:
            return None
        length = self.smoothest(lengths)
        return count // length, length
