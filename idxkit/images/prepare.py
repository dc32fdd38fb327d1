"""A user's picture, made to look like the images that a model was trained on."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from idxkit.arrays import Array
from idxkit.errors import BlankPicture, UsageError
from idxkit.images.framing import Framing, crop, extents, fit, mass_centre, place, stroke_width
from idxkit.images.glyphs import find_glyphs
from idxkit.images.ink import as_dark_ink, ink_is_light, lift_ink, quantile, without_lines
from idxkit.images.morphology import dilate, erode
from idxkit.images.opening import PictureSource, decode, open_picture, stored_pixels
from idxkit.streams import name_of, reading

WORKING_SIDES = (112, 256)  # pictures are examined with their longer side in this range
ROW_SIDE = 640
DECODED_SIDE = 400
SMALLEST_GLYPH = 6  # pixels of the original picture
Steps = dict[str, Array | Image.Image]


class Prepared(NamedTuple):
    images: list[Array]  # one, or one for each digit of a row
    boxes: list[tuple[int, int, int, int]]  # left, top, right, bottom in the upright picture
    glyphs: int = 1  # how many digits the picture seems to hold


def _blank(name: str) -> BlankPicture:
    return BlankPicture(
        f"{name}: is blank; no stroke stands out from the background. Crop closer or use a darker pen. "
        "--explain OUT.png shows each step."
    )


def _resized(picture: Image.Image, box: Array, longest: int) -> tuple[Image.Image, float]:
    """The part in `box` (top, left, bottom, right) at a size to work on, and its magnification."""
    top, left, bottom, right = map(int, box)
    side = max(bottom - top, right - left)
    if side > longest:
        factor = math.ceil(side / longest)
        return picture.reduce(factor, (left, top, right, bottom)), 1 / factor
    factor = math.ceil(WORKING_SIDES[0] / side)
    size = (right - left) * factor, (bottom - top) * factor
    return picture.resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom)), factor


def _at_stroke_width(mask: Array, framing: Framing) -> Array:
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


def _strokes(
    source: PictureSource, picture: Image.Image, reduction: float, name: str, steps: Steps, in_row: bool
) -> tuple[list[Array], list[Array], int]:
    """The masks of the digits, their boxes in the picture, and how many there seem to be."""
    whole = np.array([0, 0, picture.height, picture.width])
    view, zoom = _resized(picture, whole, ROW_SIDE if in_row else WORKING_SIDES[1])
    light = ink_is_light(view)
    grey = steps["grey, ink dark"] = as_dark_ink(view, light)
    radius, origin = max(grey.shape) // 7 + 1, np.zeros(4)
    for look in range(2):
        ink = without_lines(lift_ink(grey, radius, shaded=not light))
        steps["paper and lines removed"] = ink.strength
        if not (glyphs := find_glyphs(ink, in_row)):
            raise _blank(name)
        main = max(glyphs, key=lambda glyph: glyph.weight)
        pen, size = float(stroke_width(main.mask)), float((main.box[2:] - main.box[:2]).max())
        if look or (not ink.grain and size > 60):
            break
        # Look again: closer if the writing is small, and with a window just wider than the pen.
        boxes = np.array([glyph.box for glyph in glyphs]) / zoom
        margin = (0.8 * size + 6) / zoom
        region = np.clip(
            [*boxes[:, :2].min(axis=0) - margin, *boxes[:, 2:].max(axis=0) + margin], 0, whole[[2, 3, 2, 3]]
        )
        old_zoom = zoom
        if size < 60 and zoom < 1 / 1.5 * reduction:
            if reduction > 1 and size / zoom < 50:  # the JPEG has more detail than was decoded
                with open_picture(source, name) as again:
                    picture, finer = decode(again, name, int(max(picture.size) * 100 * zoom / size))
                region, old_zoom, reduction = region * reduction / finer, zoom * finer / reduction, finer
                region = np.minimum(region, [picture.height, picture.width] * 2)
            view, zoom = _resized(picture, region, ROW_SIDE * 2 if in_row else WORKING_SIDES[1])
            grey, origin = as_dark_ink(view, light), region.astype(int)[[0, 1, 0, 1]]
        radius = int(2 * pen * zoom / old_zoom) + 3
    if size / zoom * reduction < SMALLEST_GLYPH or (size < 1.6 * pen + 2 and len(glyphs) == 1):
        raise _blank(name)  # only a speck
    kept = glyphs if in_row else [main]
    steps["strokes kept"] = np.any([glyph.mask for glyph in kept], axis=0)
    return ([glyph.mask for glyph in kept], [(glyph.box / zoom + origin) * reduction for glyph in kept], len(glyphs))


def _already_framed(picture: Image.Image, framing: Framing) -> Array | None:
    """The pixels of a picture that is an image of the model's own kind, inverted or not."""
    if picture.size != framing.shape[::-1]:
        return None
    pixels = np.asarray(picture.convert("L"))
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    pixels = min(pixels, ~pixels, key=lambda side: np.count_nonzero(border if side is pixels else ~border))
    if np.count_nonzero(pixels) in (0, pixels.size):
        return None
    starts, stops = extents(pixels > 0)
    if abs((stops - starts).max() - framing.box) > (1 if framing.by_mass else framing.box / 8):
        return None
    if framing.by_mass and np.abs(mass_centre(pixels) - np.divide(framing.shape, 2)).max() > 0.51:
        return None
    return pixels if pixels.max() <= 1.1 * framing.peak else np.rint(pixels * (framing.peak / 255)).astype(np.uint8)


def _object(picture: Image.Image, name: str) -> tuple[Array, Array]:
    """How far each pixel is from the colour of the border, cropped; and the box of that crop."""
    view, zoom = _resized(picture, np.array([0, 0, picture.height, picture.width]), WORKING_SIDES[1])
    pixels = np.asarray(view.convert("L"), np.float32)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    difference = np.abs(pixels - quantile(border, 0.5))
    noise = max(4 * quantile(np.abs(border - quantile(border, 0.5)), 0.5), 6)
    difference[difference < noise] = 0
    solid = dilate(erode(difference > 0, 1, 1), 1, 1)
    if not solid.any():
        raise _blank(name)
    (top, left), (bottom, right) = extents(solid)
    return difference[top:bottom, left:right], np.array([top, left, bottom, right]) / zoom


def _whole(picture: Image.Image, shape: tuple[int, ...], name: str) -> Array:
    mode = {(): "L", (2,): "LA", (3,): "RGB", (4,): "RGBA"}.get(shape[2:]) if len(shape) > 1 else None
    if mode is None:
        raise UsageError(f"{name}: this model takes arrays of shape {shape}, not pictures. Give it a dataset.")
    return stored_pixels(picture.convert(mode), name, size=shape)


def prepare(
    source: PictureSource,
    framing: Framing,
    name: str,
    plain: bool = False,
    in_row: bool = False,
    steps: Steps | None = None,
) -> Prepared:
    """`plain` is only grey, invert and resize. `in_row` reads a row of separate digits. `steps` is filled in."""
    steps = {} if steps is None else steps
    if hasattr(source, "read"):
        source = source.read()
    if in_row and (plain or framing.kind != "strokes"):
        raise UsageError("--multi needs a model of handwriting and --prep auto. Leave one of them out.")
    opened = open_picture(source, name)
    try:
        if plain and len(framing.shape) == 2:
            with reading(name, "picture"):
                grey = ImageOps.invert(opened.convert("L")).resize((framing.shape[1], framing.shape[0]))
            steps["original"] = opened
            return Prepared([np.array(grey)], [(0, 0, *opened.size)])
        side = None if opened is source or framing.kind == "whole" else 2 * ROW_SIDE if in_row else DECODED_SIDE
        picture, reduction = decode(opened, name, side)
        steps["original"] = picture
        boxes, count = [np.array([0, 0, picture.height, picture.width]) * reduction], 1
        if framing.kind == "whole":
            images = [_whole(picture, framing.shape, name)]
        elif (framed := _already_framed(picture, framing)) is not None:
            images = [framed.copy()]
        elif framing.kind == "object":
            ink, box = _object(picture, name)
            images, boxes, steps["background removed"] = [place(ink, framing)], [box * reduction], ink
        else:
            masks, boxes, count = _strokes(source, picture, reduction, name, steps, in_row)
            inks = [_at_stroke_width(mask, framing) for mask in masks]
            images, steps["cropped, at stroke width"] = [place(ink, framing) for ink in inks], inks[0]
    finally:
        if opened is not source and getattr(opened, "fp", None):
            opened.close()
    return Prepared(images, [(round(b[1]), round(b[0]), round(b[3]), round(b[2])) for b in boxes], count)


def prepare_image(
    source: PictureSource, shape: tuple[int, int] = (28, 28), *, plain: bool = False, name: str | None = None
) -> Array:
    """A path, bytes, Pillow image or array as an MNIST digit: uint8, light on black, boxed and centred."""
    name = name or name_of(source).replace("<stream>", "the picture")
    return prepare(source, Framing().resized(shape), name, plain).images[0]
