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
    if across <= 0:
        return values
    turned = _slide(np.ascontiguousarray(values.T), across, pick)
    return np.ascontiguousarray(turned.T)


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
        """The sum of a picture's values over each piece."""
        return np.bincount(self.owners, values.take(self.pixels), len(self.boxes))

    def mask(self, chosen: Array | list[int]) -> Array:
        wanted = np.zeros(len(self.boxes), bool)
        wanted[chosen] = True
        mask = np.zeros(self.labels.shape, bool)
        mask.put(self.pixels, wanted[self.owners])
        return mask


class _Runs(NamedTuple):
    """A mask's horizontal runs, as flat places in the mask with an empty column added on each side."""

    starts: Array
    stops: Array
    pitch: int  # the length of a row there


def _find_runs(mask: Array) -> _Runs:
    height, pitch = mask.shape[0], mask.shape[1] + 2
    padded = np.zeros((height, pitch), bool)
    padded[:, 1:-1] = mask
    flat = padded.ravel()
    edges = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    return _Runs(edges[::2], edges[1::2], pitch)


def _touching_pairs(runs: _Runs) -> tuple[Array, Array]:
    """Every run with each run that it touches in the row above."""
    starts, stops, pitch = runs
    first = np.searchsorted(stops, starts - pitch)
    past_last = np.searchsorted(starts, stops - pitch, "right")
    counts = past_last - first
    lower = np.repeat(np.arange(len(starts)), counts)
    upper = np.arange(len(lower)) + np.repeat(past_last - np.cumsum(counts), counts)
    return lower, upper


def _number_pieces(runs: _Runs) -> tuple[Array, int]:
    """Each run's piece, and how many there are: union-find, on all pairs at once."""
    lower, upper = _touching_pairs(runs)
    roots = np.arange(len(runs.starts))
    while (apart := roots[lower] != roots[upper]).any():
        ends = roots[lower[apart]], roots[upper[apart]]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while ((further := roots[roots]) != roots).any():
            roots = further
    is_root = roots == np.arange(len(roots))
    return (np.cumsum(is_root) - 1)[roots], int(is_root.sum())


def find_pieces(mask: Array) -> Pieces:
    """The 8-connected pieces of a mask, found by joining its horizontal runs."""
    runs = _find_runs(mask)
    numbers, count = _number_pieces(runs)

    starts, stops, pitch = runs
    rows = starts // pitch
    boxes = np.full((4, count), [[len(mask)], [pitch], [0], [0]])
    top, left, bottom, right = boxes
    np.minimum.at(top, numbers, rows)
    np.minimum.at(left, numbers, starts % pitch - 1)
    np.maximum.at(bottom, numbers, rows + 1)
    np.maximum.at(right, numbers, stops % pitch - 1)

    pixels = np.flatnonzero(mask)
    owners = np.repeat(numbers, stops - starts)
    labels = np.full(mask.shape, -1, np.int32)
    labels.put(pixels, owners)
    return Pieces(labels, boxes.T, pixels, owners)
