"""What the columns of a CSV file mean: which is the label, the image shape, and the scale of fractions."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array, is_whole
from idxkit.dataset import natural_key, square_shape
from idxkit.errors import DataError, list_text, shape_text
from idxkit.formats.assembly import is_one_hot
from idxkit.formats.csv.lines import NUMBER, Dialect

LABEL_NAMES = {"label", "labels", "class", "target", "y", "digit", "category"}
_INDEX_NAME = re.compile(r"|id|image_?id|index|unnamed: [0-9.]+")
DECISIVE_ROWS = 200
Tables = Callable[[], Iterator[Array]]  # decodes the file from its start, as far as is needed


class Layout(NamedTuple):
    labels: list[int]  # no column, one, or several one-hot flags
    pixels: list[int]
    shape: tuple[int, ...]


def label_side(first: Array, last: Array) -> str | None:
    """Which outer column holds labels rather than a corner pixel; None when both could."""
    if len(first) > DECISIVE_ROWS // 2 and (np.diff(first.astype(float)) == 1).all():
        return None  # row numbers
    if is_whole(first) != is_whole(last):
        return "first" if is_whole(first) else "last"
    used_first, used_last = np.count_nonzero(first), np.count_nonzero(last)
    if used_last <= used_first / 3:
        return "first"
    if used_first <= used_last / 3:
        return "last" if last.max() < 100 else None
    # Where corners are not blank, they take many more values than labels do.
    kinds_first, kinds_last = len(np.unique(first)), len(np.unique(last))
    if 3 * kinds_first <= kinds_last or first.max() < 100 <= last.max():
        return "first"
    return "last" if 3 * kinds_last <= kinds_first and last.max() < 100 else None


def _outer_label(path: Path, dialect: Dialect, columns: list[int], tables: Tables) -> int:
    outer = [columns[0], columns[-1]]
    for column in outer:
        cells = [row[column] for row in dialect.sample if column < len(row) and row[column]]
        if 2 * sum(not NUMBER.fullmatch(cell) for cell in cells) > len(cells):
            return column
    seen = np.empty((0, 2))
    for table in tables():  # a file sorted by class may start with many rows of label 0
        seen = np.concatenate([seen, table[:, outer]])
        if len(seen) >= DECISIVE_ROWS:
            if np.count_nonzero(seen[:DECISIVE_ROWS]) > DECISIVE_ROWS // 2:
                break
            seen = seen[seen.any(axis=1)]
    side = label_side(*seen[:DECISIVE_ROWS].T)
    if side is None:
        raise DataError(
            f"{path}: has one column more than its pixels, and neither the first nor the last is clearly "
            'the label. Say which with `label_column="first"` or `label_column="last"`.'
        )
    return outer[side == "last"]


def _one_hot(columns: list[int], pixels: int | None, tables: Tables) -> list[int]:
    table = next(table for table in tables() if len(table))
    for count in range(2, min(len(columns), 101)):
        rest = len(columns) - count
        fits = rest == pixels if pixels else math.isqrt(rest) ** 2 == rest
        if fits and is_one_hot(table[:, columns[-count:]]):
            return columns[-count:]
    return []


def _stated_label(path: Path, names: list[str], columns: list[int], stated: str) -> list[int]:
    if stated == "none":
        return []
    if stated in ("first", "last"):
        return [columns[-(stated == "last")]]
    if stated in map(str, columns):
        return [int(stated)]
    if stated in names:
        return [names.index(stated)]
    raise DataError(
        f"{path}: has no column {stated!r}. `label_column=` takes first, last, none, one-hot, a number "
        f"from 0 to {columns[-1]}, or a name from the header ({list_text(names, 4) or 'there is none'})."
    )


def _named_label(names: list[str], columns: list[int]) -> list[int]:
    """The column with a label's name, or the only one that is not named like the others."""
    if known := [column for column in columns if names[column] in LABEL_NAMES]:
        return known[:1]
    forms = [re.sub(r"[0-9]+", "0", names[column]) for column in columns]
    odd = [column for column, form in zip(columns, forms, strict=True) if form != forms[len(forms) // 2]]
    return odd if len(odd) == 1 and len(columns) > 2 else []


def _guessed_label(path: Path, dialect: Dialect, columns: list[int], pixels: int | None, tables: Tables) -> list[int]:
    count = len(columns)
    if pixels is None:
        sizes = [size for size in (count - 1, count) if square_shape(size)]
        pixels = min(sizes, key=lambda size: len(square_shape(size) or ()), default=None)
    if pixels == count:
        return []
    if pixels == count - 1:
        return [_outer_label(path, dialect, columns, tables)]
    return _one_hot(columns, pixels, tables)


def find_layout(
    path: Path, dialect: Dialect, stated: str | None, shape: tuple[int, ...] | None, tables: Tables
) -> Layout:
    names = [name.casefold() for name in dialect.header or []]
    columns = [at for at in range(dialect.width) if not (names and _INDEX_NAME.fullmatch(names[at]))]
    if shape is None and names and (corner := re.fullmatch(r"([0-9]{1,6})x([0-9]{1,6})", names[-1])):
        shape = (int(corner[1]), int(corner[2]))
    count = math.prod(shape) if shape else None
    if not columns:
        labels = []
    elif stated == "one-hot":
        labels = _one_hot(columns, count, tables)
    elif stated is not None:
        labels = _stated_label(path, names, columns, stated.casefold())
    else:
        labels = _named_label(names, columns) if names else []
        labels = labels or _guessed_label(path, dialect, columns, count, tables)
    pixels = [at for at in columns if at not in labels and not (names and names[at] in LABEL_NAMES)]
    numbered = [at for at in pixels if names and re.fullmatch(r"pixel[0-9]+|[0-9]+x[0-9]+", names[at])]
    if len(numbered) == len(pixels) or (labels and 2 * len(numbered) > len(pixels)):  # any others are remarks
        pixels = sorted(numbered, key=lambda at: natural_key(names[at]))
    if not pixels:
        raise DataError(f"{path}: has the columns {list_text(names)} and no pixels. Name a file of images.")
    shape = shape or square_shape(len(pixels))
    if shape is None or math.prod(shape) != len(pixels):
        raise DataError(
            f"{path}: its {len(pixels):,} columns {'beside the label ' * bool(labels)}do not make a "
            f"{shape_text(shape) if shape else 'square'} image. Give the size with `shape=(H, W)`, "
            "and the label's place with `label_column=`."
        )
    return Layout(labels, pixels, shape)


def rounding_slack(fractions: Array) -> float:
    """How far from a whole number pixels can be after the rounding that their text went through."""
    decimals = next((d for d in (3, 4, 5) if np.allclose(fractions.round(d), fractions, 0, 1e-9)), 6)
    return 128 * 10.0**-decimals + 1e-4


def find_scale(path: Path, tables: Iterable[Array]) -> int:
    """1 for plain pixels, or the 255 or 256 that they were divided by."""
    scales, fractional, float_ones = [255, 256], False, False
    for table in tables:
        if table.max(initial=0) > 1:
            return 1  # if there are fractions too, reading points at the first
        values = np.unique(table)
        fractional |= not is_whole(values)
        float_ones |= table.dtype.kind == "f" and 1 in values
        for scale in list(scales):
            pixels = values * float(scale)
            if (np.abs(pixels - np.clip(pixels.round(), 0, 255)) > rounding_slack(values)).any():
                scales.remove(scale)
        if fractional and len(scales) < 2:
            break
    if not fractional and not float_ones:
        return 1
    if fractional and scales:
        return scales[0]
    raise DataError(
        f"{path}: its values lie between 0 and 1, and do not show what the pixels were divided by. Pass "
        '`scale=255` or `scale=256` to restore pixels, or `dtype="float32"` to keep the values as they are.'
    )
