"""Encoded pictures to and from stacks of pixels, for picture folders and Parquet alike."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from idxkit.base.arrays import Array, exactly
from idxkit.base.limits import MAX_PICTURE_PIXELS
from idxkit.dataset import Dataset
from idxkit.dataset.rows import Rows, collect
from idxkit.errors import DataError, UsageError, shape_text
from idxkit.formats.options import ReadOptions
from idxkit.formats.pictures import png

Named = tuple[str, bytes]
MAX_SIDE = 4096
BATCH_FILES = 1024
BATCH_BYTES = 8 << 20


def png_blocks(data: Dataset) -> Iterator[tuple[slice, list[bytes]]]:
    """Every image as a PNG file, with the rows that each list covers."""
    shape, advice = data.image_shape, "Use to-npz or to-idx, which keep any values."
    if len(shape) != 2 and not (len(shape) == 3 and shape[2] <= 4):
        raise DataError(f"{data.name}: PNG holds H x W or H x W x C pictures, not {shape_text(shape)}. {advice}")
    if not len(data):
        raise DataError(f"{data.name}: there are no rows to write as pictures. Choose some.")
    if shape[0] * shape[1] > MAX_PICTURE_PIXELS:
        raise DataError(f"{data.name}: its images are past the limit of {MAX_PICTURE_PIXELS:,} pixels. {advice}")
    if data.rows.dtype.kind == "f":
        raise DataError(f"{data.name}: PNG cannot hold {data.rows.dtype} values. {advice}")
    wide = data.rows.dtype.itemsize > 1 and len(shape) == 2 and any(b.max() > 255 for b, _ in data.blocks())
    for span in data.spans(1 << 20):
        yield span, png.encode(exactly(data.rows[span], "uint16" if wide else "uint8", data.name, advice))


class _Widen(Exception):
    """A picture needs more channels or bits than those before it."""


def _channels_of(pixels: Array) -> tuple[bool, bool]:
    """Whether N x H x W x C pixels use colour, and transparency."""
    colour = pixels.shape[3] > 2 and bool((pixels[..., 1:3] != pixels[..., :1]).any())
    return colour, pixels.shape[3] in (2, 4) and bool((pixels[..., -1] != 255).any())


def _with_channels(pixels: Array, colour: bool, alpha: bool) -> Array:
    wanted = ([0, 1, 2] if pixels.shape[3] > 2 else [0, 0, 0]) if colour else [0]
    if alpha and pixels.shape[3] in (1, 3):
        pixels = np.concatenate([pixels, np.full_like(pixels[..., :1], 255)], axis=3)
    wanted += [pixels.shape[3] - 1] * alpha
    return pixels[..., 0] if wanted == [0] else pixels[..., wanted]


class PictureDecoder:
    """Reads pictures into one stack with no more channels than its pictures use."""

    def __init__(self, options: ReadOptions) -> None:
        if options.size and max(options.size) > MAX_SIDE:
            raise UsageError(f"`size=` takes at most {MAX_SIDE} pixels on a side.")
        self.options = options
        self.first: tuple[str, tuple[int, ...]] | None = None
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
            self.first = self.first or (name, pixels.shape[1:3])
            if pixels.shape[1:3] != self.first[1]:
                raise DataError(
                    f"{name}: is {shape_text(pixels.shape[1:3])}, but {self.first[0]} is "
                    f"{shape_text(self.first[1])}. Resize them all with `size=(H, W)`, "
                    "or pass `prepare=True` for handwriting."
                )
            pixels = pixels[..., None] if pixels.ndim == 3 else pixels
            colour, alpha = _channels_of(pixels)
            needs = (self.colour or colour, self.alpha or alpha, np.result_type(self.dtype, pixels.dtype))
            if needs != (self.colour, self.alpha, self.dtype):
                self.colour, self.alpha, self.dtype = needs
                raise _Widen
            yield _with_channels(pixels, self.colour, self.alpha).astype(self.dtype, copy=False)

    def _decoded(self, pictures: Iterator[Named]) -> Iterator[tuple[str, Array]]:
        unchanged = not (self.options.grey or self.options.size or self.options.prepare)
        for first in pictures:
            batch = [first, *islice(pictures, min(BATCH_FILES, BATCH_BYTES // (len(first[1]) + 1)))]
            if unchanged and (pixels := png.decode([content for _, content in batch])) is not None:
                yield first[0], pixels
            else:
                yield from ((name, self._with_pillow(name, content)[None]) for name, content in batch)

    def _with_pillow(self, name: str, content: bytes) -> Array:
        from idxkit.images import opening
        from idxkit.images.prepare import prepare_image

        size = self.options.size
        if self.options.prepare:
            return prepare_image(content, shape=size or (28, 28), name=name)
        return opening.stored_pixels(opening.open_picture(content, name), name, self.options.grey, size)
