"""Finding what a picture shows: handwriting, or one solid object."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from idxkit.base.arrays import Array
from idxkit.errors import BlankPicture
from idxkit.images.framing import Framing, crop, extents, fit, stroke_width
from idxkit.images.glyphs import Glyph, find_glyphs
from idxkit.images.ink import as_dark_ink, ink_is_light, lift_ink, quantile, without_lines
from idxkit.images.morphology import dilate, erode
from idxkit.images.opening import PictureSource, decode, open_picture

SHORTEST_VIEW, LONGEST_VIEW, ROW_VIEW = 112, 256, 640  # the longer side at which pictures are examined
SMALL_GLYPH = 60  # in a view; a smaller one gets a closer look
SMALLEST_GLYPH = 6  # in the original picture
Steps = dict[str, Array | Image.Image]


class View(NamedTuple):
    picture: Image.Image
    zoom: float  # its pixels for each of the original's
    corner: Array  # top and left, in the original

    def original(self, box: Array) -> Array:
        return np.asarray(box / self.zoom + np.tile(self.corner, 2))


class Decoded(NamedTuple):
    """A picture that may have been decoded at reduced size. Boxes are top, left, bottom, right in the original."""

    picture: Image.Image
    reduction: float
    source: PictureSource
    name: str

    @property
    def box(self) -> Array:
        return np.array([0, 0, self.picture.height * self.reduction, self.picture.width * self.reduction])

    def view(self, box: Array, longest: int) -> View:
        picture, reduction = self.picture, self.reduction
        if reduction > 1 and (side := (box[2:] - box[:2]).max()) / reduction < LONGEST_VIEW / 2:
            with open_picture(self.source, self.name) as again:
                picture, reduction = decode(again, self.name, int(self.box.max() * LONGEST_VIEW / side))
        top, left, bottom, right = np.clip(np.rint(box / reduction), 0, picture.size[::-1] * 2).astype(int).tolist()
        side, region = max(bottom - top, right - left), (left, top, right, bottom)
        if side > longest:
            factor = 1 / math.ceil(side / longest)
            part = picture.reduce(round(1 / factor), region)
        else:
            factor = math.ceil(SHORTEST_VIEW / side)
            part = picture.resize(((right - left) * factor, (bottom - top) * factor), Image.Resampling.BICUBIC, region)
        return View(part, factor / reduction, np.array([top, left]) * reduction)

    def blank(self) -> BlankPicture:
        return BlankPicture(
            f"{self.name}: is blank; no stroke stands out from the background. Crop closer or use a darker pen. "
            "`idxkit predict --explain OUT.png` shows each step."
        )


class Writing(NamedTuple):
    view: View
    glyphs: list[Glyph]
    main: Glyph
    pen: float  # these two are in the view's pixels
    size: float
    grainy: bool


def find_writing(decoded: Decoded, in_row: bool, steps: Steps) -> Writing:
    view = decoded.view(decoded.box, ROW_VIEW if in_row else LONGEST_VIEW)
    light = ink_is_light(view.picture)

    def look(view: View, radius: int) -> Writing:
        grey = as_dark_ink(view.picture, light)
        ink = without_lines(lift_ink(grey, radius, shaded=not light))
        steps.update({"grey, ink dark": grey, "paper and lines removed": ink.strength})
        if not (glyphs := find_glyphs(ink, in_row)):
            raise decoded.blank()
        main = max(glyphs, key=lambda glyph: glyph.weight)
        size = float((main.box[2:] - main.box[:2]).max())
        return Writing(view, glyphs, main, float(stroke_width(main.mask)), size, ink.grain > 0)

    found = first = look(view, max(view.picture.size) // 7 + 1)
    if first.grainy or first.size < SMALL_GLYPH:
        # Look again: closer if the writing is small, and with a window just wider than the pen.
        if first.size < SMALL_GLYPH and view.zoom < 2 / 3:
            boxes, margin = np.array([glyph.box for glyph in first.glyphs]), 0.8 * first.size + 6
            around = np.concatenate([boxes[:, :2].min(axis=0) - margin, boxes[:, 2:].max(axis=0) + margin])
            view = decoded.view(view.original(around), 2 * ROW_VIEW if in_row else LONGEST_VIEW)
        found = look(view, int(2 * first.pen * view.zoom / first.view.zoom) + 3)
    is_speck = found.size < 1.6 * found.pen + 2 and len(found.glyphs) == 1
    if is_speck or found.size / view.zoom < SMALLEST_GLYPH:
        raise decoded.blank()
    return found


def at_stroke_width(mask: Array, framing: Framing) -> Array:
    """Ink whose strokes will have the framing's width once it is fitted to the box."""
    ink = crop(mask).astype(np.float32)
    side, share = 80, framing.stroke / framing.box
    ink = fit(ink, side)
    if stroke_width(ink) < 3:  # a hairline has faded in shrinking
        ink = np.minimum(ink * 3, 1)
    width = float(stroke_width(ink))
    growth = (share * side - width) / (2 - 2 * share) if share < 0.6 else 0
    if growth < 0:  # thinning breaks the finer parts of a stroke, so it only takes off the excess
        growth = min(0, growth + share * side / 5)
    steps, grow = math.ceil(abs(growth)), dilate if growth > 0 else erode
    ink = np.pad(ink, steps + 1)
    for step in range(steps):
        # Crosses and squares in turn add up to nearly a disc.
        down, across = grow(ink, 1, 0), grow(ink, 0, 1)
        grown = (
            grow(down, 0, 1) if step % 3 == 1 else np.maximum(down, across) if growth > 0 else np.minimum(down, across)
        )
        ink = ink + (grown - ink) * min(1, abs(growth) - step)
    return crop(ink, 0.3)


def find_object(decoded: Decoded) -> tuple[Array, Array]:
    """How far each pixel is from the colour of the border, cropped; and the box of that crop."""
    view = decoded.view(decoded.box, LONGEST_VIEW)
    pixels = np.asarray(view.picture.convert("L"), np.float32)
    difference = np.abs(pixels - quantile(border(pixels), 0.5))
    difference[difference < max(4 * quantile(border(difference), 0.5), 6)] = 0
    solid = dilate(erode(difference > 0, 1, 1), 1, 1)
    if not solid.any():
        raise decoded.blank()
    (top, left), (bottom, right) = corners = extents(solid)
    return difference[top:bottom, left:right], view.original(np.concatenate(corners))


def border(pixels: Array) -> Array:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
