"""Sliding extremes and connected pieces in numpy. scipy.ndimage takes longer to import than `predict` to run."""

from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array


def _slide(values: Array, radius: int, pick: np.ufunc) -> Array:
    """Along the first axis, by doubling the window; the edge value continues outside."""
    if radius <= 0:
        return values
    window = np.concatenate([values[:1].repeat(radius, 0), values, values[-1:].repeat(radius, 0)])
    covered = 1
    while covered <= 2 * radius:
        step = min(covered, 2 * radius + 1 - covered)
        window = pick(window[:-step], window[step:])
        covered += step
    return window


def _both(values: Array, down: int, across: int, pick: np.ufunc) -> Array:
    values = _slide(values, down, pick)
    return np.ascontiguousarray(_slide(np.ascontiguousarray(values.T), across, pick).T) if across > 0 else values


def dilate(values: Array, down: int, across: int) -> Array:
    """The maximum within these distances."""
    return _both(values, down, across, np.maximum)


def erode(values: Array, down: int, across: int) -> Array:
    return _both(values, down, across, np.minimum)


def close(values: Array, down: int, across: int) -> Array:
    """Fills the dark features that are narrower than the window."""
    return erode(dilate(values, down, across), down, across)


class Pieces(NamedTuple):
    labels: Array  # each pixel's piece, or -1
    boxes: Array  # top, left, bottom, right; the last two are one past the end
    pixels: Array  # the flat places of the mask's pixels
    owners: Array  # and their pieces

    def total(self, values: Array) -> Array:
        return np.bincount(self.owners, values.take(self.pixels), len(self.boxes))

    def mask(self, chosen: Array | list[int]) -> Array:
        wanted, mask = np.zeros(len(self.boxes), bool), np.zeros(self.labels.shape, bool)
        wanted[chosen] = True
        mask.put(self.pixels, wanted[self.owners])
        return mask


def find_pieces(mask: Array) -> Pieces:
    """The 8-connected pieces of a mask, found by joining its horizontal runs."""
    height, pitch = mask.shape[0], mask.shape[1] + 2
    padded = np.zeros((height, pitch), bool)
    padded[:, 1:-1] = mask
    flat = padded.ravel()
    edges = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    starts, stops = edges[::2], edges[1::2]
    first, last = np.searchsorted(stops, starts - pitch), np.searchsorted(starts, stops - pitch, "right")
    counts = last - first  # of the runs above that each run touches
    lower = np.repeat(np.arange(len(starts)), counts)
    upper = np.arange(len(lower)) + np.repeat(last - np.cumsum(counts), counts)
    roots = np.arange(len(starts))
    while (apart := roots[lower] != roots[upper]).any():
        ends = roots[lower[apart]], roots[upper[apart]]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while ((further := roots[roots]) != roots).any():
            roots = further
    is_root = roots == np.arange(len(roots))
    numbers = (np.cumsum(is_root) - 1)[roots]
    rows = starts // pitch
    boxes = np.full((4, int(is_root.sum())), [[height], [pitch], [0], [0]])
    for side, pick, values in zip(
        boxes,
        (np.minimum, np.minimum, np.maximum, np.maximum),
        (rows, starts % pitch - 1, rows + 1, stops % pitch - 1),
        strict=True,
    ):
        pick.at(side, numbers, values)
    labels, pixels, owners = np.full(mask.shape, -1, np.int32), np.flatnonzero(mask), np.repeat(numbers, stops - starts)
    labels.put(pixels, owners)
    return Pieces(labels, boxes.T, pixels, owners)
