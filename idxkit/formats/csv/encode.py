"""Rows of numbers as CSV bytes, by table lookup."""

from functools import cache

import numpy as np

from idxkit.base.arrays import Array

COMMA, NEWLINE = b",\n"
MIN_CELL_BYTES = len(b"255,")
MAX_CELL_BYTES = 64  # more than the padded text of any number
FRACTION_DECIMALS = 8  # exact for 1/256
# Its shortest text, 7.038531e-26, gives the next float32 to a reader that parses it as a float64 first.
MISREAD_FLOAT32 = np.float32(7.0385307e-26)


def _texts(values: Array) -> Array:
    texts = values.astype("S")
    if values.dtype.name == "float32":
        texts[values == MISREAD_FLOAT32] = b"7.0385307e-26"
        texts[values == -MISREAD_FLOAT32] = b"-7.0385307e-26"
    return texts


def _cells(values: Array) -> Array:
    """Each value's shortest text and a comma, padded with zero bytes."""
    texts = np.strings.add(_texts(values), b",")
    longest = int(np.strings.str_len(texts).max())
    return texts.astype(f"S{max(longest, MIN_CELL_BYTES)}")


@cache
def _byte_cells(scale: int | None) -> Array:
    values = np.arange(256)
    if scale:
        return _cells((values / scale).round(FRACTION_DECIMALS))
    return _cells(values)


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


def _end_lines(text: Array) -> None:
    """Turn the last comma of each row into a line feed."""
    tail = text[:, -MAX_CELL_BYTES:]
    padding = (tail[:, ::-1] == COMMA).argmax(axis=1)
    tail[np.arange(len(text)), -1 - padding] = NEWLINE


def encode(images: Array, labels: Array | None, scale: int | None = None) -> Array:
    """The bytes of a line for each image: its label, then its pixels divided by `scale`."""
    pixels = images.reshape(len(images), -1)
    if pixels.dtype == bool:
        pixels = pixels.view(np.uint8)
    if labels is None:
        text = _padded(pixels, scale)
    elif not scale and pixels.dtype == labels.dtype:
        text = _padded(np.column_stack([labels, pixels]))
    else:
        text = np.hstack([_padded(labels), _padded(pixels, scale)])
    _end_lines(text)
    flat = text.reshape(-1)
    return flat.take(np.flatnonzero(flat != 0), mode="clip")
