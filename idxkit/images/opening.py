"""Opening pictures in any format and mode, upright, and no larger than the job needs."""

import os
import warnings
from io import BytesIO
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from idxkit.base.arrays import Array
from idxkit.base.limits import MAX_PICTURE_PIXELS
from idxkit.base.streams import PathLike, looks_like, reading
from idxkit.errors import DataError, shape_text

PictureSource = PathLike | bytes | IO[bytes] | Image.Image | Array
_ORIENTATION = 0x0112
_TURNS = dict(zip(range(2, 9), map(Image.Transpose, (0, 3, 1, 5, 4, 6, 2)), strict=True))  # by EXIF value

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")  # our own limit decides


def _from_array(array: Array, name: str) -> Image.Image:
    pixels = array.reshape(28, 28) if array.size == 784 and array.squeeze().ndim == 1 else array.squeeze()
    if pixels.ndim == 3 and pixels.shape[0] <= 4 < pixels.shape[2]:
        pixels = pixels.transpose(1, 2, 0)
    is_picture = pixels.size and (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4))
    if not is_picture or pixels.dtype.kind not in "biuf" or not np.isfinite(pixels).all():
        raise DataError(
            f"{name}: {shape_text(array.shape)} {array.dtype} is no picture. Pass finite H x W (x C) numbers."
        )
    return Image.fromarray(_eight_bit(pixels))


def _eight_bit(pixels: Array) -> Array:
    if pixels.dtype == np.uint8:
        return pixels
    low, high = min(float(pixels.min()), 0), float(pixels.max())
    full = 1 if high <= 1 else 255 if high <= 255 else high
    return np.rint((pixels.astype(np.float32) - low) * (255 / (full - low))).astype(np.uint8)


def open_picture(source: PictureSource, name: str) -> Image.Image:
    """A picture that is not decoded yet, if it comes from a file."""
    too_large = f"is past the limit of {MAX_PICTURE_PIXELS:,} pixels. Crop it or scale it down."
    with reading(name, "picture"):
        if isinstance(source, np.ndarray | list):
            return _from_array(np.asarray(source), name)
        try:
            file = BytesIO(source) if isinstance(source, bytes) else source
            picture = file if isinstance(file, Image.Image) else Image.open(file)
        except Image.DecompressionBombError:
            raise DataError(f"{name}: {too_large}") from None
        except UnidentifiedImageError:
            head = source if isinstance(source, bytes) else b""
            if isinstance(source, str | os.PathLike):
                with open(source, "rb") as unknown:
                    head = unknown.read(64)
            kind = f" It looks like {found}." if (found := looks_like(head[:64])) else ""
            raise DataError(f"{name}: is not a picture that Pillow reads.{kind} Save it as PNG or JPEG.") from None
        problem = too_large if picture.width * picture.height > MAX_PICTURE_PIXELS else None
        if picture.format == "EPS":
            problem = "is PostScript, a program, which idxkit will not run. Save it as PNG."
        if problem:
            if picture is not source:
                picture.close()
            raise DataError(f"{name}: {problem}")
        return picture


def _plain_mode(picture: Image.Image) -> Image.Image:
    """As L, LA, RGB or RGBA."""
    if picture.mode.startswith(("I", "F")):
        return Image.fromarray(_eight_bit(np.nan_to_num(np.asarray(picture))))
    grey = picture.mode in ("1", "L", "LA", "La")
    mode = ("L" if grey else "RGB") + "A" * picture.has_transparency_data
    return picture if picture.mode == mode else picture.convert(mode)


def _flattened(picture: Image.Image) -> Image.Image:
    """Transparent parts filled in: with the paper if there is one, else with the opposite of the ink."""
    if picture.mode in ("L", "RGB"):
        return picture
    alpha, colours = picture.getchannel("A"), picture.convert(picture.mode[:-1])
    if alpha.getextrema()[0] == 255:
        return colours
    counts = np.cumsum(colours.convert("L").histogram(alpha))
    low, typical, high = np.searchsorted(counts, counts[-1] * np.array([0.002, 0.5, 0.998]))
    is_paper = counts[-1] > picture.width * picture.height / 2 and high - low > 40
    backdrop = Image.new("L", picture.size, int(typical) if is_paper else 0 if typical > 127 else 255)
    return Image.composite(colours, backdrop.convert(colours.mode), alpha)


def decode(picture: Image.Image, name: str, side: int | None = None) -> tuple[Image.Image, float]:
    """An upright L or RGB picture, and by how much it was reduced. A JPEG is decoded near `side` if given."""
    with reading(name, "picture"):
        full = max(picture.size)
        if side:
            picture.draft(None, (max(1, picture.width * side // full), max(1, picture.height * side // full)))
        picture.load()
        turn = _TURNS.get(picture.getexif().get(_ORIENTATION, 1)) if "exif" in picture.info else None
        plain = _flattened(_plain_mode(picture))
        return plain if turn is None else plain.transpose(turn), full / max(plain.size)


def stored_pixels(picture: Image.Image, name: str, grey: bool = False, size: tuple[int, ...] | None = None) -> Array:
    """A picture's own values, changed only if grey or a size is asked for."""
    with reading(name, "picture"):
        if grey:
            picture = decode(picture, name)[0].convert("L")
        else:
            picture.load()
            picture = ImageOps.exif_transpose(picture) if "exif" in picture.info else picture
            picture = picture if picture.mode.startswith(("I", "F")) else _plain_mode(picture)
        if size and picture.size != size[1::-1]:
            picture = picture.resize((size[1], size[0]), Image.Resampling.BICUBIC)
        pixels = np.asarray(picture)
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
