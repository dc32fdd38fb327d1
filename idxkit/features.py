"""Pixel units and scaling.

Everywhere in idxkit, integers are raw pixels and floats are pixels already divided by 256.
"""

import numpy as np

from idxkit.arrays import Array
from idxkit.dataset import Dataset, square_shape
from idxkit.errors import DataError, UsageError
from idxkit.parallel import spans

UNIT = 256
SCALINGS = ("none", "256", "255", "min-max", "standard", "robust")
RAW_FLOATS_ABOVE = 8  # neither fractions nor standardised pixels reach this


def in_units(pixels: Array) -> Array:
    """float32 pixels divided by 256."""
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, copy=False)
    return np.multiply(pixels, np.float32(1 / UNIT), dtype=np.float32)


def as_pictures(images: Array) -> Array:
    """Flat rows as squares where they can be, and without a single channel's axis."""
    if images.ndim == 2:
        return images.reshape(len(images), *(square_shape(images.shape[1]) or images.shape[1:]))
    return images[..., 0] if images.ndim == 4 and images.shape[3] == 1 else images


def model_input(data: Dataset) -> Array:
    """A dataset's images as models take them: uint8 if they are, else floats in units."""
    images = as_pictures(data.images)
    if images.dtype == np.uint8:
        return images
    if images.dtype.kind != "f":
        return in_units(images)
    if not np.isfinite(images).all():
        raise DataError(f"{data.name}: holds NaN or infinite pixels. Remove or fill them first.")
    raw = images.max(initial=0) > RAW_FLOATS_ABOVE
    return in_units(images) / np.float32(UNIT) if raw else in_units(images)


def fit_scaling(kind: str, images: Array) -> tuple[Array, Array]:
    """An offset and a divisor for each pixel, such that (raw pixel - offset) / divisor is scaled."""
    if kind not in SCALINGS:
        raise UsageError(f"there is no scaling {kind!r}. Choose one of {', '.join(SCALINGS)}.")
    flat = images.reshape(len(images), -1)
    offset = np.zeros(flat.shape[1], np.float32)
    divisor = offset + (int(kind) if kind.isdigit() else 1)
    for span in spans(flat.shape[1], 32) if kind in SCALINGS[3:] else ():
        raw = raw_floats(flat[:, span].T)
        if kind == "min-max":
            offset[span], divisor[span] = raw.min(axis=1), np.ptp(raw, axis=1)
        elif kind == "standard":
            offset[span], divisor[span] = raw.mean(axis=1), raw.std(axis=1)
        else:
            low, offset[span], high = np.percentile(raw, [25, 50, 75], axis=1)
            divisor[span] = high - low
    divisor[divisor == 0] = 1
    return offset.reshape(images.shape[1:]), divisor.reshape(images.shape[1:])


def raw_floats(pixels: Array) -> Array:
    """A new float32 array of raw pixel values."""
    return np.multiply(pixels, UNIT if pixels.dtype.kind == "f" else 1, dtype=np.float32, order="C")
