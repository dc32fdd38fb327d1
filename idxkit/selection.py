"""Choosing, splitting and joining the rows of datasets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array, smallest_integer
from idxkit.dataset import Dataset, class_name
from idxkit.dataset.rows import JoinedRows
from idxkit.dataset.units import as_pictures
from idxkit.errors import DataError, UsageError, list_text, shape_text


def select(
    data: Dataset,
    *,
    classes: Sequence[int | str] = (),
    shuffle: bool = False,
    seed: int = 0,
    skip: int = 0,
    limit: int | None = None,
) -> Dataset:
    """Keep `classes` (numbers or names), shuffle, skip, then limit: in that order."""
    if classes:
        labels = data.require_labels("choosing classes")
        names = {class_name(label, data.class_names): label for label in data.class_counts()}
        known = {str(label): label for label in names.values()} | names
        if unknown := [text for text in map(str, classes) if text not in known]:
            raise DataError(f"{data.name}: has no class {list_text(unknown)}. It has {list_text(names, 62)}.")
        data = data[np.isin(labels, [known[str(wanted)] for wanted in classes])]
    if shuffle:
        data = data[np.random.default_rng(seed).permutation(len(data))]
    return data if not skip and limit is None else data[skip : None if limit is None else skip + limit]


def held_out(labels: Array, fraction: float, seed: int = 0) -> Array:
    """A mask over `fraction` of the rows, in equal share from each class, and never a whole class."""
    if not 0 < fraction < 1:
        raise UsageError(f"the share to hold out must be between 0 and 1, not {fraction}.")
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    counts = np.unique(labels, return_counts=True)[1]
    ends = np.cumsum(counts)
    shares = np.minimum(np.diff(np.rint(ends * fraction), prepend=0), counts - 1)
    mask = np.empty(len(labels), bool)
    mask[order] = np.arange(len(labels)) < np.repeat(ends - counts + shares, counts)
    return mask


def split(data: Dataset, fraction: float, seed: int = 0) -> tuple[Dataset, Dataset]:
    """The rest, and a seeded stratified `fraction`, each in its original order."""
    mask = held_out(np.zeros(len(data), np.uint8) if data.labels is None else data.labels, fraction, seed)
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


def concatenate(parts: Sequence[Dataset]) -> Dataset:
    """One dataset from several. Classes are matched by name where they have names."""
    first = parts[0]
    if len(parts) == 1:
        return first

    def kind(data: Dataset) -> str:
        labelled = "unlabelled" if data.labels is None else "labelled"
        return f"{labelled} {shape_text(data.image_shape)} {'float' if data.rows.dtype.kind == 'f' else 'integer'}"

    names: list[str] | None = None
    labels = []
    for part in parts:
        if kind(part) != kind(first):
            raise DataError(
                f"{part.name}: holds {kind(part)} images, but {first.name} holds {kind(first)} ones. "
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
    return list(map(int, np.unique(data.require_labels("showing each class"), return_index=True)[1]))


class Example(NamedTuple):
    row: int
    name: str | None  # of its class
    image: Array


def examples(data: Dataset, rows: Sequence[int]) -> list[Example]:
    """These rows, to look at."""
    if (last := max(rows, default=0)) >= len(data):
        raise DataError(f"{data.name}: has {len(data):,} rows, counted from 0, so there is no row {last}.")
    names = [None if data.labels is None else class_name(int(data.labels[row]), data.class_names) for row in rows]
    return list(map(Example, rows, names, as_pictures(data[list(rows)].images)))
