"""Stroke-direction features: how much edge runs each way, near each point of a coarse grid."""

from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import ordered_map, spans


def _blur_onto_grid(length: int, cells: int, blur: float) -> Array:
    spacing = length / cells
    distance = np.arange(length) + 0.5 - (np.arange(cells)[:, None] + 0.5) * spacing
    weights = np.exp(-0.5 * (distance / (blur * spacing)) ** 2)
    return np.where(weights > 1e-4, weights, 0).astype(np.float32)


def deskewed(images: Array, strength: float) -> Array:
    """H x W x N images with each line shifted sideways, which takes `strength` of the slant out."""
    height, width, count = images.shape
    down, across = np.arange(height, dtype=np.float32), np.arange(width, dtype=np.float32)
    mass, moment = images.sum(axis=1), across @ images
    offsets = down[:, None] - down @ mass / np.maximum(mass.sum(axis=0), 1e-9)
    slant = (offsets * moment).sum(axis=0) / np.maximum((offsets * offsets * mass).sum(axis=0), 1e-9)
    shifts = np.clip(strength * slant, -1, 1) * offsets
    whole = np.floor(shifts)
    padded = np.zeros((height, count, width + 2 * height + 2), np.float32)
    padded[:, :, height : height + width] = images.transpose(0, 2, 1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, width + 1, axis=2)
    lines = windows[np.arange(height)[:, None], np.arange(count), whole.astype(int) + height]
    lines = np.ascontiguousarray(lines.transpose(0, 2, 1))
    return np.asarray(lines[:, :-1] + (lines[:, 1:] - lines[:, :-1]) * (shifts - whole)[:, None])


class StrokeFeatures(NamedTuple):
    grid: int = 7  # cells along each side
    blur: float = 0.45  # in cells
    deskew: float = 0
    shade: float = 0  # the weight of plain brightness beside the eight directions

    def width(self, shape: tuple[int, ...]) -> int:
        channels = shape[2] if len(shape) > 2 else 1
        return min(self.grid, shape[0]) * min(self.grid, shape[1]) * (8 + channels * (self.shade > 0))

    def _block(self, images: Array) -> Array:
        # With the images along the last axis, every step is a long contiguous loop.
        count, height, width = images.shape[:3]
        channels = np.ascontiguousarray(images.reshape(count, height, width, -1).transpose(3, 1, 2, 0), np.float32)
        if self.deskew:
            channels = np.array([deskewed(channel, self.deskew) for channel in channels])
        padded = np.zeros((height + 2, width + 2, count), np.float32)
        padded[1:-1, 1:-1] = channels[0] if len(channels) == 1 else channels.mean(axis=0)
        across, down = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
        across, down = across[1:] + across[:-1], down[:, 1:] + down[:, :-1]
        across, down = across[1:] + across[:-1], down[:, 1:] + down[:, :-1]  # Sobel
        rows, columns = (_blur_onto_grid(side, min(self.grid, side), self.blur) for side in (height, width))

        def pooled(plane: Array) -> Array:
            return np.asarray(columns @ (rows @ plane.reshape(height, -1)).reshape(-1, width, count))

        # Each gradient is split between the axis and the diagonal that it lies between.
        zero = np.zeros_like(across)
        right, left, lower, upper = (np.maximum(part, zero) for part in (across, -across, down, -down))
        corners = [pooled(np.minimum(one, other)) for one in (right, left) for other in (lower, upper)]
        planes = [corner * np.float32(2**0.5) for corner in corners]
        for side, (first, second) in zip((right, left, lower, upper), ((0, 1), (2, 3), (0, 2), (1, 3)), strict=True):
            planes.append(pooled(side) - corners[first] - corners[second])
        if self.shade:
            planes += [pooled(channel) * np.float32(self.shade) for channel in channels]
        features = np.maximum(np.array(planes).reshape(-1, count), 0)
        # Square roots of shares have unit length; in 8 bits they go through the integer kernel.
        features *= 30**2 * len(features) / np.maximum(features.sum(axis=0), 1e-9)
        return np.minimum(np.sqrt(features) + 0.5, 255).astype(np.uint8).T

    def __call__(self, images: Array) -> Array:
        """uint8 features of N x H x W (x C) images on any scale."""
        features = np.empty((len(images), self.width(images.shape[1:])), np.uint8)

        def fill(span: slice) -> None:
            features[span] = self._block(images[span])

        list(ordered_map(fill, spans(len(images), 100_000 // images[0].size)))
        return features
