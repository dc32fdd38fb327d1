"""Grouping pieces of ink into digits, and leaving out specks, frames and the page's edges."""

from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array
from idxkit.images.ink import Ink, quantile
from idxkit.images.morphology import Pieces, dilate, erode, find_pieces

MOST_PIECES = 200


class Glyph(NamedTuple):
    mask: Array  # the size of the picture
    box: Array  # top, left, bottom, right
    weight: float


def _centrality(shape: tuple[int, ...]) -> Array:
    down, across = (1.05 - np.linspace(-1, 1, side, dtype=np.float32) ** 4 for side in shape)
    return np.outer(down, across)


def _is_frame(pieces: Pieces, piece: int, weights: Array) -> bool:
    """A rectangle drawn around other ink."""
    top, left, bottom, right = box = pieces.boxes[piece]
    inside = (pieces.boxes[:, :2] > box[:2]).all(axis=1) & (pieces.boxes[:, 2:] < box[2:]).all(axis=1)
    if not (inside & (pieces.boxes[:, 2] - pieces.boxes[:, 0] > (bottom - top) / 6)).any():
        return False
    own = pieces.labels[top:bottom, left:right] == piece
    down, across = (max(1, side // 8) for side in own.shape)
    hollow = own[down:-down, across:-across].sum() < own.sum() / 25
    return bool(hollow and weights[inside].sum() > weights[piece] / 30)


def _along_the_rim(mask: Array) -> Array:
    rim = np.zeros_like(mask)
    for turns in range(4):
        depth = np.rot90(mask, turns).shape[0] // 5
        np.rot90(rim, turns)[:depth] |= np.logical_and.accumulate(np.rot90(mask, turns)[:depth])
    return rim


def _strokes(ink: Ink) -> tuple[Pieces, Array] | None:
    """The pieces of ink, each with a weight that favours dark ones near the middle."""
    strength, central = ink.strength, _centrality(ink.strength.shape)
    favoured = strength * central
    peak = float(favoured.max())
    if strength.max() < ink.floor:
        return None
    level = max(quantile(strength[favoured >= peak / 2], 0.5), ink.floor)
    nearby = dilate(strength, 2 + max(strength.shape) // 100, 2 + max(strength.shape) // 100)
    pieces = find_pieces(mask := (strength > max(0.28 * level, 3 * ink.grain)) & (strength > 0.42 * nearby))
    outline = mask & ~erode(mask, 2, 2)
    is_stroke = pieces.total(outline & ink.seams) <= pieces.total(outline) / 4
    has_dark_part = pieces.total(strength >= max(0.55 * level, ink.floor)) > 0
    weights = pieces.total(favoured * strength) * has_dark_part * is_stroke
    height, width = strength.shape
    edges = (pieces.boxes == [0, 0, height, width]).sum(axis=1)
    weights *= np.where(edges > 0, 0.2, 1)
    if edges.any():  # a table or a scanner's lid lies wholly along the rim
        weights *= np.where(pieces.total(_along_the_rim(mask)) > 0.8 * pieces.total(mask), 0.003, 1)
    for piece in np.argsort(-weights)[:3]:
        if _is_frame(pieces, piece, weights):
            weights[piece] = 0
    return (pieces, weights) if weights.any() else None


def _belongs(box: Array, other: Array, size: float, in_row: bool) -> bool:
    """Whether `other` is a further piece of the glyph in `box`."""
    down, across = np.maximum(box[:2], other[:2]) - np.minimum(box[2:], other[2:])  # negative: overlap
    narrower = min(box[3] - box[1], other[3] - other[1])
    if across < -0.5 * narrower:
        return bool(down < 0.3 * max(size, max(box[2], other[2]) - min(box[0], other[0]) - down))
    shorter = min(box[2] - box[0], other[2] - other[0]) < 0.55 * size
    return bool(max(down, across) < (0.2 if shorter else -1 if in_row else 0.12) * size) and not (
        in_row and down > 0.1 * size
    )


def find_glyphs(ink: Ink, in_row: bool = False) -> list[Glyph]:
    """The heaviest glyph and those in line with it, left to right. `in_row` keeps close neighbours apart."""
    if (found := _strokes(ink)) is None:
        return []
    pieces, weights = found
    order = [int(piece) for piece in np.argsort(-weights)[:MOST_PIECES] if weights[piece] > weights.max() / 50]
    is_dot = (pieces.boxes[:, 2:] - pieces.boxes[:, :2]).max(axis=1) ** 2 < 2 * np.bincount(pieces.owners)
    groups: list[tuple[list[int], Array]] = []
    while order:
        members, box = [order[0]], pieces.boxes[order.pop(0)]
        while True:
            size = float(
                max(groups[0][1][2] - groups[0][1][0] if groups else 0, *(box[2:] - box[:2])[: 1 if in_row else 2])
            )
            # A dot beside the digit is a speck, unless the whole stroke is made of such dots.
            joining = [
                piece
                for piece in order
                if _belongs(box, pieces.boxes[piece], size, in_row)
                and (not is_dot[piece] or weights[piece] > weights[members[0]] / 6)
            ]
            if not joining:
                break
            members, order = members + joining, [piece for piece in order if piece not in joining]
            box = np.concatenate([pieces.boxes[members, :2].min(axis=0), pieces.boxes[members, 2:].max(axis=0)])
        groups.append((members, box))
    heaviest, (top, _, bottom, _) = max(groups, key=lambda group: weights[group[0]].sum())
    glyphs = [
        Glyph(pieces.mask(members), box, float(weights[members].sum()))
        for members, box in groups
        if min(bottom, box[2]) - max(top, box[0]) > 0.15 * (bottom - top)
        and 0.45 * (bottom - top) < box[2] - box[0] < 2.5 * (bottom - top)
        and weights[members].sum() > weights[heaviest].sum() / 10
    ]
    return sorted(glyphs, key=lambda glyph: int(glyph.box[1]))
