"""An array, or a set of encoded pictures, as a stack of images."""

import math
from collections.abc import Collection

import numpy as np

from idxkit.dataset.rows import Rows
from idxkit.formats.contents import Matrix, Pictures, Stored
from idxkit.formats.interpret import scales, shapes, sparse
from idxkit.formats.interpret.found import Found, Stack, is_stack
from idxkit.formats.interpret.sampling import sample_of_rows
from idxkit.formats.interpret.tables import read_table
from idxkit.formats.options import ReadOptions
from idxkit.formats.registry import FORMATS

BY_COLUMN = "MATLAB often stores images by column: if they lie on their side, pass `transpose=True`"


def with_values(rows: Rows, name: str, scale: scales.Scale | None) -> tuple[Rows, str]:
    """An array's values by `scale`, or else restored to bytes if they show how; and a note on that."""
    are_settled = scale is None and rows.dtype.name in ("uint8", "bool")
    if are_settled or rows.dtype.kind not in "biuf" or 0 in rows.shape:
        return rows, ""
    flat = shapes.flat(rows) if rows.shape else np.reshape(np.asarray(rows), (1, 1))
    pixels = scales.Pixels(Matrix(name, flat), list(range(flat.shape[1])), sample_of_rows(flat))
    values, note = scales.as_stated(pixels, scale, is_text=False) if scale else scales.restored_or_kept(pixels)
    if not rows.shape:
        return np.asarray(values[slice(0, 1)]).reshape(()), note
    return shapes.arranged(values, tuple(rows.shape[1:])), note


def _has_labels_among_its_columns(rows: Rows, options: ReadOptions) -> bool:
    if len(rows.shape) != 2 or not is_stack(rows):
        return False
    if options.shape:
        return rows.shape[1] > math.prod(options.shape)
    return options.label_column not in (None, "none") or shapes.has_extra_columns(rows)


def _by_rows(found: Found, stored: Stored, shape: tuple[int, ...], label_counts: Collection[int]) -> shapes.Shaped:
    """The array with one image, or one value, at each place on its first axis."""
    rows, name = stored.read(), str(found.node)
    if stored.open_ended:
        return sparse.completed(rows, name, shape, stored.may_lack_first_column)
    if len(rows.shape) == 1 and shape:
        return shapes.Shaped(shapes.cut_into_rows(rows, name, shape))
    if found.is_matlab and len(rows.shape) == 2 and 1 in rows.shape and not label_counts and not shape:
        return shapes.Shaped(np.asarray(rows[slice(0, len(rows))]).reshape(-1))
    if found.is_matlab and not label_counts and not shape:
        shapes.refuse_columns_by_class(rows, name)
    return shapes.samples_first(rows, label_counts, found.is_matlab)


def read_array(found: Found, stored: Stored, options: ReadOptions, label_counts: Collection[int]) -> Stack:
    """`label_counts` has the lengths of the labels' axes, if it has labels apart."""
    name, shape = str(found.node), tuple(options.shape or ())
    rows, axis_note = _by_rows(found, stored, shape, label_counts)
    if not label_counts and _has_labels_among_its_columns(rows, options):
        stack = read_table(Matrix(name, rows), options, {}, is_text=False)
        return stack._replace(notes=[axis_note, *stack.notes])
    scale, scale_note = scales.stated_scale(options), ""
    if scale or not FORMATS[found.format].keeps_type:
        rows, scale_note = with_values(rows, name, scale)
    if not is_stack(rows):
        return Stack(rows)
    shaped = shapes.as_stated(rows, name, shape) if shape else shapes.as_shown(rows, name, bool(label_counts))
    notes = [axis_note, shaped.note, scale_note]
    if found.is_matlab and len(rows.shape) == 2 < len(shaped.rows.shape) and not options.transpose:
        notes.append(BY_COLUMN)
    return Stack(shaped.rows, notes=notes)


def read_pictures(name: str, pictures: Pictures, options: ReadOptions) -> Stack:
    """Pictures may differ in size and mode, so they are made grey, resized and prepared as they are decoded."""
    from idxkit.formats.pictures.pixels import PictureDecoder

    if options.size and options.transpose:
        options = options._replace(size=(options.size[1], options.size[0]))
    decoder = PictureDecoder(options)
    rows = decoder.read(pictures.each)
    if scale := scales.stated_scale(options):
        rows, _ = with_values(rows, name, scale)
    if options.shape:
        rows = shapes.as_stated(rows, name, tuple(options.shape)).rows
    return Stack(rows, pages=decoder.pages, notes=decoder.notes)
