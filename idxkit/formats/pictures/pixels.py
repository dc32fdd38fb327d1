"""Encoded pictures to and from stacks of pixels, for picture folders and Parquet alike."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from idxkit.base.arrays import Array, exactly
from idxkit.base.limits import MAX_PICTURE_PIXELS
from idxkit.dataset import Dataset
from idxkit.dataset.rows import Rows, collect
from idxkit.dataset.units import is_picture_shape
from idxkit.errors import DataError, UsageError, shape_text
from idxkit.formats.options import ReadOptions
from idxkit.formats.pictures import png

Named = tuple[str, bytes]
MAX_SIDE = 4096
PREPARED_SIZE = (28, 28)  # MNIST's
BATCH_FILES = 1024
BATCH_BYTES = 8 << 20
ENCODE_BYTES = 1 << 20
OPAQUE = 255


def check_size(size: tuple[int, int] | None) -> None:
    if size and (len(size) != 2 or min(size) < 1 or max(size) > MAX_SIDE):
        raise UsageError(f"`size=` takes a height and a width, of at least 1 and at most {MAX_SIDE} pixels.")


def _needs_16_bits(data: Dataset) -> bool:
    """Only grey pictures may have them."""
    if data.rows.dtype.itemsize == 1 or len(data.image_shape) != 2:
        return False
    return any(images.max() > 255 for images, _ in data.blocks())


def png_blocks(data: Dataset) -> Iterator[tuple[slice, list[bytes]]]:
    """Every image as a PNG file, with the rows that each list covers."""
    shape, advice = data.image_shape, "Write an npz file (`idxkit to-npz`), which keeps any values."
    if not is_picture_shape(shape):
        raise DataError(f"{data.name}: PNG holds H x W or H x W x C pictures, not {shape_text(shape)}. {advice}")
    if not len(data):
        raise DataError(f"{data.name}: there are no rows to write as pictures. Choose some.")
    if shape[0] * shape[1] > MAX_PICTURE_PIXELS:
        raise DataError(f"{data.name}: its images are past the limit of {MAX_PICTURE_PIXELS:,} pixels. {advice}")
    if data.rows.dtype.kind == "f":
        raise DataError(f"{data.name}: PNG cannot hold {data.rows.dtype} values. {advice}")
    dtype = "uint16" if _needs_16_bits(data) else "uint8"
    for span in data.spans(ENCODE_BYTES):
        yield span, png.encode(exactly(data.rows[span], dtype, data.name, advice))


class _Widen(Exception):
    """A picture needs more channels or bits than those before it."""


def _has_rgb(pixels: Array) -> bool:
    """Of N x H x W x C pixels, whose channels are grey or RGB, and then perhaps alpha."""
    return pixels.shape[3] in (3, 4)


def _has_alpha(pixels: Array) -> bool:
    return pixels.shape[3] in (2, 4)


def _channels_of(pixels: Array) -> tuple[bool, bool]:
    """Whether the pixels use colour, and transparency."""
    colour = _has_rgb(pixels) and bool((pixels[..., 1:3] != pixels[..., :1]).any())
    alpha = _has_alpha(pixels) and bool((pixels[..., -1] != OPAQUE).any())
    return colour, alpha


def _with_channels(pixels: Array, colour: bool, alpha: bool) -> Array:
    if not colour and not alpha:
        return pixels[..., 0]
    if not colour:
        wanted = [0]
    elif _has_rgb(pixels):
        wanted = [0, 1, 2]
    else:
        wanted = [0, 0, 0]
    if alpha:
        if not _has_alpha(pixels):
            pixels = np.concatenate([pixels, np.full_like(pixels[..., :1], OPAQUE)], axis=3)
        wanted.append(pixels.shape[3] - 1)
    return pixels[..., wanted]


class PictureDecoder:
    """Reads pictures into one stack with no more channels than its pictures use."""

    def __init__(self, options: ReadOptions) -> None:
        check_size(options.size)
        self.options = options
        self.first: tuple[str, tuple[int, ...]] | None = None
        self.notes: list[str] = []
        self.pages: Array | None = None
        self.colour = self.alpha = False
        self.dtype: np.dtype[np.generic] = np.dtype("uint8")

    def read(self, pictures: Callable[[], Iterator[Named]]) -> Rows:
        while True:
            try:
                return collect(self._blocks(pictures()))
            except _Widen:  # happens at most once each for colour, alpha and depth
                continue

    def _blocks(self, pictures: Iterator[Named]) -> Iterator[Array]:
        for name, pixels in self._decoded(pictures):
            size = pixels.shape[1:3]
            if self.first is None:
                self.first = name, size
            first_name, first_size = self.first
            if size != first_size:
                raise DataError(
                    f"{name}: is {shape_text(size)}, but {first_name} is "
                    f"{shape_text(first_size)}. Resize them all with `size=(H, W)`, "
                    "or pass `prepare=True` for handwriting."
                )
            if pixels.ndim == 3:
                pixels = pixels[..., None]
            colour, alpha = _channels_of(pixels)
            needs = (self.colour or colour, self.alpha or alpha, np.result_type(self.dtype, pixels.dtype))
            if needs != (self.colour, self.alpha, self.dtype):
                self.colour, self.alpha, self.dtype = needs
                raise _Widen
            yield _with_channels(pixels, self.colour, self.alpha).astype(self.dtype, copy=False)

    def _decoded(self, pictures: Iterator[Named]) -> Iterator[tuple[str, Array]]:
        unchanged = not (self.options.grey or self.options.size or self.options.prepare)
        for first_name, first_content in pictures:
            more = min(BATCH_FILES, BATCH_BYTES // (len(first_content) + 1))
            batch = [(first_name, first_content), *islice(pictures, more)]
            pixels = png.decode([content for _, content in batch]) if unchanged else None
            if pixels is not None:
                yield first_name, pixels
            else:
                for name, content in batch:
                    yield name, self._with_pillow(name, content)[None]

    def _with_pillow(self, name: str, content: bytes) -> Array:
        from idxkit.images import opening
        from idxkit.images.prepare import prepare_image

        size = self.options.size
        if self.options.prepare:
            return prepare_image(content, shape=size or PREPARED_SIZE, name=name)
        return opening.stored_pixels(opening.open_picture(content, name), name, self.options.grey, size)
