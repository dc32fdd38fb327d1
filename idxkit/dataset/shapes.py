"""The shape of an image that is stored as a flat row."""

import math


def square_shape(pixels: int) -> tuple[int, ...] | None:
    """The square grey or colour image that has this many values, if there is one."""
    side = math.isqrt(pixels)
    if side and side * side == pixels:
        return side, side
    side = math.isqrt(pixels // 3)
    if side and side * side * 3 == pixels:
        return side, side, 3
    return None
