"""The ids and labels that a table's header does not name, and only its values show."""

import math

import numpy as np

from idxkit.dataset import square_shape
from idxkit.errors import DataError
from idxkit.formats.interpret import label_evidence as evidence
from idxkit.formats.interpret.columns import FEWEST_PIXELS, Columns
from idxkit.formats.interpret.label_tables import NO_LABEL, are_one_hot
from idxkit.formats.interpret.sampling import Sample, whole_columns
from idxkit.formats.interpret.smoothness import Smoothness

SURELY_PIXELS = 64  # a narrower table may as well be a matrix
FEWEST_TO_COMPARE = 16  # columns, for the ends of a table that makes no square to stand out from the rest
MOST_ONE_HOT_COLUMNS = 100
MOST_NAMED_FLAGS = 10_000


def _take_id(columns: Columns, column: int) -> None:
    columns.ids = [*columns.ids, *columns.take([column])]
    columns.notes.append(f"left out {columns.title(column)}, which numbers the rows and so is no label")


def _might_be_id(columns: Columns, end: int) -> bool:
    values, rows = columns.among(columns.pixels).values, columns.sample.rows
    return evidence.might_be_id(values[:, end], rows) and evidence.unlikeness(values, end) >= evidence.MOSTLY


def take_unnamed_ids(columns: Columns, spare: int) -> None:
    """A doubtful one goes only if there is a column more than the pixels and `spare` others."""
    for end in (0, 0, -1):
        width = len(columns.pixels)
        if width <= FEWEST_PIXELS or (columns.fits(width) and (columns.count or width < SURELY_PIXELS)):
            return
        is_surplus = not columns.fits(width) and not columns.fits(width - spare) and columns.fits(width - spare - 1)
        if columns.is_id(columns.pixels[end]) or (is_surplus and _might_be_id(columns, end)):
            _take_id(columns, columns.pixels[end])


def _check_ends(columns: Columns) -> None:
    """A count of columns that makes a square can be chance."""
    values = columns.among(columns.pixels).values
    for end in (0, -1):
        if evidence.is_no_pixel(values, end):
            raise DataError(
                f"{columns.table.name}: {columns.title(columns.pixels[end])} does not look like a pixel, and "
                "without it the rest make no square. Give the image's size with `shape=(H, W)`, and the label's "
                "place with `label_column=`."
            )


def take_one_hot(columns: Columns, fewest_classes: int) -> list[int]:
    if 1 < len(columns.others) <= MOST_NAMED_FLAGS and are_one_hot(columns.table, columns.others):
        columns.are_flags_named = bool(columns.names)
        return columns.take(columns.others)
    return columns.take(_flags(columns, columns.pixels, fewest_classes))


def _flags(columns: Columns, places: list[int], fewest_classes: int) -> list[int]:
    """Blank pixels pass for flags too, so of several widths the one that leaves pictures wins."""
    possible = []
    for count in range(2, min(len(places), MOST_ONE_HOT_COLUMNS + 1)):
        if columns.fits(len(places) - count):
            found = [end for end in (places[:count], places[-count:]) if _are_flags(columns, end, fewest_classes)]
            possible += found if len(found) == 1 else []
    if len(possible) < 2:
        return possible[0] if possible else []
    sides = {square_shape(len(places) - len(flags)): flags for flags in possible}
    by_side = {shape[1] * math.prod(shape[2:]): flags for shape, flags in sides.items() if shape}
    smoothness = Smoothness(columns.among(places).values)
    shown = list(filter(smoothness.shows_rows_of, by_side))
    best = by_side[smoothness.smoothest(shown)] if shown else possible[0]
    if best != possible[0] and len(columns.sample.rows) < evidence.DIGITS:
        raise DataError(
            f"{columns.table.name}: could have {len(possible[0])} or {len(best)} one-hot columns. "
            "Give the size of an image with `shape=(H, W)`."
        )
    return best


def _has_flags_after_an_id(columns: Columns) -> bool:
    flags = _flags(columns, columns.pixels[1:], fewest_classes=2)
    rest = columns.among([column for column in columns.pixels if column not in flags])
    return bool(flags) and (evidence.is_no_pixel(rest.values, 0) or evidence.counts_rows(rest.values[:, 0], rest.rows))


def _are_flags(columns: Columns, places: list[int], fewest_classes: int) -> bool:
    flags = columns.among(places).values
    return evidence.is_one_hot(flags) and int(flags.any(axis=0).sum()) >= fewest_classes


def _outer_label(columns: Columns) -> int | None:
    ends = {"first": columns.pixels[0], "last": columns.pixels[-1]}
    sample = columns.among(columns.pixels)
    side = evidence.label_side(sample)
    if side is None and len(sample.rows) < columns.table.shape[0]:  # a rare class may have escaped the sample
        outer = whole_columns(columns.table, columns.pixels[:3] + columns.pixels[3:][-3:])
        side = evidence.label_side(Sample(np.arange(len(outer)), outer))
    if side is None and evidence.are_centred_zeros(sample.values):
        side = "first"
    return ends[side] if side else None


def _label_among_others(columns: Columns) -> list[int]:
    unnamed = [column for column in columns.others if not (columns.names and NO_LABEL.fullmatch(columns.names[column]))]
    possible = [
        column
        for column in unnamed
        if columns.is_text(column)
        or evidence.could_be_labels(np.nan_to_num(columns.cells(column)), columns.sample.rows)
    ]
    doubtful = [column for column in unnamed if column not in possible]
    if len(possible) > 1 or (doubtful and not possible and len(columns.sample.rows) < evidence.DISTINCT_IDS):
        raise columns.unsettled(possible or doubtful)
    return columns.take(possible)


def take_shown_label(columns: Columns) -> list[int]:
    take_unnamed_ids(columns, spare=1)
    if len(columns.pixels) > SURELY_PIXELS and _might_be_id(columns, 0) and _has_flags_after_an_id(columns):
        _take_id(columns, columns.pixels[0])
    if flags := take_one_hot(columns, fewest_classes=2):
        _check_ends(columns)
        return flags
    width = len(columns.pixels)
    if width <= FEWEST_PIXELS or columns.fits(width):
        if width >= SURELY_PIXELS and width != evidence.MNIST_SIDE**2 and not columns.count and not columns.names:
            _check_ends(columns)
        return _label_among_others(columns)
    has_one_spare = columns.fits(width - 1)
    if not has_one_spare and width > SURELY_PIXELS and _flags(columns, columns.pixels, fewest_classes=1):
        raise DataError(
            f"{columns.table.name}: seems to have one-hot labels, but they are all of one class. "
            'If so, pass `label_column="one-hot"`.'
        )
    if not has_one_spare and (columns.others or width < FEWEST_TO_COMPARE):
        return _label_among_others(columns)
    if (column := _outer_label(columns)) is not None:
        if columns.others and len(columns.sample.rows) == 1:
            raise columns.unsettled([column, *columns.others])
        return columns.take([column])
    if has_one_spare and (width > SURELY_PIXELS or columns.count):
        raise DataError(
            f"{columns.table.name}: has one column more than its pixels, and neither the first nor the last is "
            'clearly the label. Say which with `label_column="first"` or `label_column="last"`, or leave out '
            'a column of ids with `label_column="none"`.'
        )
    return []


def drop_unwanted_label(columns: Columns) -> None:
    """With no labels wanted, the column that holds them is still no pixel."""
    take_unnamed_ids(columns, spare=0)
    width = len(columns.pixels)
    if columns.fits(width) or (width <= SURELY_PIXELS and not columns.count):
        return
    if not take_one_hot(columns, fewest_classes=1) and columns.fits(width - 1):
        column = _outer_label(columns)
        columns.take([] if column is None else [column])
        take_unnamed_ids(columns, spare=0)
