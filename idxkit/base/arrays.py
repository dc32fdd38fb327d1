"""Exact conversion between number types."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from idxkit.errors import DataError

Array = NDArray[Any]


def smallest_integer(values: Array) -> np.dtype[Any]:
    """The first of uint8, int8, int16, int32 and int64 that holds the range of `values`."""
    low, high = (int(values.min()), int(values.max())) if values.size else (0, 0)
    fitting = (t for t in ("u1", "i1", "i2", "i4") if np.iinfo(t).min <= low and high <= np.iinfo(t).max)
    return np.dtype(next(fitting, "i8"))


def is_whole(values: Array) -> bool:
    return values.dtype.kind in "biu" or bool((np.isfinite(values) & (np.rint(values) == values)).all())


def changed_by(values: Array, cast: Array) -> Array:
    """Where `cast` differs from the `values` it was made from."""
    with np.errstate(invalid="ignore", over="ignore"):
        differs = (cast != values) | (cast.astype(values.dtype) != values)
    return np.asarray(differs & ~(np.isnan(cast) & np.isnan(values)))


def exactly(values: Array, dtype: DTypeLike, name: object, advice: str = "Choose a wider type.") -> Array:
    """`values` as `dtype`, refusing anything that would be wrapped or rounded."""
    dtype = np.dtype(dtype)
    if values.dtype.kind not in "biuf":
        raise DataError(f"{name}: cannot store {values.dtype} values. Convert them to real numbers first.")
    with np.errstate(invalid="ignore", over="ignore"):
        cast = values.astype(dtype, copy=False)
    if values.dtype.name != dtype.name and (changed := changed_by(values, cast)).any():
        raise DataError(
            f"{name}: the value {values[changed].flat[0]} does not fit {dtype.name}. No output was written. {advice}"
        )
    return cast


def raw_bytes(values: Array) -> memoryview:
    """The bytes of an array in C order: a view when it is contiguous."""
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8).data
