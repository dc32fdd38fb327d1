"""Labels that are kept apart from their images, and the assembly of both into a Dataset."""

import math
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
from idxkit.formats.idx_names import labels_beside
from idxkit.formats.options import ReadOptions


def read_labels(path: Path) -> Array:
    with open_stream(path) as stream:
        if not stream.peek(len(NPY)).startswith((ZIP, NPY)):
            return idx.read_body(stream, idx.checked_header(stream))
    from idxkit.formats.npy import read_only_array  # which loads zipfile and isal

    return read_only_array(path)


def one_column(labels: Array, options: ReadOptions, name: object) -> Array:
    """One label for each image, where a file has several."""
    if labels.ndim != 2 or labels.shape[1] == 1:
        return labels
    width = labels.shape[1]
    column = str(options.label_column)
    if column == "first":
        column = "0"
    elif column == "last":
        column = str(width - 1)
    if column in map(str, range(width)):
        return labels[:, int(column)].copy()
    if options.label_column in (None, "one-hot") and is_one_hot(labels):
        return np.asarray(labels.argmax(axis=1))
    raise DataError(f"{name}: has {width} labels for each image. Pick one with `label_column=` (0 to {width - 1}).")


def is_one_hot(flags: Array) -> bool:
    """Whether every row is a single 1 among zeros."""
    if flags.dtype.kind not in "biuf":
        return False
    ones, nonzero = (flags == 1).sum(axis=1), (flags != 0).sum(axis=1)
    return bool(((ones == 1) & (nonzero == 1)).all())


def _labels_file(path: Path, options: ReadOptions, find_labels: bool) -> Path | None:
    if options.labels:
        return Path(options.labels)
    if find_labels and options.label_column != "none":
        return labels_beside(path)
    return None


def _labels_for(path: Path, count: int, labels_file: Path) -> Array:
    labels = read_labels(labels_file)
    if labels.ndim and len(labels) != count:
        raise DataError(
            f"{path}: has {count:,} images, but {labels_file} has {len(labels):,} labels. "
            "Check that both come from the same split, or name the right file with `labels=`."
        )
    return labels


def _reshaped(shape: tuple[int, ...], block: Array) -> Array:
    return block.reshape(len(block), *shape)


def _with_shape(path: Path, rows: Rows, shape: tuple[int, ...]) -> Rows:
    width = math.prod(rows.shape[1:])
    if math.prod(shape) != width:
        square = square_shape(width)
        hint = f" ({shape_text(square)} would)" if square else ""
        raise DataError(
            f"{path}: its images have {width:,} values, which do not make {shape_text(shape)}{hint}. Correct `shape=`."
        )
    return MappedRows(rows, partial(_reshaped, shape))


def _class_names(labels: Array | None, options: ReadOptions, facts: dict[str, Any]) -> Sequence[str] | None:
    """The source's own. Another dataset's names serve only to number labels that are text."""
    if own := facts.get("class_names"):
        return list(own)
    if labels is not None and labels.dtype.kind in "USO":
        return options.class_names
    return None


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
    files = [path]
    if labels_file := _labels_file(path, options, find_labels):
        labels = one_column(_labels_for(path, len(rows), labels_file), options, labels_file)
        files.append(labels_file)
    elif options.label_column == "none":
        labels = None
    elif labels is not None:
        labels = one_column(labels, options, path)
    if options.shape:
        rows = _with_shape(path, rows, tuple(options.shape))
    return Dataset(rows, labels, _class_names(labels, options, facts), name=str(path), files=files, notes=notes)
