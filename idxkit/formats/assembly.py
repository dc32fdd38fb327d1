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
from idxkit.formats.npy import read_only_array
from idxkit.formats.options import ReadOptions


def read_labels(path: Path) -> Array:
    with open_stream(path) as stream:
        if not stream.peek(len(NPY)).startswith((ZIP, NPY)):
            return idx.read_body(stream, idx.checked_header(stream))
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
    raise DataError(f"{name}: has {width} labels for each image. Pick one with `label_column=` (0 to {width - 1}).")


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
                "Check that both come from the same split, or name the right file with `labels=`."
            )
    if labels is not None:
        labels = one_column(labels, options, label_source)
    if options.shape:
        if math.prod(options.shape) != (width := math.prod(rows.shape[1:])):
            fits = f" ({shape_text(square)} would)" if (square := square_shape(width)) else ""
            raise DataError(
                f"{path}: its images have {width:,} values, which do not make {shape_text(options.shape)}"
                f"{fits}. Correct `shape=`."
            )
        rows = MappedRows(rows, partial(_reshaped, tuple(options.shape)))
    textual = labels is not None and labels.dtype.kind in "USO"
    names = facts.get("class_names") or (options.class_names if textual else None)
    return Dataset(rows, labels, names, name=str(path), files=files, notes=notes)
