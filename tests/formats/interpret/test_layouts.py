"""Datasets written in seeded layouts: each is read right or refused, and a plain one is never refused."""

import pickle
import random
from typing import NamedTuple

import numpy as np
import pytest
import scipy.io

import idxkit
from idxkit.errors import DataError

SCALES = {
    "bytes": lambda pixels: pixels,
    "over 255": lambda pixels: pixels / 255,
    "over 256": lambda pixels: pixels / 256,
    "-1 to 1": lambda pixels: pixels / 127.5 - 1,
}


class Layout(NamedTuple):
    rows: int
    classes: str
    order: str
    side: int
    background: str
    inverted: bool
    scale: str
    place: str
    ids: str
    header: str
    format: str

    @classmethod
    def drawn_from(cls, chance):
        return cls(
            chance.choice([1, 2, 3, 5, 10, 12, 30, 30, 150]),
            chance.choice(["ten", "ten", "two", "rare", "one", "many", "names"]),
            chance.choice(["shuffled", "sorted"]),
            chance.choice([28, 14, 14]),
            chance.choice(["blank", "blank", "grey", "dark noise", "noise", "binary"]),
            chance.random() < 0.3,
            chance.choice([*SCALES, "bytes", "bytes"]),
            chance.choice(["first", "first", "last", "last", "none", "one-hot first", "one-hot last"]),
            chance.choice(["", "", "", "from 0", "from 1", "scattered"]),
            chance.choice(["", "", "named", "numbered", "V"]),
            chance.choice(["csv", "csv", "csv", "npy", "mat", "pkl"]),
        )


def labels_for(layout, rng):
    count = layout.rows
    labels = {
        "ten": rng.integers(0, 10, count),
        "names": rng.integers(0, 10, count),
        "two": rng.integers(0, 2, count),
        "rare": np.where(np.arange(count) == count // 2, 3, 0),
        "one": np.full(count, rng.integers(0, 10)),
        "many": rng.integers(0, 62, count),
    }[layout.classes]
    return np.sort(labels) if layout.order == "sorted" else labels


def images_for(layout, drawn, rng):
    step = 28 // layout.side
    images = drawn.images[rng.integers(0, len(drawn), layout.rows), ::step, ::step]
    if layout.background == "binary":
        images = (images > 127).astype(np.uint8)
        return 1 - images if layout.inverted else images
    lowest = {"blank": 1, "grey": 1, "dark noise": 12, "noise": 160}[layout.background]
    paper = rng.integers(0, lowest, images.shape) + (40 if layout.background == "grey" else 0)
    images = np.maximum(images, paper).astype(np.uint8)
    return 255 - images if layout.inverted else images


def columns_for(layout, images, labels, rng):
    """Each column's name and values."""
    values = images.reshape(len(images), -1)
    if layout.background != "binary":
        values = SCALES[layout.scale](values)
    pixels = [(f"pixel{place}", column) for place, column in enumerate(values.T)]
    if layout.place.startswith("one-hot"):
        own = [(f"is{label}", (labels == label).astype(int)) for label in range(max(10, labels.max() + 1))]
    elif layout.classes == "names" and layout.format == "csv":
        own = [("label", np.array(list("abcdefghij"))[labels])]
    else:
        own = [] if layout.place == "none" else [("label", labels)]
    own = [] if layout.place == "none" else own
    columns = own + pixels if layout.place.endswith("first") else pixels + own
    if layout.ids:
        scattered = rng.choice(np.arange(100, 9000), layout.rows, replace=False)
        columns.insert(
            0, ("id", scattered if layout.ids == "scattered" else np.arange(layout.rows) + int(layout.ids[-1]))
        )
    return columns


def write(layout, columns):
    path = f"a.{layout.format}"
    if layout.format == "csv":
        headers = {
            "": [],
            "named": [[name for name, _ in columns]],
            "numbered": [list(range(len(columns)))],
            "V": [[f"V{place + 1}" for place in range(len(columns))]],
        }
        rows = headers[layout.header] + list(zip(*(column.tolist() for _, column in columns), strict=True))
        with open(path, "w") as file:
            file.writelines(",".join(map(str, row)) + "\n" for row in rows)
        return path
    matrix = np.column_stack([column for _, column in columns])
    with open(path, "wb") as file:
        if layout.format == "mat":
            scipy.io.savemat(file, {"m": matrix})
        elif layout.format == "npy":
            np.save(file, matrix)
        else:
            pickle.dump(matrix, file)
    return path


def is_plain(layout, labels):
    has_classes = layout.rows >= 12 and 2 < len(set(labels)) < layout.rows
    return has_classes and layout.background in ("blank", "binary") and layout.ids != "scattered"


def cannot_be_told(layout):
    """An unnamed id is a label to all appearances, in a single row, or alone and as one of each digit."""
    is_named = layout.format == "csv" and layout.header == "named"
    is_each_digit = layout.rows == 10 and layout.ids == "from 0" and layout.place == "none"
    return layout.ids.startswith("from") and (layout.rows == 1 or is_each_digit) and not is_named


def check(seed, drawn):
    layout, rng = Layout.drawn_from(random.Random(seed)), np.random.default_rng(seed)
    labels, images = labels_for(layout, rng), images_for(layout, drawn, rng)
    columns = columns_for(layout, images, labels, rng)
    if cannot_be_told(layout):
        return "skipped"
    try:
        found = idxkit.load(write(layout, columns))
    except DataError as error:
        assert not is_plain(layout, labels), (layout, error)
        assert "=" in str(error), (layout, error)
        return "refused"
    if len(found.image_shape) == 1:  # kept whole, as a matrix
        assert not is_plain(layout, labels), layout
        assert found.image_shape == (len(columns),), layout
        return "refused"
    expected = images
    if found.images.dtype.kind == "f":  # an array keeps its type
        expected = SCALES[layout.scale](images) if layout.background != "binary" else images
    assert found.images.shape == images.shape, layout
    assert (found.images == expected).all(), layout
    if layout.place == "none":
        assert found.labels is None, layout
        assert any("no labels" in note for note in found.notes), layout
    elif found.class_names:
        assert [found.class_names[label] for label in found.labels] == ["abcdefghij"[label] for label in labels], layout
    else:
        assert found.labels is not None, layout
        assert found.labels.tolist() == labels.tolist(), layout
    return "read"


@pytest.mark.parametrize("first_seed", range(0, 600, 100))
def test_any_layout_is_read_right_or_refused(drawn, first_seed):
    outcomes = [check(seed, drawn) for seed in range(first_seed, first_seed + 100)]
    assert outcomes.count("read") > 50
