"""The ROW arguments of `show`: NumPy's indices, such as 7, 10:20, -3: and 0,5:10,5:10."""

import re
from typing import Any, NamedTuple

import click

from idxkit.errors import DataError, shape_text

_NUMBER = r"-?[0-9]{1,18}"  # 18 digits always fit int64
_INDEX = re.compile(rf"{_NUMBER}|({_NUMBER})?(:({_NUMBER})?){{1,2}}")

Index = int | slice


def _index_text(index: Index) -> str:
    if isinstance(index, int):
        return str(index)
    numbers = (index.start, index.stop, index.step)
    return ":".join("" if number is None else str(number) for number in numbers).removesuffix(":")


class Range(NamedTuple):
    rows: Index
    cut: tuple[Index, ...] = ()  # inside each row

    @property
    def cut_text(self) -> str:
        return ",".join(map(_index_text, self.cut))

    def row_slice(self, name: str, shape: tuple[int, ...]) -> slice:
        """Its rows in an array of this shape. As in NumPy, a range may run past the end, but a number may not."""
        if len(self.cut) >= len(shape):
            raise DataError(f"{name}: is {shape_text(shape)}, which has no axis for {1 + len(self.cut)} indices.")
        for axis, (index, size) in enumerate(zip((self.rows, *self.cut), shape, strict=False)):
            is_there = -size <= index < size if isinstance(index, int) else len(range(size)[index]) > 0
            if is_there:
                continue
            if axis == 0:
                raise DataError(f"{name}: has {size:,} rows, counted from 0, so there is no row {_index_text(index)}.")
            raise DataError(f"{name}: is {shape_text(shape)}, so axis {axis} has nothing at {_index_text(index)}.")
        if isinstance(self.rows, slice):
            return self.rows
        row = self.rows % shape[0]
        return slice(row, row + 1)


def _index(text: str) -> Index:
    if ":" not in text:
        return int(text)
    return slice(*(int(number) if number else None for number in text.split(":")))


def refuse_option(ctx: click.Context | None, param: click.Parameter | None, value: str) -> str:
    """For the arguments of a command that lets unknown options through, so that -3: can be typed."""
    if re.match(r"-[^0-9]", value):
        flags = [flag for option in ctx.command.params for flag in option.opts] if ctx else []
        raise click.NoSuchOption(value, possibilities=[flag for flag in flags if flag.startswith(value)], ctx=ctx)
    return value


class RangeType(click.ParamType):  # type: ignore[type-arg]
    name = "range"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Range:
        words = [word.strip() for word in refuse_option(ctx, param, value).split(",")]
        if not all(map(_INDEX.fullmatch, words)):
            self.fail(f"{value!r} is not of the form 7, 10:20, -3: or 0,5:10,5:10.", param, ctx)
        rows, *cut = indices = list(map(_index, words))
        if any(isinstance(index, slice) and index.step == 0 for index in indices):
            self.fail(f"{value!r} has a step of 0.", param, ctx)
        return Range(rows, tuple(cut))
