"""The columns of a table, sorted out by their names and by whether they hold text."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from idxkit.base.arrays import Array
from idxkit.dataset import natural_key, square_shape
from idxkit.errors import DataError, list_text
from idxkit.formats.contents import Table
from idxkit.formats.interpret import label_evidence as evidence
from idxkit.formats.interpret.label_tables import LABEL_NAMES
from idxkit.formats.interpret.names import split_named
from idxkit.formats.interpret.sampling import Sample

FEWEST_PIXELS = 4
OUTER_COLUMNS = 8  # at each end, where text can be something other than a faulty pixel
TEXT_SHARE = 1 / 3  # fewer words than this in a column of numbers are mistakes
ID_NAME = re.compile(r"|id|idx|(image|img|row|sample)[ _]?id|index|row|file[ _]?(name)?|path|unnamed: [0-9.]+")
SPLIT_COLUMNS = ("usage", "split", "set", "subset")
_SUREST_NAMES = ("label", "labels")
_PIXEL_FORMS = ("pixel0", "0x0")


def _form(name: str) -> str:
    return re.sub(r"[0-9]+", "0", name)


class Columns:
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
        if missing == 1 and (self.is_id(0) or evidence.counts_rows(self.cells(0), self.sample.rows)):
            return ["", *names]  # as R writes its row names
        self.notes.append(f"did not use its header, which has {len(names):,} names for {len(self.pixels):,} columns")
        return []

    def cells(self, column: int) -> Array:
        return self.sample.values[:, column]

    def among(self, columns: Sequence[int]) -> Sample:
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

    def is_text(self, column: int) -> bool:
        return column in self.table.first_words and bool(np.isnan(self.cells(column)).mean() > TEXT_SHARE)

    def is_id(self, column: int) -> bool:
        """Of an outer column of the pixels, or of one of text."""
        if not self.is_text(column):
            place = 0 if column == self.pixels[0] else -1
            return evidence.is_id(self.among(self.pixels).values, self.sample.rows, place)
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
        return self.is_text(column) and not self.table.text(column).any()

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
        texts = [column for column in self.pixels if self.is_text(column)]
        return self.fits(len(self.pixels)) and all(map(self._is_empty, texts[:OUTER_COLUMNS]))

    def take_others(self) -> None:
        """Those that are named unlike the pixels, and text that stands before or after them."""
        others = self.take(self._unlike_the_pixels())
        if not self.pixel_form and not self._lacks_a_pixel():
            outer = self.pixels[:OUTER_COLUMNS] + self.pixels[OUTER_COLUMNS:][-OUTER_COLUMNS:]
            others += self.take([column for column in outer if self.is_text(column)])
        others = [column for column in sorted(others) if not self._is_empty(column)]
        self.ids += [column for column in others if self.is_text(column) and self.is_id(column)]
        self.others = [column for column in others if column not in self.ids]

    def sort_pixels(self) -> None:
        """pixel10 goes after pixel9, wherever a program that sorted the columns has put it."""
        forms = {_form(self.names[column]) for column in self.pixels} if self.names else set()
        are_distinct = len({self.names[column] for column in self.pixels if self.names}) == len(self.pixels)
        if are_distinct and len(forms) == 1 and all(form.count("0") == 1 or form in _PIXEL_FORMS for form in forms):
            self.pixels.sort(key=lambda column: natural_key(self.names[column]))
