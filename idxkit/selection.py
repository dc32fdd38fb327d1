"""Choosing, splitting and joining the rows of datasets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array, smallest_integer
from idxkit.dataset import Dataset, class_name
from idxkit.dataset.rows import JoinedRows
from idxkit.dataset.units import as_pictures
from idxkit.errors import DataError, UsageError, list_text, shape_text

MAX_LISTED_CLASSES = 62  # all of EMNIST ByClass, the largest in the catalog


def _rows_in_classes(data: Dataset, classes: Sequence[int | str]) -> Array:
    labels = data.require_labels("choosing classes")
    by_name = {class_name(label, data.class_names): label for label in data.class_counts()}
    by_number = {str(label): label for label in by_name.values()}
    known = by_number | by_name  # a name such as "2" wins over the label of that number
    wanted = [str(one) for one in classes]
    if unknown := [text for text in wanted if text not in known]:
        raise DataError(
            f"{data.name}: has no class {list_text(unknown)}. It has {list_text(by_name, MAX_LISTED_CLASSES)}."
        )
    return np.isin(labels, [known[text] for text in wanted])


def select(
    data: Dataset,
    *,
    classes: Sequence[int | str] = (),
    shuffle: bool = False,
    seed: int = 0,
    skip: int = 0,
    limit: int | None = None,
) -> Dataset:
    """Keep some classes, shuffle, skip, then limit: in that order. No image is read.

    Parameters
    ----------
    data : Dataset
    classes : list of int or str
        Labels or class names. The default keeps every class. Labels keep their numbers.
    shuffle : bool
    seed : int
        The same seed gives the same shuffle.
    skip : int
        Leave out this many rows from the start.
    limit : int, optional
        Keep at most this many rows.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> select(idxkit.load("test"), classes=[1, 7], limit=4).labels.tolist()
    [7, 1, 1, 1]
    """
    if classes:
        data = data[_rows_in_classes(data, classes)]
    if shuffle:
        data = data[np.random.default_rng(seed).permutation(len(data))]
    if limit is not None:
        return data[skip : skip + limit]
    if skip:
        return data[skip:]
    return data


def held_out(labels: Array, fraction: float, seed: int = 0) -> Array:
    """A mask over `fraction` of the rows, in equal share from each class, and never a whole class."""
    if not 0 < fraction < 1:
        raise UsageError(f"the share to hold out must be between 0 and 1, not {fraction}.")
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.unique(labels, return_counts=True)[1]
    ends = np.cumsum(counts)
    starts = ends - counts
    # Rounding the running total keeps the classes' rounding errors from adding up.
    shares = np.diff(np.rint(ends * fraction), prepend=0)
    shares = np.minimum(shares, counts - 1)
    mask = np.empty(len(labels), bool)
    mask[by_class] = np.arange(len(labels)) < np.repeat(starts + shares, counts)
    return mask


def split(data: Dataset, fraction: float, seed: int = 0) -> tuple[Dataset, Dataset]:
    """Hold out the same share of each class at random. No image is read.

    Parameters
    ----------
    data : Dataset
        With or without labels.
    fraction : float
        The share to hold out, between 0 and 1. At least one row of each class stays in the rest.
    seed : int
        The same seed holds out the same rows.

    Returns
    -------
    rest, held_out : Dataset
        Each in its original order.

    Examples
    --------
    >>> rest, validation = split(idxkit.load("train"), 0.1)
    >>> len(rest), len(validation)
    (54000, 6000)
    """
    labels = np.zeros(len(data), np.uint8) if data.labels is None else data.labels
    mask = held_out(labels, fraction, seed)
    return data[~mask], data[mask]


def renumbered(data: Dataset, names: Sequence[str] | None) -> Dataset:
    """`data` with the label numbers that `names` gives its classes; classes new to `names` go last."""
    if data.labels is None or not names or not data.class_names or list(names) == data.class_names:
        return data
    present, places = np.unique(data.labels, return_inverse=True)
    texts = [class_name(int(label), data.class_names) for label in present]
    merged = [*names, *dict.fromkeys(text for text in texts if text not in names)]
    numbers = np.array([merged.index(text) for text in texts], np.int64)
    return data.replace(labels=numbers.astype(smallest_integer(numbers))[places], class_names=merged)


def _kind(data: Dataset) -> str:
    """What datasets must share to be joined."""
    labelled = "unlabelled" if data.labels is None else "labelled"
    numbers = "float" if data.rows.dtype.kind == "f" else "integer"
    return f"{labelled} {shape_text(data.image_shape)} {numbers}"


def concatenate(parts: Sequence[Dataset]) -> Dataset:
    """Join datasets, one after another. No image is read.

    Parameters
    ----------
    parts : list of Dataset
        At least one. They have one image shape, are all labelled or all not, and hold all integers or all floats.

    Returns
    -------
    Dataset
        Classes that have names are matched by name, and keep the number that they had first.

    Examples
    --------
    >>> len(concatenate([idxkit.load("train"), idxkit.load("test")]))
    70000
    """
    first = parts[0]
    if len(parts) == 1:
        return first
    names: list[str] | None = None
    labels = []
    for part in parts:
        if _kind(part) != _kind(first):
            raise DataError(
                f"{part.name}: holds {_kind(part)} images, but {first.name} holds {_kind(first)} ones. "
                "Convert them separately."
            )
        part = renumbered(part, names)
        names = part.class_names or names
        if part.labels is not None:
            labels.append(part.labels)
    return Dataset(
        JoinedRows([part.rows for part in parts]),
        np.concatenate(labels) if labels else None,
        names,
        name=" + ".join(part.name for part in parts),
        files=[file for part in parts for file in part.files],
        notes=[note for part in parts for note in part.notes],
    )


def first_of_each_class(data: Dataset) -> list[int]:
    _, rows = np.unique(data.require_labels("showing each class"), return_index=True)
    return [int(row) for row in rows]


class Example(NamedTuple):
    row: int
    name: str | None  # of its class
    image: Array


def examples(data: Dataset, rows: Sequence[int]) -> list[Example]:
    """These rows, to look at."""
    last = max(rows, default=0)
    if last >= len(data):
        raise DataError(f"{data.name}: has {len(data):,} rows, counted from 0, so there is no row {last}.")
    names = [None if data.labels is None else class_name(int(data.labels[row]), data.class_names) for row in rows]
    return list(map(Example, rows, names, as_pictures(data[list(rows)].images)))
