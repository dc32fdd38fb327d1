"""The cells of a label column as whole numbers or names, with the faults that they may have."""

import re
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from idxkit.base.arrays import MAX_EXACT_INTEGER, Array, smallest_integer
from idxkit.dataset.classes import distinct_names
from idxkit.errors import QUOTED_CHARACTERS, DataError
from idxkit.formats.contents import NUMBER, Table

MOST_STRAYS = 1 / 3  # words in a larger share of the rows are class names
_EMPTY = 'the label is empty. Fill it in, or read the images alone with `label_column="none"`.'
_MISSING = re.compile(r"n/a|nan?|<na>|null|none|\?|#.+[!?]|#n/a", re.IGNORECASE)  # the last two are spreadsheets'


def is_missing(text: str) -> bool:
    """Whether programs write this for a value that they lack."""
    return bool(_MISSING.fullmatch(text))


def are_all_missing(table: Table, column: int) -> bool:
    """As in a test set whose labels are kept secret."""
    if table.first_words.get(column) != 0:
        return False
    return all(not text.strip() or is_missing(text.strip()) for text in set(table.text(column).tolist()))


def refuse_cell(table: Table, row: int, column: int, problem: str) -> NoReturn:
    """`problem` may show the cell as {text}."""
    cell = table.cell(int(row), column)
    text = cell.text.strip()[:QUOTED_CHARACTERS]
    if not text:
        problem = _EMPTY
    raise DataError(f"{cell.place}: {problem.format(text=text)}")


def _whole_numbers(table: Table, column: int, rows: Array, numbers: Array) -> Array:
    if numbers.dtype.kind == "f":
        numbers = numbers.astype(np.float64)
        is_wrong = (np.rint(numbers) != numbers) | (np.abs(numbers) > MAX_EXACT_INTEGER)
    else:
        is_wrong = numbers.astype(np.int64) != numbers
    if is_wrong.any():
        problem = "the label {text} is not a whole number. Correct it, or name another column with `label_column=`."
        refuse_cell(table, rows[is_wrong.argmax()], column, problem)
    return numbers.astype(smallest_integer(numbers))


def _stray_words(names: list[str], is_word: Array, places: Array) -> Array:
    """Which of `names` are mistakes among numbers. Taken as classes, they would renumber every other."""
    are_missing = np.array([is_missing(name) for name in names])
    word_rows = is_word[places]
    if word_rows.all() or (word_rows.mean() > MOST_STRAYS and (is_word & ~are_missing).any()):
        return np.zeros(len(names), bool)
    follow_the_numbers = word_rows[word_rows.argmax() :].all()
    if not follow_the_numbers:
        return is_word
    is_letter = np.array([len(name) == 1 and name.isalpha() for name in names])
    is_lone_word = is_word & ~is_letter & (np.bincount(places) == 1)  # such as a last line of totals
    return np.asarray(are_missing | is_lone_word)


def labels_in_text(table: Table, column: int, rows: Array, confirmed: bool) -> Array:
    names, places = distinct_names(table.text(column)[rows].tolist())
    if (is_empty := np.array([not name.strip() for name in names])).any():
        refuse_cell(table, rows[is_empty[places].argmax()], column, _EMPTY)
    is_word = np.array([not NUMBER.fullmatch(name) for name in names], bool)
    if not is_word.any():
        numbers = np.array([float(name.replace(",", ".")) for name in names])
        return _whole_numbers(table, column, rows, numbers[places])
    if (listed := table.class_names.get(column)) and "?" in names and "?" not in listed:
        refuse_cell(table, rows[(places == names.index("?")).argmax()], column, _EMPTY.replace("empty", "missing"))
    if not confirmed and (strays := _stray_words(names, is_word, places)).any():
        problem = (
            "the label {text!r} is not a number. Correct it, or if it is a class name, "
            "confirm the column with `label_column=`."
        )
        refuse_cell(table, rows[strays[places].argmax()], column, problem)
    return np.asarray(np.array(names)[places])


def labels_in_rows(table: Table, column: int, rows: Array, confirmed: bool) -> Array:
    """The labels in these rows. Other rows may hold anything."""
    if not len(rows):
        return np.empty(0, np.uint8)
    if column not in table.first_words:
        numbers = np.concatenate([block.numbers(columns=[column])[:, 0] for block in table.blocks()])
        if numbers.dtype.kind in "biuf":
            return _whole_numbers(table, column, rows, numbers[rows])
    return labels_in_text(table, column, rows, confirmed)


def listed_names(table: Table, column: int, values: Array) -> Sequence[str] | None:
    """The class names that the file lists for a column. ARFF's {1, 2, 3} lists the labels themselves, and no names."""
    listed = table.class_names.get(column)
    if not listed or values.dtype.kind == "U" or not all(map(NUMBER.fullmatch, listed)):
        return listed
    are_the_labels = np.isin(values, [float(name.replace(",", ".")) for name in listed]).all()
    return None if are_the_labels else listed
