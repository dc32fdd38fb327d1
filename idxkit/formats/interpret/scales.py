"""The values of pixels: their type, and what they were divided by."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from idxkit.base.arrays import Array, changed_by, is_whole, smallest_integer
from idxkit.base.parallel import ordered_map
from idxkit.dataset.rows import MappedRows, Rows, collect
from idxkit.errors import DataError
from idxkit.formats.contents import Cells, Table
from idxkit.formats.options import ReadOptions

BYTE = np.dtype(np.uint8)
WHITE = 255
TEXT_SLACK = 0.13  # of a grey level: what rounding a fraction to three decimals can cost
FLOAT_SLACK = 0.001  # and what float32 can
ROUNDED = 0.5
STRAY_SHARE = 0.01  # fewer cells than this that are no bytes are mistakes, not another scale


class Scale(NamedTuple):
    """pixel = (value - offset) * factor."""

    dtype: np.dtype[Any]
    offset: float = 0
    factor: float = 1
    slack: float = 0  # how far from a whole number a pixel may come out
    is_range: bool = False  # whether pixels must lie in 0 to 255, whatever their type
    note: str = ""

    @property
    def changes_values(self) -> bool:
        return (self.offset, self.factor) != (0, 1)

    def exact(self, values: Array) -> Array:
        return (values.astype(np.float64) - self.offset) * self.factor if self.changes_values else values

    def apply(self, values: Array) -> tuple[Array, Array]:
        """The pixels, and where they are wrong."""
        with np.errstate(invalid="ignore", over="ignore"):
            exact = self.exact(values)
            if self.dtype.kind == "f":
                pixels = exact.astype(self.dtype)
                wrong = np.isinf(pixels) & ~np.isinf(values)
            elif self.slack:
                pixels = np.rint(exact).astype(self.dtype)
                wrong = ~(np.abs(exact - pixels) <= self.slack)
            else:
                pixels = exact.astype(self.dtype)
                wrong = changed_by(exact, pixels)
            if self.is_range:
                wrong |= ~(np.abs(exact - WHITE / 2) <= WHITE / 2 + ROUNDED)
        return pixels, wrong


class Misfit(Exception):
    def __init__(self, row: int, column: int) -> None:
        self.row, self.column = row, column


class Pixels(NamedTuple):
    """Some columns of a table."""

    table: Table
    columns: list[int]
    sample: Array  # of those columns

    @property
    def _chosen(self) -> slice | list[int]:
        """Neighbouring columns as a slice, which takes them without a copy."""
        first, last = self.columns[0], self.columns[-1]
        return slice(first, last + 1) if self.columns == list(range(first, last + 1)) else self.columns

    def each_block(self) -> Iterator[Array]:
        return (block.numbers(columns=self._chosen) for block in self.table.blocks() if len(block.codes))

    def converted(self, scale: Scale) -> Rows:
        """Raises Misfit for the first cell that `scale` does not fit."""
        matrix, chosen = self.table.matrix, self._chosen
        if not self.table.shape[0]:
            return np.empty((0, len(self.columns)), scale.dtype)
        if matrix is not None and matrix.dtype == scale.dtype and not scale.changes_values and not scale.is_range:
            return matrix if len(self.columns) == matrix.shape[1] else MappedRows(matrix, partial(_columns_of, chosen))

        def convert(block: Cells) -> tuple[Array, Array | None]:
            codes = block.codes[:, chosen]
            if block.values is None:
                return scale.apply(codes)
            pixels, wrong = scale.apply(block.values)
            if scale.dtype == BYTE:  # one look-up gives both
                marked = np.where(wrong, np.int16(-1), pixels).take(codes, mode="clip")
                return marked.astype(BYTE), marked < 0 if marked.min(initial=0) < 0 else None
            return pixels.take(codes), wrong.take(codes) if wrong.any() else None

        def checked() -> Iterator[Array]:
            start = 0
            for pixels, wrong in ordered_map(convert, self.table.blocks()):
                if wrong is not None and wrong.any():
                    row, column = divmod(int(wrong.argmax()), len(self.columns))
                    raise Misfit(start + row, self.columns[column])
                start += len(pixels)
                if len(pixels):
                    yield pixels

        return collect(checked())


def _columns_of(chosen: slice | list[int], block: Array) -> Array:
    return block[:, chosen]


def stated_scale(options: ReadOptions) -> Scale | None:
    dtype = np.dtype(options.dtype or BYTE).newbyteorder("=")
    if options.range:
        low, high = options.range
        return Scale(dtype, low, WHITE / (high - low), ROUNDED, is_range=True)
    if options.scale:
        return Scale(dtype, 0, options.scale, ROUNDED if options.scale != 1 else 0)
    return Scale(dtype) if options.dtype else None


def _shown_scales(sample: Array, slack: float) -> list[Scale]:
    """The scales that make bytes of these values, the closest first."""
    scales = [
        Scale(BYTE),
        Scale(BYTE, 0, 255, slack, note="multiplied its fractions by 255 to restore the pixels"),
        Scale(BYTE, 0, 256, slack, note="multiplied its fractions by 256 to restore the pixels"),
        Scale(BYTE, -1, WHITE / 2, slack, note="restored the pixels from values of -1 to 1"),
    ]
    if sample.dtype.kind in "bu":
        scales = scales[:1]
    fitting = [scale for scale in scales if not scale.apply(sample)[1].any()]

    def error(scale: Scale) -> float:
        exact = scale.exact(sample).astype(np.float64)
        return round(float(np.abs(exact - np.rint(exact)).max(initial=0)), 4)

    return sorted(fitting, key=error) if len(fitting) > 1 else fitting


def restored(pixels: Pixels, slack: float) -> tuple[Rows, str] | None:
    """Bytes, with a note on how, if every value shows which byte it was."""
    for scale in _shown_scales(pixels.sample, slack):
        try:
            return pixels.converted(scale), scale.note
        except Misfit:
            continue
    return None


def with_scale(pixels: Pixels, scale: Scale) -> Rows:
    try:
        return pixels.converted(scale)
    except Misfit as misfit:
        place, text = pixels.table.cell(misfit.row, misfit.column)
    raise DataError(f"{place}: {_problem(text, scale, pixels)}")


def _problem(text: str, scale: Scale, pixels: Pixels) -> str:
    extent = _extent(pixels)
    if text.lower().lstrip("+-") in ("nan", "inf", "infinity"):
        return f'{text!r} is not a number. Correct it, or pass `dtype="float32"` to keep it.'
    if scale.is_range:
        return f"{text} lies outside the range. Its values run from {extent}: pass {extent.option}."
    if scale.changes_values:
        return f"{text} times {scale.factor:g} does not fit {_with_limits(scale.dtype)}. Correct the value or `scale=`."
    return (
        f"{text} does not fit {_with_limits(scale.dtype)}. "
        f'Correct the value, or pass `dtype="{extent.dtype}"` to keep it.'
    )


def _with_limits(dtype: np.dtype[Any]) -> str:
    return f"{dtype} ({np.iinfo(dtype).min} to {np.iinfo(dtype).max})" if dtype.kind in "iu" else str(dtype)


class _Extent(NamedTuple):
    low: float
    high: float
    is_whole: bool

    def __str__(self) -> str:
        return f"{self.low:.6g} to {self.high:.6g}"

    @property
    def option(self) -> str:
        return f"`range=({self.low:.6g}, {self.high:.6g})`"

    @property
    def dtype(self) -> np.dtype[Any]:
        """The narrowest usual type that holds the values."""
        largest = max(-self.low, self.high)
        if self.is_whole and largest < 2**63:
            return smallest_integer(np.array([self.low, self.high]))
        return np.dtype(np.float32 if largest <= float(np.finfo(np.float32).max) else np.float64)


def _extent(pixels: Pixels) -> _Extent:
    ends, are_whole = [], True
    for block in pixels.each_block():
        finite = block[np.isfinite(block)]
        ends += [float(finite.min()), float(finite.max())] if finite.size else []
        are_whole = are_whole and is_whole(block)
    return _Extent(min(ends, default=0), max(ends, default=0), are_whole)


def _refuse_nan(pixels: Pixels) -> None:
    start = 0
    for block in pixels.each_block():
        if not (are_finite := np.isfinite(block)).all():
            row, column = divmod(int(are_finite.argmin()), len(pixels.columns))
            place, text = pixels.table.cell(start + row, pixels.columns[column])
            raise DataError(f"{place}: {_problem(text, Scale(BYTE), pixels)}")
        start += len(block)


def as_bytes(pixels: Pixels) -> tuple[Rows, str]:
    """Text has no type, so its pixels are bytes, or else the caller must say what they are."""
    if found := restored(pixels, TEXT_SLACK):
        return found
    _refuse_nan(pixels)
    extent = _extent(pixels)
    has_strays = Scale(BYTE).apply(pixels.sample)[1].mean() < STRAY_SHARE and np.nanmax(pixels.sample) > 1
    if has_strays or extent.is_whole or extent.low == extent.high:
        return with_scale(pixels, Scale(BYTE)), ""
    are_fractions = extent.low >= 0 and extent.high <= 1
    mapping = "`scale=255`, or `range=(0, 1)`," if are_fractions else extent.option
    raise DataError(
        f"{pixels.table.name}: its values run from {extent}, and do not show which pixels they were made from. "
        f'Pass {mapping} to make them 0 to 255, or `dtype="{extent.dtype}"` to keep them as they are.'
    )


def as_numbers(pixels: Pixels) -> Rows:
    """Text that is no pixels, in a type that changes none of it."""
    matrix = pixels.table.matrix
    if matrix is not None:
        return pixels.converted(Scale(matrix.dtype))
    extent = _extent(pixels)
    has_negative_zero = any(np.signbit(block[block == 0]).any() for block in pixels.each_block())
    are_integers = extent.is_whole and not has_negative_zero and extent.dtype.kind != "f"
    return pixels.converted(Scale(extent.dtype if are_integers else np.dtype(np.float64)))


def as_stated(pixels: Pixels, scale: Scale, is_text: bool) -> tuple[Rows, str]:
    """Bytes that are asked for with no scale are restored, if the values show one."""
    if scale == Scale(BYTE) and (found := restored(pixels, TEXT_SLACK if is_text else FLOAT_SLACK)):
        return found
    return with_scale(pixels, scale), ""


def restored_or_kept(pixels: Pixels) -> tuple[Rows, str]:
    """Numbers that have a type of their own keep it, unless they show which bytes they were."""
    if found := restored(pixels, FLOAT_SLACK):
        return found
    rows = as_numbers(pixels)
    if rows.dtype.kind != "f":
        return rows, ""
    extent = _extent(pixels)
    return rows, f"kept its values, from {extent}, as {rows.dtype} ({extent.option} makes them 0 to 255)"
