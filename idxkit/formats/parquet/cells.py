"""Arrow arrays as numpy arrays. pyarrow's own `to_numpy` and `array` import pandas, which takes longer than MNIST."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from idxkit.base.arrays import Array

NO_LABEL = -1  # in a ClassLabel column
_DECIMAL = re.compile(r"\s*[-+]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]++)?\s*")


def plain_type(kind: Any) -> Any:
    """Of the values, however they are encoded."""
    if isinstance(kind, pa.BaseExtensionType):
        return plain_type(kind.storage_type)
    return plain_type(kind.value_type) if pa.types.is_dictionary(kind) else kind


def plain(cells: Any) -> Any:
    if isinstance(cells.type, pa.BaseExtensionType):
        return plain(cells.storage)
    return plain(cells.dictionary_decode()) if pa.types.is_dictionary(cells.type) else cells


def is_number(kind: Any) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(test(kind) for test in tests)


def is_binary(kind: Any) -> bool:
    tests = pa.types.is_binary, pa.types.is_large_binary, pa.types.is_binary_view, pa.types.is_fixed_size_binary
    return any(test(kind) for test in tests)


def is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def values_of(cells: Any) -> Array:
    """Of a plain array of numbers. What a null gives is arbitrary."""
    if pa.types.is_boolean(cells.type):
        cells = cells.cast(pa.uint8())
    elif pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.float64())
    letter = "f" if pa.types.is_floating(cells.type) else "i" if pa.types.is_signed_integer(cells.type) else "u"
    dtype = np.dtype(f"{letter}{cells.type.byte_width}")
    return np.frombuffer(cells.buffers()[1] or b"", dtype, len(cells), cells.offset * dtype.itemsize)


def texts(cells: Any, is_class_label: bool = False) -> list[str]:
    """A missing value is ""."""
    cells = plain(cells)
    if pa.types.is_temporal(cells.type):  # Python's own types cannot hold nanoseconds
        cells = cells.cast(pa.string())
    elif pa.types.is_boolean(cells.type):
        cells = cells.cast(pa.uint8())
    return ["" if cell is None or (is_class_label and cell == NO_LABEL) else str(cell) for cell in cells.to_pylist()]


def _parsed(words: Sequence[str]) -> Array:
    meanings = {word: float(word) if _DECIMAL.fullmatch(word) else np.nan for word in set(words)}
    return np.array([meanings[word] for word in words], np.float64)


def numbers(cells: Any, is_class_label: bool = False) -> Array:
    """A missing value is NaN, and so is text that spells no number."""
    cells = plain(cells)
    if not is_number(cells.type):
        return _parsed(texts(cells))
    values = values_of(cells)
    is_missing = values_of(cells.is_null()).astype(bool) if cells.null_count else np.zeros(len(cells), bool)
    if is_class_label:
        is_missing |= values == NO_LABEL
    return np.where(is_missing, np.nan, values) if is_missing.any() else values
