"""Pixel units and scaling.

Everywhere in idxkit, integers are raw pixels and floats are pixels already divided by 256.
"""

from collections.abc import Iterator

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import spans
from idxkit.dataset.dataset import Dataset
from idxkit.dataset.shapes import square_shape
from idxkit.errors import DataError, UsageError

UNIT = 256
RAW_FLOATS_ABOVE = 8  # neither fractions nor standardised pixels reach this


def in_units(pixels: Array) -> Array:
    """float32 pixels divided by 256."""
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, copy=False)
    return np.multiply(pixels, np.float32(1 / UNIT), dtype=np.float32)


def as_pictures(images: Array) -> Array:
    """Flat rows as squares where they can be, channels last, and without a single channel's axis."""
    if images.ndim == 2:
        return images.reshape(len(images), *(square_shape(images.shape[1]) or images.shape[1:]))
    if images.ndim == 4 and images.shape[1] in (1, 3) and images.shape[3] > 4:
        images = images.transpose(0, 2, 3, 1)
    return images[..., 0] if images.ndim == 4 and images.shape[3] == 1 else images


def model_blocks(data: Dataset, block_bytes: int = 16 << 20) -> Iterator[Array]:
    """A dataset's images as models take them: uint8 if they are, else floats in units."""
    raw = False
    if data.rows.dtype.kind == "f":
        ends = np.array([(images.min(), images.max()) for images, _ in data.blocks()])
        if not np.isfinite(ends).all():
            raise DataError(f"{data.name}: holds NaN or infinite pixels. Remove or fill them first.")
        raw = ends.max(initial=0) > RAW_FLOATS_ABOVE
    for block, _ in data.blocks(block_bytes):
        images = as_pictures(block)
        yield images if images.dtype == np.uint8 else in_units(images) / UNIT if raw else in_units(images)


def model_input(data: Dataset) -> Array:
    """`model_blocks`, as one array."""
    if not len(data):
        raise DataError(f"{data.name}: holds no images. Choose another source.")
    return next(model_blocks(data, data.images.nbytes))


def fit_scaling(kind: str, images: Array) -> tuple[Array, Array]:
    """An offset and a divisor for each pixel, such that (raw pixel - offset) / divisor is scaled."""
    flat = images.reshape(len(images), -1)
    offset = np.zeros(flat.shape[1], np.float32)
    divisor = offset + (int(kind) if kind.isdigit() else 1)
    for span in spans(flat.shape[1], 32) if kind != "none" and not kind.isdigit() else ():
        raw = raw_floats(flat[:, span].T)
        if kind == "min-max":
            offset[span], divisor[span] = raw.min(axis=1), np.ptp(raw, axis=1)
        elif kind == "standard":
            offset[span], divisor[span] = raw.mean(axis=1), raw.std(axis=1)
        elif kind == "robust":
            low, offset[span], high = np.percentile(raw, [25, 50, 75], axis=1)
            divisor[span] = high - low
        else:
            raise UsageError(f"there is no scaling {kind!r}. Use none, 255, 256, min-max, standard or robust.")
    divisor[divisor == 0] = 1
    return offset.reshape(images.shape[1:]), divisor.reshape(images.shape[1:])


def raw_floats(pixels: Array) -> Array:
    """A new float32 array of raw pixel values."""
    return np.multiply(pixels, UNIT if pixels.dtype.kind == "f" else 1, dtype=np.float32, order="C")
