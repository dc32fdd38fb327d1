"""Grouping pieces of ink into digits, and leaving out specks, frames and the page's edges.

A box is top, left, bottom, right.
"""

from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array
from idxkit.images.ink import Ink, quantile
from idxkit.images.morphology import Pieces, dilate, erode, find_pieces

MOST_PIECES = 200

# What counts as ink, as shares of the level of the main strokes.
INK_LEVEL = 0.28
DARK_LEVEL = 0.55  # some part of each piece reaches this
INK_BESIDE_DARKER = 0.42  # a share of the darkest ink nearby, which leaves out a stroke's blur

# What a piece's weight is multiplied by.
AT_AN_EDGE = 0.2
ON_THE_RIM = 0.003
RIM_SHARE = 0.8  # of its pixels, for a piece to be on the rim

# The widest gap within a glyph, as a share of its size.
STACKED_GAP = 0.3  # between pieces one above the other
FRAGMENT_GAP = 0.2  # between pieces of which one is less than FRAGMENT_HEIGHT high
NEIGHBOUR_GAP = 0.12  # between two tall pieces
ROW_GAP = 0.1  # up or down, between pieces side by side in a row of digits
FRAGMENT_HEIGHT = 0.55

# Glyphs in line with the heaviest, by shares of its height.
LEAST_OVERLAP = 0.15
LEAST_HEIGHT, MOST_HEIGHT = 0.45, 2.5


class Glyph(NamedTuple):
    mask: Array  # the size of the picture
    box: Array
    weight: float


class _Group(NamedTuple):
    members: list[int]  # pieces, the heaviest first
    box: Array


def _height(box: Array) -> int:
    return int(box[2] - box[0])


def _width(box: Array) -> int:
    return int(box[3] - box[1])


def _centrality(shape: tuple[int, ...]) -> Array:
    down, across = (1.05 - np.linspace(-1, 1, side, dtype=np.float32) ** 4 for side in shape)
    return np.outer(down, across)


def _is_frame(pieces: Pieces, piece: int, weights: Array) -> bool:
    """A rectangle drawn around other ink."""
    boxes, box = pieces.boxes, pieces.boxes[piece]
    inside = (boxes[:, :2] > box[:2]).all(axis=1) & (boxes[:, 2:] < box[2:]).all(axis=1)
    tall_enough = boxes[:, 2] - boxes[:, 0] > _height(box) / 6
    if not (inside & tall_enough).any():
        return False
    top, left, bottom, right = box
    own = pieces.labels[top:bottom, left:right] == piece
    down, across = (max(1, side // 8) for side in own.shape)
    is_hollow = own[down:-down, across:-across].sum() < own.sum() / 25
    holds_ink = weights[inside].sum() > weights[piece] / 30
    return bool(is_hollow and holds_ink)


def _along_the_rim(mask: Array) -> Array:
    """What runs in unbroken from an edge, for up to a fifth of the side."""
    rim = np.zeros_like(mask)
    for turns in range(4):
        turned = np.rot90(mask, turns)
        depth = len(turned) // 5
        np.rot90(rim, turns)[:depth] |= np.logical_and.accumulate(turned[:depth])
    return rim


def _inked(ink: Ink, level: float) -> Array:
    radius = 2 + max(ink.strength.shape) // 100
    darkest_nearby = dilate(ink.strength, radius, radius)
    stands_out = ink.strength > max(INK_LEVEL * level, 3 * ink.grain)
    return np.asarray(stands_out & (ink.strength > INK_BESIDE_DARKER * darkest_nearby))


def _are_shadow_edges(pieces: Pieces, mask: Array, seams: Array) -> Array:
    outline = mask & ~erode(mask, 2, 2)
    return np.asarray(pieces.total(outline & seams) > pieces.total(outline) / 4)


def _discount_surroundings(weights: Array, pieces: Pieces, mask: Array) -> None:
    """Lowers the weights of what lies around the writing."""
    at_an_edge = (pieces.boxes == [0, 0, *mask.shape]).any(axis=1)
    if at_an_edge.any():
        weights[at_an_edge] *= AT_AN_EDGE
        # A table or a scanner's lid lies wholly along the rim.
        weights[pieces.total(_along_the_rim(mask)) > RIM_SHARE * pieces.total(mask)] *= ON_THE_RIM
    for piece in np.argsort(-weights)[:3]:
        if _is_frame(pieces, piece, weights):
            weights[piece] = 0


def _strokes(ink: Ink) -> tuple[Pieces, Array] | None:
    """The pieces of ink, each with a weight that favours dark ones near the middle."""
    strength = ink.strength
    if strength.max() < ink.floor:
        return None
    favoured = strength * _centrality(strength.shape)
    main_strokes = strength[favoured >= float(favoured.max()) / 2]
    level = max(quantile(main_strokes, 0.5), ink.floor)
    mask = _inked(ink, level)
    pieces = find_pieces(mask)
    weights = pieces.total(favoured * strength)
    are_pale = pieces.total(strength >= max(DARK_LEVEL * level, ink.floor)) == 0
    weights[are_pale | _are_shadow_edges(pieces, mask, ink.seams)] = 0
    _discount_surroundings(weights, pieces, mask)
    return (pieces, weights) if weights.any() else None


def _belongs(box: Array, other: Array, size: float, in_row: bool) -> bool:
    """Whether `other` is a further piece of the glyph in `box`."""
    # A negative gap is an overlap.
    gap_down, gap_across = (np.maximum(box[:2], other[:2]) - np.minimum(box[2:], other[2:])).tolist()
    are_stacked = -gap_across > min(_width(box), _width(other)) / 2
    if are_stacked:
        return bool(gap_down < STACKED_GAP * max(size, _height(box) + _height(other)))
    if in_row and gap_down > ROW_GAP * size:
        return False
    if min(_height(box), _height(other)) < FRAGMENT_HEIGHT * size:
        widest_gap = FRAGMENT_GAP * size
    elif in_row:
        return False  # two tall pieces side by side are two digits
    else:
        widest_gap = NEIGHBOUR_GAP * size
    return bool(max(gap_down, gap_across) < widest_gap)


def _are_dots(pieces: Pieces) -> Array:
    """Pieces that fill more than half of the square on their longer side."""
    sides = (pieces.boxes[:, 2:] - pieces.boxes[:, :2]).max(axis=1)
    return np.asarray(sides**2 < 2 * np.bincount(pieces.owners))


def _grown(first: int, candidates: list[int], boxes: Array, least_size: int, in_row: bool) -> _Group:
    """The piece `first`, with every candidate that joins it, directly or through others."""
    members, box = [first], boxes[first]
    while True:
        size = max(least_size, _height(box))
        if not in_row:
            size = max(size, _width(box))
        joining = [piece for piece in candidates if _belongs(box, boxes[piece], size, in_row)]
        if not joining:
            return _Group(members, box)
        members += joining
        candidates = [piece for piece in candidates if piece not in joining]
        box = np.concatenate([boxes[members, :2].min(axis=0), boxes[members, 2:].max(axis=0)])


def _grouped(pieces: Pieces, weights: Array, in_row: bool) -> list[_Group]:
    lightest = weights.max() / 50
    waiting = [int(piece) for piece in np.argsort(-weights)[:MOST_PIECES] if weights[piece] > lightest]
    is_dot = _are_dots(pieces)
    groups: list[_Group] = []
    while waiting:
        first, *others = waiting
        # A dot beside the digit is a speck, unless the whole stroke is made of such dots.
        candidates = [piece for piece in others if not is_dot[piece] or weights[piece] > weights[first] / 6]
        least_size = _height(groups[0].box) if groups else 0
        group = _grown(first, candidates, pieces.boxes, least_size, in_row)
        groups.append(group)
        waiting = [piece for piece in others if piece not in group.members]
    return groups


def _is_in_line(box: Array, main: Array) -> bool:
    height = _height(main)
    overlap = min(main[2], box[2]) - max(main[0], box[0])
    return bool(overlap > LEAST_OVERLAP * height and LEAST_HEIGHT * height < _height(box) < MOST_HEIGHT * height)


def find_glyphs(ink: Ink, in_row: bool = False) -> list[Glyph]:
    """The heaviest glyph and those in line with it, left to right. `in_row` keeps close neighbours apart."""
    found = _strokes(ink)
    if found is None:
        return []
    pieces, weights = found

    def weight(group: _Group) -> float:
        return float(weights[group.members].sum())

    groups = _grouped(pieces, weights, in_row)
    main = max(groups, key=weight)
    glyphs = [
        Glyph(pieces.mask(group.members), group.box, weight(group))
        for group in groups
        if _is_in_line(group.box, main.box) and weight(group) > weight(main) / 10
    ]
    return sorted(glyphs, key=lambda glyph: int(glyph.box[1]))
