"""Telling ink from paper: which side is ink, uneven light, grain, and ruled lines."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from idxkit.base.arrays import Array
from idxkit.images.morphology import close, dilate, erode, find_pieces

FAINTEST = 7  # grey levels between ink and paper
GRAIN_MARGIN = 7  # ink stands this many standard deviations above the paper's grain


class Ink(NamedTuple):
    strength: Array  # float32 grey levels above the paper
    grain: float
    seams: Array  # where the paper itself turns as dark as this ink: the edge of a shadow, not of a stroke

    @property
    def floor(self) -> float:
        return max(FAINTEST, GRAIN_MARGIN * self.grain)


def quantile(values: Array, share: float) -> float:
    # np.quantile imports numpy.ma, which takes longer than everything here.
    place = min(int(share * values.size), values.size - 1)
    return float(np.partition(values, place, axis=None)[place])


def as_dark_ink(picture: Image.Image, light: bool) -> Array:
    """Grey, with the ink dark. The strongest channel is mixed in, so that a yellow pen counts too."""
    grey = np.asarray(picture.convert("L"))
    if picture.mode != "L":
        pick = np.maximum if light else np.minimum
        red, green, blue = map(np.asarray, picture.split())
        grey = (grey >> 1) + (pick(pick(red, green), blue) >> 1)
    return ~grey if light else grey


def ink_is_light(picture: Image.Image) -> bool:
    """Ink is what is thin and also departs from the median of its surroundings."""
    grey = picture.convert("L")
    coarse = grey.resize((14, 14), Image.Resampling.NEAREST).filter(ImageFilter.MedianFilter(9))
    usual, pixels = np.asarray(coarse.resize(grey.size, Image.Resampling.BILINEAR)), np.asarray(grey)
    inner = tuple(slice(side // 16, side - side // 16) for side in pixels.shape)  # frames do not vote

    def evidence(dark: Array, paper: Array) -> float:
        total = 0.0
        for share, weight in ((24, 1.0), (6, 0.02)):
            radius = max(dark.shape) // share + 1
            depth = (np.maximum(np.minimum(close(dark, radius, radius), paper), dark) - dark)[inner].astype(np.float32)
            total += weight * float((depth * depth * depth).sum())
        return total

    return evidence(~pixels, ~usual) > evidence(pixels, usual)


def lift_ink(grey: Array, radius: int, shaded: bool) -> Ink:
    """The paper is what remains when every dark feature narrower than twice `radius` is filled in."""
    paper = close(grey, radius, radius)
    strength = (paper - grey).astype(np.float32)
    seams = paper - erode(paper, 2, 2) > 0.6 * strength
    if shaded:  # a shadow dims ink and paper alike
        strength *= (quantile(paper[::4, ::4], 0.5) + 60) / (paper + np.float32(60))
    sample = strength[::2, ::2]
    low, middle = quantile(sample, 0.1), quantile(sample, 0.4)
    grain = middle - low  # for normal noise, these lie one standard deviation apart
    return Ink(np.maximum(strength - np.float32(middle), 0), grain, seams)


def _level_lines(strength: Array, faint: float) -> tuple[Array, int]:
    """Where nearly level lines run, as the strength that they reach there; and the width of their bands."""
    height, width = strength.shape
    wobble, reach = max(1, width // 160), max(3, width // 16)
    long = dilate(erode(dilate(strength > faint, wobble, 1), 0, reach), 0, reach)
    levels, widest = np.zeros_like(strength), 0
    if not long.any():
        return levels, widest
    pieces = find_pieces(long)
    spans = pieces.boxes[:, 3] - pieces.boxes[:, 1]
    slender = pieces.total(long) / spans < 2 * wobble + spans / 14
    lines = slender & (spans >= 0.97 * width)
    long_ones, at_edge = slender & (spans >= 0.7 * width), (pieces.boxes[:, 1] == 0) | (pieces.boxes[:, 3] == width)
    if (ruled := slender & (spans >= 0.35 * width)).sum() >= 5:  # more bars than any digit has
        lines |= ruled & (spans >= 0.6 * spans.max())
    elif lines.any() or (long_ones & at_edge).sum() > 1:  # lines may end at a margin, or fade
        lines |= long_ones
    for line in np.flatnonzero(lines):
        top, left, bottom, right = pieces.boxes[line]
        area = np.s_[max(top - 1, 0) : min(bottom + 1, height), left:right]
        own = pieces.labels[area] == line
        rows, thickness = np.arange(len(own))[:, None], own.sum(axis=0)
        # The line's path is read where nothing touches it, so that a stroke beside it is spared.
        alone = np.flatnonzero(thickness <= (usual := quantile(thickness, 0.5)) + 1)
        path = np.interp(np.arange(len(thickness)), alone, (own * rows).sum(axis=0)[alone] / thickness[alone])
        band = np.abs(rows - path) <= usual / 2 + 0.5
        ridge = quantile((strength[area] * band).max(axis=0), 0.4)
        levels[area], widest = np.maximum(levels[area], band * ridge), max(widest, int(usual) + 1)
    return levels, widest


def without_lines(ink: Ink) -> Ink:
    """Ruled and squared paper, frames and scanner edges: lines that cross the whole picture, or many alike."""
    strength = ink.strength
    peak = quantile(strength, 0.998)
    faint = max(2.5 * ink.grain, peak / 8, 3)
    (level, tall), (upright, wide) = _level_lines(strength, faint), _level_lines(strength.T, faint)
    if not (tall or wide):
        return ink
    # Keep what is clearly darker than the lines, and strokes that carry on across them.
    cleaned = np.where(strength > 1.45 * (level + upright.T), strength, 0)
    bridges = [close(dilate(cleaned, down // 3, across // 3), across, down) for down, across in ((0, tall), (wide, 0))]
    cleaned = np.minimum(np.maximum(*bridges), strength)
    removed = strength - cleaned
    # In a tight crop the digit's own bars cross the picture. Then the rest fills it too, and is no darker.
    rest = cleaned > max(peak / 2, ink.floor)
    fills = max(rest.any(axis=0).mean(), rest.any(axis=1).mean()) > 0.6
    alike = np.count_nonzero(removed > 0.75 * peak) > 0.3 * np.count_nonzero(removed > faint)
    across = [(removed > faint).any(axis=axis).mean() > 0.9 for axis in (0, 1)]
    reaches = rest[0].any() or rest[-1].any() or rest[:, 0].any() or rest[:, -1].any()
    narrow = max(strength.shape) > 2.5 * min(strength.shape) and not rest.any()  # a cropped "1"
    return ink if narrow or (alike and fills and (reaches or not all(across))) else ink._replace(strength=cleaned)
