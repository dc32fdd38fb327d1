"""Telling ink from paper: which side is ink, uneven light, grain, and ruled lines."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from idxkit.base.arrays import Array
from idxkit.images.morphology import Pieces, close, dilate, erode, find_pieces

FAINTEST = 7  # grey levels between ink and paper
GRAIN_MARGIN = 7  # ink stands this many standard deviations above the paper's grain
SEAM_STEP = 0.6  # at a seam, the paper steps by more than this share of the ink's strength
SHADE_OFFSET = 60  # grey levels added to the paper's, so that a deep shadow is not brightened without bound

# The length of a line, as a share of the picture's side.
CROSSING_LINE = 0.97
LONG_LINE = 0.7
RULE = 0.35
FEWEST_RULES = 5  # more bars than any digit has
LIKE_THE_LONGEST = 0.6  # among that many, a line is at least this share of the longest piece
DARKER_THAN_LINES = 1.45  # ink on a line is kept if it has this many times the line's strength

# The signs of a tight crop, in which the digit's own bars cross the picture.
FILLED_SIDE = 0.6  # the share of a side along which the rest of the ink lies
CROSSED_SIDE = 0.9  # and along which the lines lie, in both directions, if they are a frame or a grid
DARK_LINE = 0.75  # of the peak strength
DARK_LINE_SHARE = 0.3  # of the lines' pixels
NARROW_CROP = 2.5  # the longer side over the shorter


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


def _evidence_of_ink(grey: Array, usual: Array) -> float:
    """How much is thin and darker than its usual surroundings. Deep features count most, and broad ones little."""
    inner = tuple(slice(side // 16, side - side // 16) for side in grey.shape)  # frames do not vote
    total = 0.0
    for parts_of_side, weight in ((24, 1.0), (6, 0.02)):
        radius = max(grey.shape) // parts_of_side + 1
        paper = np.minimum(close(grey, radius, radius), usual)
        depth = (np.maximum(paper, grey) - grey)[inner].astype(np.float32)
        total += weight * float((depth * depth * depth).sum())
    return total


def ink_is_light(picture: Image.Image) -> bool:
    """Ink is what is thin and also departs from the median of its surroundings."""
    grey = picture.convert("L")
    coarse = grey.resize((14, 14), Image.Resampling.NEAREST).filter(ImageFilter.MedianFilter(9))
    usual = np.asarray(coarse.resize(grey.size, Image.Resampling.BILINEAR))
    pixels = np.asarray(grey)
    return _evidence_of_ink(~pixels, ~usual) > _evidence_of_ink(pixels, usual)


def lift_ink(grey: Array, radius: int, shaded: bool) -> Ink:
    """The paper is what remains when every dark feature narrower than twice `radius` is filled in."""
    paper = close(grey, radius, radius)
    strength = (paper - grey).astype(np.float32)
    seams = paper - erode(paper, 2, 2) > SEAM_STEP * strength
    if shaded:  # a shadow dims ink and paper alike
        usual_paper = quantile(paper[::4, ::4], 0.5)
        strength *= (usual_paper + SHADE_OFFSET) / (paper + np.float32(SHADE_OFFSET))
    sample = strength[::2, ::2]
    low, middle = quantile(sample, 0.1), quantile(sample, 0.4)
    grain = middle - low  # for normal noise, these lie one standard deviation apart
    return Ink(np.maximum(strength - np.float32(middle), 0), grain, seams)


def _are_lines(pieces: Pieces, areas: Array, wobble: int) -> Array:
    """Which of these long, level pieces belong to the paper."""
    width = pieces.labels.shape[1]
    left, right = pieces.boxes[:, 1], pieces.boxes[:, 3]
    lengths = right - left
    slender = areas / lengths < 2 * wobble + lengths / 14
    crossing = slender & (lengths >= CROSSING_LINE * width)
    rules = slender & (lengths >= RULE * width)
    if rules.sum() >= FEWEST_RULES:
        return np.asarray(crossing | (rules & (lengths >= LIKE_THE_LONGEST * lengths.max())))
    long = slender & (lengths >= LONG_LINE * width)
    at_edge = (left == 0) | (right == width)
    if crossing.any() or (long & at_edge).sum() > 1:  # lines may end at a margin, or fade
        return np.asarray(long)
    return np.asarray(crossing)


def _band(line: Array) -> tuple[Array, float]:
    """The band in which a line runs, and its usual thickness.

    Its path is read where nothing touches it, so that a stroke beside it is spared.
    """
    rows = np.arange(len(line))[:, None]
    thickness = line.sum(axis=0)
    usual = quantile(thickness, 0.5)
    alone = np.flatnonzero(thickness <= usual + 1)
    middles = (line * rows).sum(axis=0)[alone] / thickness[alone]
    path = np.interp(np.arange(len(thickness)), alone, middles)
    return np.abs(rows - path) <= usual / 2 + 0.5, usual


def _level_lines(strength: Array, faint: float) -> tuple[Array, int]:
    """Where nearly level lines run, as the strength that they reach there; and the width of their bands."""
    height, width = strength.shape
    wobble, reach = max(1, width // 160), max(3, width // 16)
    widened = dilate(strength > faint, wobble, 1)
    long = dilate(erode(widened, 0, reach), 0, reach)
    levels, widest = np.zeros_like(strength), 0
    if not long.any():
        return levels, widest
    pieces = find_pieces(long)
    for line in np.flatnonzero(_are_lines(pieces, pieces.total(long), wobble)):
        top, left, bottom, right = pieces.boxes[line]
        area = np.s_[max(top - 1, 0) : min(bottom + 1, height), left:right]
        band, thickness = _band(pieces.labels[area] == line)
        ridge = quantile((strength[area] * band).max(axis=0), 0.4)
        levels[area] = np.maximum(levels[area], band * ridge)
        widest = max(widest, int(thickness) + 1)
    return levels, widest


def _is_cropped_one(rest: Array) -> bool:
    """A narrow picture that holds nothing but a line."""
    return max(rest.shape) > NARROW_CROP * min(rest.shape) and not rest.any()


def _covered_shares(mask: Array) -> tuple[float, float]:
    """The shares of the columns and of the rows that hold something."""
    return float(mask.any(axis=0).mean()), float(mask.any(axis=1).mean())


def _touches_an_edge(mask: Array) -> bool:
    return bool(mask[0].any() or mask[-1].any() or mask[:, 0].any() or mask[:, -1].any())


def _are_the_digits_bars(removed: Array, rest: Array, peak: float, faint: float) -> bool:
    """In a tight crop the digit's own bars cross the picture. Then the rest fills it too, and is no darker."""
    lines = removed > faint
    as_dark_as_the_rest = np.count_nonzero(removed > DARK_LINE * peak) > DARK_LINE_SHARE * np.count_nonzero(lines)
    rest_fills_the_picture = max(_covered_shares(rest)) > FILLED_SIDE
    lines_enclose_the_rest = min(_covered_shares(lines)) > CROSSED_SIDE and not _touches_an_edge(rest)
    return bool(as_dark_as_the_rest and rest_fills_the_picture and not lines_enclose_the_rest)


def without_lines(ink: Ink) -> Ink:
    """Ruled and squared paper, frames and scanner edges: lines that cross the whole picture, or many alike."""
    strength = ink.strength
    peak = quantile(strength, 0.998)
    faint = max(2.5 * ink.grain, peak / 8, 3)
    level, level_band = _level_lines(strength, faint)
    upright, upright_band = _level_lines(strength.T, faint)
    if not (level_band or upright_band):
        return ink
    # Keep what is clearly darker than the lines, and strokes that carry on across them.
    darker = np.where(strength > DARKER_THAN_LINES * (level + upright.T), strength, 0)
    across_level = close(dilate(darker, 0, level_band // 3), level_band, 0)
    across_upright = close(dilate(darker, upright_band // 3, 0), 0, upright_band)
    cleaned = np.minimum(np.maximum(across_level, across_upright), strength)
    rest = cleaned > max(peak / 2, ink.floor)
    if _is_cropped_one(rest) or _are_the_digits_bars(strength - cleaned, rest, peak, faint):
        return ink
    return ink._replace(strength=cleaned)
