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
WORKING_SIDE = 80  # strokes are thickened or thinned at this size
HAIRLINE = 3  # pixels at that size
SOLID_STROKE = 0.6  # a framing whose strokes take this share of its box leaves their width alone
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

    def _sharp_enough_for(self, box: Array) -> tuple[Image.Image, float]:
        """The picture and its reduction, decoded again if too few pixels are left of this part."""
        side = (box[2:] - box[:2]).max()
        if self.reduction <= 1 or side / self.reduction >= LONGEST_VIEW / 2:
            return self.picture, self.reduction
        with open_picture(self.source, self.name) as again:
            return decode(again, self.name, int(self.box.max() * LONGEST_VIEW / side))

    def view(self, box: Array, longest: int) -> View:
        """A part of the picture, reduced or enlarged by a whole factor to a size that suits the search for ink."""
        picture, reduction = self._sharp_enough_for(box)
        limits = (picture.height, picture.width, picture.height, picture.width)
        top, left, bottom, right = np.clip(np.rint(box / reduction), 0, limits).astype(int).tolist()
        height, width, region = bottom - top, right - left, (left, top, right, bottom)
        side = max(height, width)
        if side > longest:
            shrink = math.ceil(side / longest)
            part, factor = picture.reduce(shrink, region), 1 / shrink
        else:
            factor = math.ceil(SHORTEST_VIEW / side)
            part = picture.resize((width * factor, height * factor), Image.Resampling.BICUBIC, region)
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

    @property
    def is_speck(self) -> bool:
        is_one_dot = len(self.glyphs) == 1 and self.size < 1.6 * self.pen + 2
        return is_one_dot or self.size / self.view.zoom < SMALLEST_GLYPH

    @property
    def surroundings(self) -> Array:
        """The box of all glyphs with a margin, in the original."""
        boxes = np.array([glyph.box for glyph in self.glyphs])
        margin = 0.8 * self.size + 6
        around = np.concatenate([boxes[:, :2].min(axis=0) - margin, boxes[:, 2:].max(axis=0) + margin])
        return self.view.original(around)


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

    found = look(view, max(view.picture.size) // 7 + 1)
    is_small = found.size < SMALL_GLYPH
    if is_small or found.grainy:
        # Look again: closer if the writing is small, and with a window just wider than the pen.
        was_reduced = view.zoom < 2 / 3
        if is_small and was_reduced:
            view = decoded.view(found.surroundings, 2 * ROW_VIEW if in_row else LONGEST_VIEW)
        found = look(view, int(2 * found.pen * view.zoom / found.view.zoom) + 3)
    if found.is_speck:
        raise decoded.blank()
    return found


def _growth(ink: Array, framing: Framing) -> float:
    """The pixels to add on each side of a stroke, which widens the whole glyph too. Negative thins it."""
    share = framing.stroke / framing.box
    if share >= SOLID_STROKE:
        return 0
    wanted = share * WORKING_SIDE
    growth = (wanted - float(stroke_width(ink))) / (2 - 2 * share)
    if growth < 0:  # thinning breaks the finer parts of a stroke, so it only takes off the excess
        return min(0, growth + wanted / 5)
    return growth


def _grown(ink: Array, growth: float) -> Array:
    """Crosses and squares in turn add up to nearly a disc. The last step may be a fraction of one."""
    spread = dilate if growth > 0 else erode
    pick = np.maximum if growth > 0 else np.minimum
    steps = math.ceil(abs(growth))
    ink = np.pad(ink, steps + 1)
    for step in range(steps):
        down = spread(ink, 1, 0)
        is_square = step % 3 == 1
        grown = spread(down, 0, 1) if is_square else pick(down, spread(ink, 0, 1))
        ink = ink + (grown - ink) * min(1, abs(growth) - step)
    return ink


def at_stroke_width(mask: Array, framing: Framing) -> Array:
    """Ink whose strokes will have the framing's width once it is fitted to the box."""
    ink = fit(crop(mask).astype(np.float32), WORKING_SIDE)
    if stroke_width(ink) < HAIRLINE:  # it has faded in shrinking
        ink = np.minimum(ink * 3, 1)
    return crop(_grown(ink, _growth(ink, framing)), level=0.3)


def find_object(decoded: Decoded) -> tuple[Array, Array]:
    """How far each pixel is from the colour of the border, cropped; and the box of that crop."""
    view = decoded.view(decoded.box, LONGEST_VIEW)
    pixels = np.asarray(view.picture.convert("L"), np.float32)
    background = quantile(border(pixels), 0.5)
    difference = np.abs(pixels - background)
    noise = quantile(border(difference), 0.5)
    difference[difference < max(4 * noise, 6)] = 0
    solid = dilate(erode(difference > 0, 1, 1), 1, 1)  # without specks
    if not solid.any():
        raise decoded.blank()
    box = np.concatenate(extents(solid))
    top, left, bottom, right = box
    return difference[top:bottom, left:right], view.original(box)


def border(pixels: Array) -> Array:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
