"""Whether two sources hold the same data, and where they first differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.streams import PathLike
from idxkit.dataset import Dataset, class_name
from idxkit.dataset.plain import Rowless, array_text, whole_shape
from idxkit.errors import list_text
from idxkit.sources.arrays import load_each, read_each
from idxkit.sources.likeness import differing, row_hashes, row_spans, value_hint
from idxkit.sources.loading import Loader


class Difference(NamedTuple):
    """One way in which two sources differ.

    Attributes
    ----------
    kind : "shape", "rows", "values", "labels", "class_names" or "splits"
    message : str
    first, second
        What each has there: its shape, its number of rows, a value, a class name, or whether it has any.
    place : tuple of int or None
        Of the first value or label that differs: its row, then its position in that row.
    rows : int or None
        How many rows differ in this way.
    """

    kind: str
    message: str
    first: object
    second: object
    place: tuple[int, ...] | None = None
    rows: int | None = None


class Comparison(NamedTuple):
    """What `compare` found.

    Attributes
    ----------
    differences : list of Difference
    remarks : list of str
        What differs without making it other data: the type, and the numbering of the classes.
    hint : str or None
        A likely cause, such as a transposition.
    """

    differences: list[Difference]
    remarks: list[str]
    hint: str | None

    @property
    def same(self) -> bool:
        """Whether the two hold the same data."""
        return not self.differences


def _rows_line_up(first: Dataset, second: Dataset) -> bool:
    if isinstance(first, Rowless) or isinstance(second, Rowless):
        return whole_shape(first) == whole_shape(second)
    return first.image_shape == second.image_shape


def _shape_difference(first: Dataset, second: Dataset) -> Difference | None:
    if whole_shape(first) == whole_shape(second):
        return None
    if _rows_line_up(first, second):
        message = f"{first.name} has {len(first):,} rows, and {second.name} has {len(second):,}"
        return Difference("rows", message, len(first), len(second))
    message = f"{first.name} holds {array_text(first)}, and {second.name} holds {array_text(second)}"
    return Difference("shape", message, whole_shape(first), whole_shape(second))


def _value_texts(first: np.generic, second: np.generic) -> tuple[str, str]:
    """The shortest texts of 0.1 as float32 and as float64 are alike, so floats of two types get all their digits."""
    if first.dtype != second.dtype:
        return str(first.item()), str(second.item())
    return str(first), str(second)


def _value_difference(first: Dataset, second: Dataset) -> Difference | None:
    """Among the rows that both have."""
    shared, count, index = min(len(first), len(second)), 0, None
    for span in row_spans(first, shared):
        blocks = first.rows[span], second.rows[span]
        differs = differing(*blocks)
        if not differs.any():
            continue
        count += int(np.count_nonzero(differs.reshape(len(differs), -1).any(axis=1)))
        if index is None:
            row, *position = map(int, np.unravel_index(differs.argmax(), differs.shape))
            one, other = (block[row, *position] for block in blocks)
            index = (span.start + row, *position)
    if index is None:
        return None
    one_text, other_text = _value_texts(one, other)
    message = f"{one_text} in {first.name}, {other_text} in {second.name}"
    if isinstance(first, Rowless):
        return Difference("values", f"the value is {message}", one.item(), other.item(), (), count)
    place = f"row {index[0]} at {position}" if position else f"row {index[0]}"
    message = f"the values differ in {count:,} of {shared:,} rows, first in {place}: {message}"
    return Difference("values", message, one.item(), other.item(), index, count)


def _has_names(data: Dataset) -> bool:
    return any(class_name(label, data.class_names) != str(label) for label in data.class_counts())


def _classes(data: Dataset, labels: Array, numbers: dict[str, int]) -> Array:
    """Each row's class as its number in `numbers`, which gains the names that are new to it."""
    present = list(data.class_counts())
    table = np.array([numbers.setdefault(class_name(label, data.class_names), len(numbers)) for label in present])
    return np.asarray(
        table.astype(np.min_scalar_type(len(numbers)))[np.searchsorted(np.array(present, labels.dtype), labels)]
    )


class _Labels(NamedTuple):
    """What comparing the labels found, and each side's classes in one numbering."""

    differences: tuple[Difference, ...] = ()
    remark: str | None = None
    classes: tuple[Array, Array] | tuple[None, None] = (None, None)


def _only_one_has(kind: str, first: Dataset, second: Dataset, first_has: bool) -> Difference:
    message = f"only {first.name if first_has else second.name} has {kind.replace('_', ' ')}"
    return Difference(kind, message, first_has, not first_has)


def _label_differences(first: Dataset, second: Dataset, differs: Array) -> tuple[Difference, ...]:
    if not differs.any():
        return ()
    row, count = int(differs.argmax()), int(np.count_nonzero(differs))
    one, other = (class_name(int(data.require_labels("diff")[row]), data.class_names) for data in (first, second))
    message = (
        f"the labels differ in {count:,} of {len(differs):,} rows, first in row {row}: "
        f"{one} in {first.name}, {other} in {second.name}"
    )
    return (Difference("labels", message, one, other, (row,), count),)


def _compare_labels(first: Dataset, second: Dataset) -> _Labels:
    if first.labels is None and second.labels is None:
        return _Labels()
    if first.labels is None or second.labels is None:
        return _Labels((_only_one_has("labels", first, second, first.labels is not None),))
    shared = slice(min(len(first), len(second)))
    numbers: dict[str, int] = {}
    classes = _classes(first, first.labels, numbers), _classes(second, second.labels, numbers)
    names_differ = classes[0][shared] != classes[1][shared]
    numbers_differ = first.labels[shared] != second.labels[shared]
    if not names_differ.any():
        remark = "the classes are the same by name, but are numbered differently" if numbers_differ.any() else None
        return _Labels((), remark, classes)
    if _has_names(first) == _has_names(second):
        remark = None if numbers_differ.any() else "the label numbers are the same, but their names are not"
        return _Labels(_label_differences(first, second, names_differ), remark, classes)
    unnamed = _only_one_has("class_names", first, second, _has_names(first))
    remark = None if numbers_differ.any() else "the label numbers are the same"
    by_number = _label_differences(first.replace(class_names=None), second.replace(class_names=None), numbers_differ)
    return _Labels((unnamed, *by_number), remark, (first.labels, second.labels))


def _order_hint(first: Dataset, second: Dataset, labels: _Labels) -> str | None:
    dtype = np.result_type(first.rows.dtype, second.rows.dtype)
    (values, labelled), (other_values, other_labelled) = (
        row_hashes(data, dtype, classes) for data, classes in zip((first, second), labels.classes, strict=True)
    )
    if values != other_values:
        return None
    if labelled != other_labelled:
        return "they hold the same images in another order, but the labels did not move with them"
    return "they hold the same rows in another order"


def _hint(first: Dataset, second: Dataset, values: Difference | None, labels: _Labels) -> str | None:
    if values is None and _rows_line_up(first, second):
        return None
    if hint := value_hint(first, second):
        return hint
    could_be_reordered = values is not None and values.rows != 1 and len(first) == len(second)
    return _order_hint(first, second, labels) if could_be_reordered else None


def compare(first: Dataset, second: Dataset) -> Comparison:
    """Find whether two datasets hold the same data, reading a block at a time.

    Values are compared exactly, whatever their types; NaN equals NaN. Classes are compared by name.

    Parameters
    ----------
    first, second : Dataset

    Returns
    -------
    Comparison
        With `same`, and the `differences`, `remarks` and `hint` that `idxkit diff` prints.

    Examples
    --------
    >>> test = idxkit.load("test")
    >>> compare(test, test[::-1]).hint
    'they hold the same rows in another order'
    """
    shape = _shape_difference(first, second)
    values = _value_difference(first, second) if _rows_line_up(first, second) else None
    labels = _compare_labels(first, second)
    remarks = []
    if shape and shape.kind == "rows" and not values and not labels.differences and len(first) and len(second):
        remarks.append(f"their first {min(len(first), len(second)):,} rows are the same")
    if first.rows.dtype.name != second.rows.dtype.name:
        remarks.append(f"{first.name} is {first.rows.dtype.name}, and {second.name} is {second.rows.dtype.name}")
    if labels.remark:
        remarks.append(labels.remark)
    differences = [found for found in (shape, values, *labels.differences) if found]
    return Comparison(differences, remarks, _hint(first, second, values, labels))


def _with_split(found: Comparison, split: str) -> Comparison:
    differences = [one._replace(message=f"in the {split} split, {one.message}") for one in found.differences]
    return found._replace(differences=differences)


def compare_sources(sources: Sequence[PathLike], loader: Loader) -> tuple[list[Dataset], Comparison]:
    """`compare` for two sources, split by split if both have several. Also gives what was read."""
    (first, first_found), (second, second_found) = read_each(sources, loader)
    mine, theirs = loader.splits_to_visit(sources[0], first_found), loader.splits_to_visit(sources[1], second_found)
    if not mine or not theirs:
        return [first, second], compare(first, second)
    parts, each = [], []
    for split in filter(theirs.__contains__, mine):
        pair = load_each(sources, loader.requiring(split))
        each.append(_with_split(compare(*pair), split))
        parts += pair
    differences = [one for found in each for one in found.differences]
    if mine != theirs:
        message = f"{first.name} has the splits {list_text(mine)}, and {second.name} has {list_text(theirs)}"
        differences.append(Difference("splits", message, mine, theirs))
    remarks = [f"compared the splits {list_text(filter(theirs.__contains__, mine))}"]
    remarks += dict.fromkeys(remark for found in each for remark in found.remarks)
    return parts, Comparison(differences, remarks, next((found.hint for found in each if found.hint), None))
