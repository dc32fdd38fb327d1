"""What the columns of a table are: the label, the pixels, ids, and the rest."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array
from idxkit.dataset import natural_key, square_shape
from idxkit.errors import DataError, list_text
from idxkit.formats.contents import Table
from idxkit.formats.interpret import label_evidence as evidence
from idxkit.formats.interpret.label_tables import LABEL_NAMES, NO_LABEL, are_one_hot
from idxkit.formats.interpret.names import split_named
from idxkit.formats.interpret.sampling import Sample, whole_columns
from idxkit.formats.interpret.smoothness import Smoothness

FEWEST_PIXELS = 4
SURELY_PIXELS = 64  # a narrower table may as well be a matrix
MOST_ONE_HOT_COLUMNS = 100
MOST_NAMED_FLAGS = 10_000
OUTER_COLUMNS = 8  # at each end, where text can be something other than a faulty pixel
TEXT_SHARE = 1 / 3  # fewer words than this in a column of numbers are mistakes
ID_NAME = re.compile(r"|id|idx|(image|img|row|sample)[ _]?id|index|row|file[ _]?(name)?|path|unnamed: [0-9.]+")
SPLIT_COLUMNS = ("usage", "split", "set", "subset")
_SUREST_NAMES = ("label", "labels")
_PIXEL_FORMS = ("pixel0", "0x0")
_ROW_X_COLUMN = re.compile(r"([0-9]{1,6})x([0-9]{1,6})")


class Layout(NamedTuple):
    labels: list[int]  # no column, one, or several one-hot flags
    pixels: list[int]
    ids: int | None
    split: int | None  # the column that names each row's split
    shape: tuple[int, ...] | None  # if the header gives it
    flag_names: list[str] | None  # the header, if it names one-hot columns as it does not name pixels
    names_pixels: bool  # whether the header calls the columns pixels
    notes: list[str]


def _form(name: str) -> str:
    return re.sub(r"[0-9]+", "0", name)


class _Columns:
    """Takes the columns that are something else out of `pixels`, one kind after another."""

    def __init__(self, table: Table, sample: Sample, count: int | None) -> None:
        self.table, self.sample, self.count = table, sample, count
        self.pixels = list(range(table.shape[1]))
        self.ids: list[int] = []
        self.others: list[int] = []  # neither pixels nor ids: the label may be among them
        self.notes: list[str] = []
        self.are_flags_named = False
        self.names = self._names()

    def _names(self) -> list[str]:
        names = [name.strip().casefold() for name in self.table.header or []]
        missing = len(self.pixels) - len(names)
        if not names or not missing:
            return names
        if missing == 1 and (self._is_id(0) or evidence.counts_rows(self._cells(0), self.sample.rows)):
            return ["", *names]  # as R writes its row names
        self.notes.append(f"did not use its header, which has {len(names):,} names for {len(self.pixels):,} columns")
        return []

    def _cells(self, column: int) -> Array:
        return self.sample.values[:, column]

    def _among(self, columns: Sequence[int]) -> Sample:
        return self.sample._replace(values=self.sample.values[:, columns])

    def fits(self, count: int) -> bool:
        if self.count:
            return count == self.count
        return count >= FEWEST_PIXELS and square_shape(count) is not None

    def title(self, column: int) -> str:
        if self.names and self.names[column] and not self.names[column].isdecimal():
            return f'column "{self.names[column]}"'
        places = {0: "the first column", self.table.shape[1] - 1: "the last column"}
        return places.get(column, f"column {column} (from 0)")

    def take(self, columns: Sequence[int]) -> list[int]:
        taken = set(columns)
        self.pixels = [column for column in self.pixels if column not in taken]
        self.others = [column for column in self.others if column not in taken]
        self.ids = [column for column in self.ids if column not in taken]
        return list(columns)

    def _is_text(self, column: int) -> bool:
        return column in self.table.first_words and bool(np.isnan(self._cells(column)).mean() > TEXT_SHARE)

    def _is_id(self, column: int) -> bool:
        """Of an outer column of the pixels, or of one of text."""
        if not self._is_text(column):
            place = 0 if column == self.pixels[0] else -1
            return evidence.is_id(self._among(self.pixels).values, self.sample.rows, place)
        texts = self.table.text(column)[self.sample.rows].tolist()
        are_numbered = all(re.search(r"[0-9]|\.[a-zA-Z]{3}$", text) for text in texts)
        return len(set(texts)) == len(texts) and (are_numbered or len(texts) >= evidence.DISTINCT_IDS)

    def take_named_ids(self) -> None:
        self.ids = self.take([column for column, name in enumerate(self.names) if ID_NAME.fullmatch(name)])

    def take_split(self) -> int | None:
        for column, name in enumerate(self.names):
            if name in SPLIT_COLUMNS and column in self.pixels and split_named(self.table.cell(0, column).text):
                return self.take([column])[0]
        return None

    def take_named_label(self) -> list[int]:
        named = [column for column in self.pixels if self.names and self.names[column] in LABEL_NAMES]
        surest = [column for column in named if self.names[column] in _SUREST_NAMES] or named
        if len(surest) > 1:
            raise self.unsettled(surest)
        return self.take(surest)

    def unsettled(self, columns: Sequence[int]) -> DataError:
        return DataError(
            f"{self.table.name}: the label could be {' or '.join(map(self.title, columns[:6]))}. "
            'Say which with `label_column=`, or that there is none with `label_column="none"`.'
        )

    def take_stated_label(self, stated: str) -> list[int]:
        filled = [column for column in self.pixels if not self._is_empty(column)] or self.pixels or [0]
        places = {"first": filled[0], "last": filled[-1]} | {str(at): at for at in range(self.table.shape[1])}
        if stated in places:
            return self.take([places[stated]])
        if stated in self.names:
            return self.take([self.names.index(stated)])
        raise DataError(
            f"{self.table.name}: has no column {stated!r}. `label_column=` takes first, last, none, one-hot, a number "
            f"from 0 to {self.table.shape[1] - 1}, or a name from the header "
            f"({list_text(self.names, 4) or 'there is none'})."
        )

    def _is_empty(self, column: int) -> bool:
        return self._is_text(column) and not self.table.text(column).any()

    def _unlike_the_pixels(self) -> list[int]:
        """The columns that the header does not name as it does most."""
        if not self.names or not self.pixels or (self.fits(len(self.pixels)) and not self.pixel_form):
            return []
        forms = {column: _form(self.names[column]) for column in self.pixels}
        usual, total = Counter(forms.values()).most_common(1)[0]
        if 2 * total > len(forms) and total > 1:
            return [column for column, form in forms.items() if form != usual]
        return [column for column in self.pixels if self.names[column] in LABEL_NAMES]

    @property
    def pixel_form(self) -> bool:
        return (
            bool(self.names and self.pixels) and _form(self.names[self.pixels[len(self.pixels) // 2]]) in _PIXEL_FORMS
        )

    def _lacks_a_pixel(self) -> bool:
        """Whether the columns make an image only along with some that are empty."""
        texts = [column for column in self.pixels if self._is_text(column)]
        return self.fits(len(self.pixels)) and all(map(self._is_empty, texts[:OUTER_COLUMNS]))

    def take_others(self) -> None:
        """Those that are named unlike the pixels, and text that stands before or after them."""
        others = self.take(self._unlike_the_pixels())
        if not self.pixel_form and not self._lacks_a_pixel():
            outer = self.pixels[:OUTER_COLUMNS] + self.pixels[OUTER_COLUMNS:][-OUTER_COLUMNS:]
            others += self.take([column for column in outer if self._is_text(column)])
        others = [column for column in sorted(others) if not self._is_empty(column)]
        self.ids += [column for column in others if self._is_text(column) and self._is_id(column)]
        self.others = [column for column in others if column not in self.ids]

    def sort_pixels(self) -> None:
        """pixel10 goes after pixel9, wherever a program that sorted the columns has put it."""
        forms = {_form(self.names[column]) for column in self.pixels} if self.names else set()
        are_distinct = len({self.names[column] for column in self.pixels if self.names}) == len(self.pixels)
        if are_distinct and len(forms) == 1 and all(form.count("0") == 1 or form in _PIXEL_FORMS for form in forms):
            self.pixels.sort(key=lambda column: natural_key(self.names[column]))

    def _take_id(self, column: int) -> None:
        self.ids = [*self.ids, *self.take([column])]
        self.notes.append(f"left out {self.title(column)}, which numbers the rows and so is no label")

    def _might_be_id(self, end: int) -> bool:
        values, rows = self._among(self.pixels).values, self.sample.rows
        return evidence.might_be_id(values[:, end], rows) and evidence.unlikeness(values, end) >= evidence.MOSTLY

    def take_unnamed_ids(self, spare: int) -> None:
        """A doubtful one goes only if there is a column more than the pixels and `spare` others."""
        for end in (0, 0, -1):
            width = len(self.pixels)
            if width <= FEWEST_PIXELS or (self.fits(width) and (self.count or width < SURELY_PIXELS)):
                return
            is_surplus = not self.fits(width) and not self.fits(width - spare) and self.fits(width - spare - 1)
            if self._is_id(self.pixels[end]) or (is_surplus and self._might_be_id(end)):
                self._take_id(self.pixels[end])

    def _check_ends(self) -> None:
        """A count of columns that makes a square can be chance."""
        values = self._among(self.pixels).values
        for end in (0, -1):
            if evidence.is_no_pixel(values, end):
                raise DataError(
                    f"{self.table.name}: {self.title(self.pixels[end])} does not look like a pixel, and without it "
                    "the rest make no square. Give the image's size with `shape=(H, W)`, and the label's place "
                    "with `label_column=`."
                )

    def take_one_hot(self, fewest_classes: int) -> list[int]:
        if 1 < len(self.others) <= MOST_NAMED_FLAGS and are_one_hot(self.table, self.others):
            self.are_flags_named = bool(self.names)
            return self.take(self.others)
        return self.take(self._flags(self.pixels, fewest_classes))

    def _flags(self, columns: list[int], fewest_classes: int) -> list[int]:
        """Blank pixels pass for flags too, so of several widths the one that leaves pictures wins."""
        possible = []
        for count in range(2, min(len(columns), MOST_ONE_HOT_COLUMNS + 1)):
            if self.fits(len(columns) - count):
                found = [end for end in (columns[:count], columns[-count:]) if self._are_flags(end, fewest_classes)]
                possible += found if len(found) == 1 else []
        if len(possible) < 2:
            return possible[0] if possible else []
        sides = {square_shape(len(columns) - len(flags)): flags for flags in possible}
        by_side = {shape[1] * math.prod(shape[2:]): flags for shape, flags in sides.items() if shape}
        smoothness = Smoothness(self._among(columns).values)
        shown = list(filter(smoothness.shows_rows_of, by_side))
        best = by_side[smoothness.smoothest(shown)] if shown else possible[0]
        if best != possible[0] and len(self.sample.rows) < evidence.DIGITS:
            raise DataError(
                f"{self.table.name}: could have {len(possible[0])} or {len(best)} one-hot columns. "
                "Give the size of an image with `shape=(H, W)`."
            )
        return best

    def _has_flags_after_an_id(self) -> bool:
        flags = self._flags(self.pixels[1:], fewest_classes=2)
        rest = self._among([column for column in self.pixels if column not in flags])
        return bool(flags) and (
            evidence.is_no_pixel(rest.values, 0) or evidence.counts_rows(rest.values[:, 0], rest.rows)
        )

    def _are_flags(self, columns: list[int], fewest_classes: int) -> bool:
        flags = self._among(columns).values
        return evidence.is_one_hot(flags) and int(flags.any(axis=0).sum()) >= fewest_classes

    def outer_label(self) -> int | None:
        ends = {"first": self.pixels[0], "last": self.pixels[-1]}
        sample = self._among(self.pixels)
        side = evidence.label_side(sample)
        if side is None and len(sample.rows) < self.table.shape[0]:  # a rare class may have escaped the sample
            outer = whole_columns(self.table, self.pixels[:3] + self.pixels[3:][-3:])
            side = evidence.label_side(Sample(np.arange(len(outer)), outer))
        if side is None and evidence.are_centred_zeros(sample.values):
            side = "first"
        return ends[side] if side else None

    def _label_among_others(self) -> list[int]:
        unnamed = [column for column in self.others if not (self.names and NO_LABEL.fullmatch(self.names[column]))]
        possible = [
            column
            for column in unnamed
            if self._is_text(column) or evidence.could_be_labels(np.nan_to_num(self._cells(column)), self.sample.rows)
        ]
        doubtful = [column for column in unnamed if column not in possible]
        if len(possible) > 1 or (doubtful and not possible and len(self.sample.rows) < evidence.DISTINCT_IDS):
            raise self.unsettled(possible or doubtful)
        return self.take(possible)

    def take_shown_label(self) -> list[int]:
        self.take_unnamed_ids(spare=1)
        if len(self.pixels) > SURELY_PIXELS and self._might_be_id(0) and self._has_flags_after_an_id():
            self._take_id(self.pixels[0])
        if flags := self.take_one_hot(fewest_classes=2):
            self._check_ends()
            return flags
        width = len(self.pixels)
        if width <= FEWEST_PIXELS or self.fits(width):
            if width >= SURELY_PIXELS and width != evidence.MNIST_SIDE**2 and not self.count and not self.names:
                self._check_ends()
            return self._label_among_others()
        has_one_spare = self.fits(width - 1)
        if not has_one_spare and width > SURELY_PIXELS and self._flags(self.pixels, fewest_classes=1):
            raise DataError(
                f"{self.table.name}: seems to have one-hot labels, but they are all of one class. "
                'If so, pass `label_column="one-hot"`.'
            )
        if not has_one_spare and (self.others or width < math.isqrt(SURELY_PIXELS) * 2):
            return self._label_among_others()
        if (column := self.outer_label()) is not None:
            if self.others and len(self.sample.rows) == 1:
                raise self.unsettled([column, *self.others])
            return self.take([column])
        if has_one_spare and (width > SURELY_PIXELS or self.count):
            raise DataError(
                f"{self.table.name}: has one column more than its pixels, and neither the first nor the last is "
                'clearly the label. Say which with `label_column="first"` or `label_column="last"`, or leave out '
                'a column of ids with `label_column="none"`.'
            )
        return []

    def drop_unwanted_label(self) -> None:
        """With no labels wanted, the column that holds them is still no pixel."""
        self.take_unnamed_ids(spare=0)
        width = len(self.pixels)
        if self.fits(width) or (width <= SURELY_PIXELS and not self.count):
            return
        if not self.take_one_hot(fewest_classes=1) and self.fits(width - 1):
            column = self.outer_label()
            self.take([] if column is None else [column])
            self.take_unnamed_ids(spare=0)


def _shape_in_header(header: Sequence[str] | None) -> tuple[int, int] | None:
    """A header of 1x1, 1x2, ... has the size among its names."""
    places = [
        (int(found[1]), int(found[2])) for name in header or () if (found := _ROW_X_COLUMN.fullmatch(name.lower()))
    ]
    if not places:
        return None
    rows, columns = (len(set(numbers)) for numbers in zip(*places, strict=True))
    return (rows, columns) if rows * columns == len(places) else None


def _take_label(columns: _Columns, stated: str | None) -> list[int]:
    labels = []
    if stated in (None, "none"):
        try:
            labels = columns.take_named_label()
        except DataError:
            if stated is None:
                raise
    elif stated != "one-hot":
        labels = columns.take_stated_label(stated)
    columns.take_others()
    columns.sort_pixels()
    if stated == "none":
        columns.drop_unwanted_label()
        return []
    if labels:
        columns.take_unnamed_ids(spare=0)
        return labels
    if stated == "one-hot":
        columns.take_unnamed_ids(spare=0)
        if flags := columns.take_one_hot(fewest_classes=1):
            return flags
        raise DataError(
            f"{columns.table.name}: neither its first nor its last columns are one-hot flags beside the pixels of an "
            "image. Give the image's size with `shape=(H, W)`, or correct `label_column=`."
        )
    labels = columns.take_shown_label()
    if len(labels) == 1:
        columns.notes.append(f"took {columns.title(labels[0])} as the label")
    elif labels:
        place = "first" if columns.pixels and labels[0] < columns.pixels[0] else "last"
        columns.notes.append(f"took the {place} {len(labels)} columns as one-hot labels")
    return labels


def find_layout(table: Table, sample: Sample, label_column: str | None, shape: tuple[int, ...] | None) -> Layout:
    """`label_column` and `shape` are what the caller or a sidecar has stated."""
    in_header = _shape_in_header(table.header)
    known = shape or in_header
    columns = _Columns(table, sample, math.prod(known) if known else None)
    columns.take_named_ids()
    split = columns.take_split()
    labels = _take_label(columns, label_column and label_column.casefold())
    if columns.others:
        columns.notes.append(f"left out {list_text(map(columns.title, columns.others), 3)}")
    flag_names = table.header if columns.are_flags_named else None
    ids = columns.ids[-1] if columns.ids else None
    return Layout(labels, columns.pixels, ids, split, in_header, flag_names, columns.pixel_form, columns.notes)
