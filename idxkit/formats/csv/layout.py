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
_PIXEL_NAME = re.compile(r"pixel[0-9]+|[0-9]+x[0-9]+")
_ROW_X_COLUMN = re.compile(r"([0-9]{1,6})x([0-9]{1,6})")
DECISIVE_ROWS = 200  # how many rows are looked at to tell labels from a corner pixel
MAX_GUESSED_CLASSES = 100
CLEAR_RATIO = 3  # by which two columns' counts must differ to tell them apart
USUAL_SCALES = (255, 256)  # the first wins where both fit
FLOAT_NOISE = 1e-4  # in pixels; covers fractions that were computed as float32
Tables = Callable[[], Iterator[Array]]  # decodes the file from its start, as far as is needed


class Layout(NamedTuple):
    labels: list[int]  # no column, one, or several one-hot flags
    pixels: list[int]
    shape: tuple[int, ...]

    @property
    def is_one_hot(self) -> bool:
        return len(self.labels) > 1

    def text_columns(self, width: int) -> list[int]:
        """Those that need not hold numbers: all but pixels and one-hot flags."""
        numeric = set(self.pixels)
        if self.is_one_hot:
            numeric.update(self.labels)
        return [column for column in range(width) if column not in numeric]


def _counts_rows(column: Array) -> bool:
    return len(column) > DECISIVE_ROWS // 2 and bool((np.diff(column.astype(float)) == 1).all())


def _is_clearly_fewer(count: int, other: int) -> bool:
    return CLEAR_RATIO * count <= other


def _is_in_label_range(column: Array) -> bool:
    return bool(column.max() < MAX_GUESSED_CLASSES)


def label_side(first: Array, last: Array) -> str | None:
    """Which outer column holds labels rather than a corner pixel; None when both could."""
    if _counts_rows(first):
        return None
    if is_whole(first) != is_whole(last):
        return "first" if is_whole(first) else "last"
    # Corners are mostly blank.
    used_first, used_last = int(np.count_nonzero(first)), int(np.count_nonzero(last))
    if _is_clearly_fewer(used_last, used_first):
        return "first"
    if _is_clearly_fewer(used_first, used_last):
        return "last" if _is_in_label_range(last) else None
    # Where they are not, they take many more values than labels do.
    kinds_first, kinds_last = len(np.unique(first)), len(np.unique(last))
    if _is_clearly_fewer(kinds_first, kinds_last) or first.max() < MAX_GUESSED_CLASSES <= last.max():
        return "first"
    if _is_clearly_fewer(kinds_last, kinds_first) and _is_in_label_range(last):
        return "last"
    return None


def _is_mostly_text(dialect: Dialect, column: int) -> bool:
    cells = [row[column] for row in dialect.sample if column < len(row) and row[column]]
    words = [cell for cell in cells if not NUMBER.fullmatch(cell)]
    return 2 * len(words) > len(cells)


def _decisive_rows(outer: list[int], tables: Tables) -> Array:
    """The two outer columns. Rows of zeros are passed over, as a file sorted by class may start with many."""
    seen = np.empty((0, 2))
    for table in tables():
        seen = np.concatenate([seen, table[:, outer]])
        if len(seen) >= DECISIVE_ROWS:
            if np.count_nonzero(seen[:DECISIVE_ROWS]) > DECISIVE_ROWS // 2:
                break
            seen = seen[seen.any(axis=1)]
    return seen[:DECISIVE_ROWS]


def _outer_label(path: Path, dialect: Dialect, columns: list[int], tables: Tables) -> int:
    first, last = columns[0], columns[-1]
    for column in (first, last):
        if _is_mostly_text(dialect, column):
            return column
    seen = _decisive_rows([first, last], tables)
    side = label_side(seen[:, 0], seen[:, 1])
    if side is None:
        raise DataError(
            f"{path}: has one column more than its pixels, and neither the first nor the last is clearly "
            'the label. Say which with `label_column="first"` or `label_column="last"`.'
        )
    return first if side == "first" else last


def _one_hot(columns: list[int], pixels: int | None, tables: Tables) -> list[int]:
    table = next(table for table in tables() if len(table))
    for count in range(2, min(len(columns), MAX_GUESSED_CLASSES + 1)):
        rest = len(columns) - count
        fits = rest == pixels if pixels else math.isqrt(rest) ** 2 == rest
        if fits and is_one_hot(table[:, columns[-count:]]):
            return columns[-count:]
    return []


def _stated_label(path: Path, names: list[str], columns: list[int], stated: str) -> list[int]:
    if stated == "none":
        return []
    if stated == "first":
        return [columns[0]]
    if stated == "last":
        return [columns[-1]]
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
    usual = forms[len(forms) // 2]
    odd = [column for column, form in zip(columns, forms, strict=True) if form != usual]
    return odd if len(odd) == 1 and len(columns) > 2 else []


def _square_pixel_count(columns: int) -> int | None:
    """How many of the columns make a square image, with one left over or none. Grey comes before colour."""
    shapes = [shape for shape in (square_shape(columns - 1), square_shape(columns)) if shape]
    if not shapes:
        return None
    shapes.sort(key=len)
    return math.prod(shapes[0])


def _guessed_label(path: Path, dialect: Dialect, columns: list[int], pixels: int | None, tables: Tables) -> list[int]:
    count = len(columns)
    if pixels is None:
        pixels = _square_pixel_count(count)
    if pixels == count:
        return []
    if pixels == count - 1:
        return [_outer_label(path, dialect, columns, tables)]
    return _one_hot(columns, pixels, tables)


def _data_columns(names: list[str], width: int) -> list[int]:
    """All but id and index columns."""
    if not names:
        return list(range(width))
    return [column for column in range(width) if not _INDEX_NAME.fullmatch(names[column])]


def _shape_in_header(names: list[str]) -> tuple[int, int] | None:
    """A header of 1x1, 1x2, ... ends with the size."""
    if names and (corner := _ROW_X_COLUMN.fullmatch(names[-1])):
        return int(corner[1]), int(corner[2])
    return None


def _pixel_columns(names: list[str], columns: list[int], labels: list[int]) -> list[int]:
    pixels = [column for column in columns if column not in labels]
    if not names:
        return pixels
    pixels = [column for column in pixels if names[column] not in LABEL_NAMES]
    numbered = [column for column in pixels if _PIXEL_NAME.fullmatch(names[column])]
    others_are_remarks = bool(labels) and 2 * len(numbered) > len(pixels)
    if numbered == pixels or others_are_remarks:
        return sorted(numbered, key=lambda column: natural_key(names[column]))
    return pixels


def find_layout(
    path: Path, dialect: Dialect, stated: str | None, shape: tuple[int, ...] | None, tables: Tables
) -> Layout:
    """`stated` is the label column and `shape` the image's, where the caller or a sidecar gave them."""
    names = [name.casefold() for name in dialect.header or []]
    columns = _data_columns(names, dialect.width)
    if shape is None:
        shape = _shape_in_header(names)
    count = math.prod(shape) if shape else None
    if not columns:
        labels = []
    elif stated == "one-hot":
        labels = _one_hot(columns, count, tables)
    elif stated is not None:
        labels = _stated_label(path, names, columns, stated.casefold())
    elif names and (named := _named_label(names, columns)):
        labels = named
    else:
        labels = _guessed_label(path, dialect, columns, count, tables)
    pixels = _pixel_columns(names, columns, labels)
    if not pixels:
        raise DataError(f"{path}: has the columns {list_text(names)} and no pixels. Name a file of images.")
    shape = shape or square_shape(len(pixels))
    if shape is None or math.prod(shape) != len(pixels):
        counted = "columns beside the label" if labels else "columns"
        wanted = shape_text(shape) if shape else "square"
        raise DataError(
            f"{path}: its {len(pixels):,} {counted} do not make a {wanted} image. "
            "Give the size with `shape=(H, W)`, and the label's place with `label_column=`."
        )
    return Layout(labels, pixels, shape)


def _decimals(fractions: Array) -> int:
    """How many decimals these were written with, from 3 to 6."""
    for decimals in (3, 4, 5):
        if np.allclose(fractions.round(decimals), fractions, rtol=0, atol=1e-9):
            return decimals
    return 6


def rounding_slack(fractions: Array) -> float:
    """How far from a whole number pixels can be after the rounding that their text went through."""
    half_of_last_decimal = 10.0 ** -_decimals(fractions) / 2
    return max(USUAL_SCALES) * half_of_last_decimal + FLOAT_NOISE


def _restores_pixels(fractions: Array, scale: int) -> bool:
    pixels = fractions * float(scale)
    errors = np.abs(pixels - np.clip(pixels.round(), 0, 255))
    return not (errors > rounding_slack(fractions)).any()


def find_scale(path: Path, tables: Iterable[Array]) -> int:
    """1 for plain pixels, or the 255 or 256 that they were divided by."""
    scales = list(USUAL_SCALES)
    fractional = float_ones = False
    for table in tables:
        if table.max(initial=0) > 1:
            return 1  # if there are fractions too, reading points at the first
        values = np.unique(table)
        if not is_whole(values):
            fractional = True
        if table.dtype.kind == "f" and 1 in values:  # "1.0" could be a pixel of 1 or of 255
            float_ones = True
        scales = [scale for scale in scales if _restores_pixels(values, scale)]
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
