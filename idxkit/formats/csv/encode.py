"""Rows of numbers as CSV bytes, by table lookup."""

from functools import cache

import numpy as np

from idxkit.base.arrays import Array

COMMA, NEWLINE = b",\n"


def _cells(values: Array) -> Array:
    """Each value's shortest text and a comma, padded with zero bytes."""
    texts = np.strings.add(values.astype("S"), b",")
    return texts.astype(f"S{max(int(np.strings.str_len(texts).max()), 4)}")


@cache
def _byte_cells(scale: int | None) -> Array:
    return _cells((np.arange(256) / scale).round(8) if scale else np.arange(256))


def _padded(values: Array, scale: int | None = None) -> Array:
    """One row of padded text for each row of values."""
    if values.dtype == np.uint8:
        table, places = _byte_cells(scale), values
    else:
        # Most data has few distinct values; going by their bits keeps -0.0 apart from 0.0.
        bits, places = np.unique(values.view(f"u{values.itemsize}"), return_inverse=True)
        distinct = bits.view(values.dtype)
        table = _cells(distinct / scale if scale else distinct)
    return table.take(places, mode="clip").reshape(len(values), -1).view(np.uint8)


def encode(images: Array, labels: Array | None, scale: int | None = None) -> Array:
    pixels = images.reshape(len(images), -1)
    if pixels.dtype == bool:
        pixels = pixels.view(np.uint8)
    if labels is None:
        text = _padded(pixels, scale)
    elif not scale and pixels.dtype == labels.dtype:
        text = _padded(np.column_stack([labels, pixels]))
    else:
        text = np.hstack([_padded(labels), _padded(pixels, scale)])
    tail = text[:, -64:]
    tail[np.arange(len(text)), -1 - (tail[:, ::-1] == COMMA).argmax(axis=1)] = NEWLINE
    flat = text.reshape(-1)
    return flat.take(np.flatnonzero(flat != 0), mode="clip")
