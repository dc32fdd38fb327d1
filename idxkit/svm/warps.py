"""Small changes of shape, under which an image keeps its class."""

from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array


class Warp(NamedTuple):
    down: float = 0  # pixels
    right: float = 0
    rotate: float = 0  # degrees
    wider: float = 1
    bulge: float = 0  # stretches the upper half at the cost of the lower


def _sources(warp: Warp, height: int, width: int) -> Array:
    """For each pixel, the row and the column that it is read from."""
    middle = np.array([[height - 1], [width - 1]]) / 2
    angle = np.radians(warp.rotate)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / [1, warp.wider]
    places = np.indices((height, width)).reshape(2, -1) - middle
    places[0] += warp.bulge * (places[0] ** 2 / middle[0] - middle[0] / 4)
    return np.asarray(np.clip(turn @ places + middle - [[warp.down], [warp.right]], 0, 2 * middle))


def warped(images: Array, warp: Warp) -> Array:
    """Every image through the same change, interpolated bilinearly, with its edge pixels continued outside."""
    count, height, width = images.shape[:3]
    sources = _sources(warp, height, width)
    corner = np.minimum(sources.astype(int), [[height - 2], [width - 2]])
    lower, further = (sources - corner).astype(np.float32)[..., None, None]
    pixels = images.reshape(count, height * width, -1).transpose(1, 0, 2).copy()

    def along_row(left: Array) -> Array:
        return np.asarray(pixels[left] * (1 - further) + pixels[left + 1] * further)

    top_left = corner[0] * width + corner[1]
    top, bottom = along_row(top_left), along_row(top_left + width)
    return np.asarray((top + (bottom - top) * lower).transpose(1, 0, 2).reshape(images.shape))
