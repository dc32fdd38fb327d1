"""A user's picture, made to look like the images that a model was trained on."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from idxkit.base.arrays import Array
from idxkit.base.streams import name_of, reading
from idxkit.errors import UsageError
from idxkit.images.framing import Framing, extents, mass_centre, place
from idxkit.images.opening import PictureSource, decode, open_picture, stored_pixels
from idxkit.images.subject import ROW_VIEW, Decoded, Steps, at_stroke_width, border, find_object, find_writing

DECODED_SIDE = 400


class Prepared(NamedTuple):
    images: list[Array]  # one, or one for each digit of a row
    boxes: list[tuple[int, int, int, int]]  # left, top, right, bottom in the upright picture
    glyphs: int = 1  # how many digits the picture seems to hold


def _already_framed(picture: Image.Image, framing: Framing) -> Array | None:
    """The pixels of a picture that is an image of the model's own kind, inverted or not."""
    if picture.size != framing.shape[::-1]:
        return None
    pixels = np.asarray(picture.convert("L"))
    pixels = min(pixels, ~pixels, key=lambda either: int(np.count_nonzero(border(either))))
    if np.count_nonzero(pixels) in (0, pixels.size):
        return None
    starts, stops = extents(pixels > 0)
    if abs((stops - starts).max() - framing.box) > (1 if framing.by_mass else framing.box / 8):
        return None
    if framing.by_mass and np.abs(mass_centre(pixels) - np.divide(framing.shape, 2)).max() > 0.51:
        return None
    return pixels if pixels.max() <= 1.1 * framing.peak else np.rint(pixels * (framing.peak / 255)).astype(np.uint8)


def _whole(picture: Image.Image, shape: tuple[int, ...], name: str) -> Array:
    mode = {(): "L", (2,): "LA", (3,): "RGB", (4,): "RGBA"}.get(shape[2:]) if len(shape) > 1 else None
    if mode is None:
        raise UsageError(f"{name}: this model takes arrays of shape {shape}, not pictures. Give it a dataset.")
    return stored_pixels(picture.convert(mode), name, size=shape)


def _framed(decoded: Decoded, framing: Framing, in_row: bool, steps: Steps) -> Prepared:
    steps["original"] = decoded.picture
    boxes, count = [decoded.box], 1
    if framing.kind == "whole":
        images = [_whole(decoded.picture, framing.shape, decoded.name)]
    elif (unchanged := _already_framed(decoded.picture, framing)) is not None:
        images = [unchanged.copy()]
    elif framing.kind == "object":
        shade, box = find_object(decoded)
        images, boxes, steps["background removed"] = [place(shade, framing)], [box], shade
    else:
        writing = find_writing(decoded, in_row, steps)
        kept, count = writing.glyphs if in_row else [writing.main], len(writing.glyphs)
        inks = [at_stroke_width(glyph.mask, framing) for glyph in kept]
        images, boxes = [place(ink, framing) for ink in inks], [writing.view.original(glyph.box) for glyph in kept]
        steps["strokes kept"], steps["cropped, at stroke width"] = np.any([g.mask for g in kept], axis=0), inks[0]
    return Prepared(images, [(round(b[1]), round(b[0]), round(b[3]), round(b[2])) for b in boxes], count)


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
        raise UsageError("`multi=True` needs a model of handwriting and `plain=False`. Leave one of them out.")
    opened = open_picture(source, name)
    try:
        if plain and len(framing.shape) == 2:
            with reading(name, "picture"):
                grey = ImageOps.invert(opened.convert("L")).resize((framing.shape[1], framing.shape[0]))
            steps["original"] = opened
            return Prepared([np.array(grey)], [(0, 0, *opened.size)])
        side = None if opened is source or framing.kind == "whole" else 2 * ROW_VIEW if in_row else DECODED_SIDE
        return _framed(Decoded(*decode(opened, name, side), source, name), framing, in_row, steps)
    finally:
        if opened is not source and getattr(opened, "fp", None):
            opened.close()


def prepare_image(
    source: PictureSource, shape: tuple[int, int] = (28, 28), *, plain: bool = False, name: str | None = None
) -> Array:
    """A path, bytes, Pillow image or array as an MNIST digit: uint8, light on black, boxed and centred."""
    name = name or name_of(source).replace("<stream>", "the picture")
    return prepare(source, Framing().resized(shape), name, plain).images[0]
