"""Labels that are kept apart from their images, and the assembly of both into a Dataset."""

import math
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from idxkit import idx
from idxkit.base.arrays import Array
from idxkit.base.streams import NPY, ZIP, open_stream
from idxkit.dataset import Dataset, square_shape
from idxkit.dataset.rows import MappedRows, Rows
from idxkit.errors import DataError, shape_text
from idxkit.formats.options import ReadOptions

_IMAGES = re.compile(r"images|imgs|patterns|image", re.IGNORECASE)
_LABELS = re.compile(r"labels?", re.IGNORECASE)


def spelling_key(name: str) -> str:
    """One key for every spelling of a known file's name: dotted, packed, `test` for `t10k`, no type word."""
    return _plain_words(name.lower().replace("t10k", "test"))


def _plain_words(name: str) -> str:
    words = re.split(r"[-._ ]+", name.lower())
    while words and re.fullmatch(r"gz|xz|idx\d?|u?byte|short|int|float|double|np[yz]", words[-1]):
        words.pop()
    return "-".join(words)


def _key_around(name: str, word: re.Pattern[str]) -> str | None:
    found = list(word.finditer(name))
    return _plain_words(f"{name[: found[-1].start()]}*{name[found[-1].end() :]}") if found else None


def labels_beside(images: Path) -> Path | None:
    """The file named like `images`, with "labels" in place of "images" or else after the name."""
    wanted = _key_around(images.name, _IMAGES) or f"{_plain_words(images.name)}-*"
    if spelling_key(images.parent.name) == spelling_key(images.name):  # a folder with the file's name
        images = images.parent

    def is_numpy(path: Path) -> bool:
        return path.suffix.lower() in (".npy", ".npz")

    found = [
        path
        for path in images.parent.iterdir()
        if _key_around(path.name, _LABELS) == wanted and is_numpy(path) == is_numpy(images)
    ]
    if len(found) > 1:  # the closest spelling, since each may have an images file of its own
        from difflib import get_close_matches

        (closest,) = get_close_matches(_IMAGES.sub("labels", images.name), [path.name for path in found], 1, 0)
        return images.with_name(closest)
    return found[0] if found else None


def read_labels(path: Path) -> Array:
    with open_stream(path) as stream:
        if not stream.peek(len(NPY)).startswith((ZIP, NPY)):
            return idx.read_body(stream, idx.checked_header(stream))
    from idxkit.formats.npz import read_only_array

    return read_only_array(path)


def one_column(labels: Array, options: ReadOptions, name: object) -> Array:
    if labels.ndim != 2 or labels.shape[1] == 1:
        return labels
    width = labels.shape[1]
    column = {"first": "0", "last": str(width - 1)}.get(str(options.label_column), str(options.label_column))
    if column in map(str, range(width)):
        return labels[:, int(column)].copy()
    if options.label_column in (None, "one-hot") and is_one_hot(labels):
        return np.asarray(labels.argmax(axis=1))
    raise DataError(f"{name}: has {width} labels for each image. Pick one with --label-column (0 to {width - 1}).")


def is_one_hot(flags: Array) -> bool:
    return flags.dtype.kind in "biuf" and bool((((flags == 1).sum(1) == 1) & ((flags != 0).sum(1) == 1)).all())


def _reshaped(shape: tuple[int, ...], block: Array) -> Array:
    return block.reshape(len(block), *shape)


def assemble(
    path: Path,
    rows: Rows,
    options: ReadOptions,
    facts: dict[str, Any],
    labels: Array | None = None,
    find_labels: bool = False,
    notes: Sequence[str] = (),
) -> Dataset:
    """A Dataset from what a reader found in `path`, with the options that all formats share."""
    files, label_source = [path], path
    if options.label_column == "none" and not options.labels:
        labels = None
    elif found := Path(options.labels) if options.labels else find_labels and labels_beside(path):
        labels, label_source = read_labels(found), found
        files.append(found)
        if labels.ndim and len(labels) != len(rows):
            raise DataError(
                f"{path}: has {len(rows):,} images, but {found} has {len(labels):,} labels. "
                "Check that both come from the same split, or name the right file with --labels."
            )
    if labels is not None:
        labels = one_column(labels, options, label_source)
    if options.shape:
        if math.prod(options.shape) != (width := math.prod(rows.shape[1:])):
            fits = f" ({shape_text(square)} would)" if (square := square_shape(width)) else ""
            raise DataError(
                f"{path}: its images have {width:,} values, which do not make {shape_text(options.shape)}"
                f"{fits}. Correct --shape."
            )
        rows = MappedRows(rows, partial(_reshaped, tuple(options.shape)))
    textual = labels is not None and labels.dtype.kind in "USO"
    names = facts.get("class_names") or (options.class_names if textual else None)
    return Dataset(rows, labels, names, name=str(path), files=files, notes=notes)
