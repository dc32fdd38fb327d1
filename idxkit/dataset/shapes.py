"""The shape of an image that is stored as a flat row."""

import math


def square_shape(pixels: int) -> tuple[int, ...] | None:
    """The square grey or colour image that has this many values, if there is one."""
    for channels in (1, 3):
        side = math.isqrt(pixels // channels)
        if side and side * side * channels == pixels:
            return (side, side) if channels == 1 else (side, side, 3)
    return None
