"""The shape of one image, the order of its colours, and which axis counts the images."""

import math
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array, is_whole
from idxkit.dataset import square_shape
from idxkit.dataset.rows import Index, LazyRows, MappedRows, Rows
from idxkit.errors import DataError, shape_text
from idxkit.formats.interpret import smoothness
from idxkit.formats.interpret.label_evidence import label_side
from idxkit.formats.interpret.sampling import Sample, sample_of_rows, spread_rows
from idxkit.formats.interpret.smoothness import SHORTEST_ROW, Smoothness
from idxkit.formats.transposed import TransposedRows

MNIST_SHAPE = (28, 28)
RGB = 3
MOST_EXTRA_COLUMNS = 64  # beside the pixels of a matrix: an id and one-hot labels
FEWEST_ROWS_TO_DOUBT = 5


class Shaped(NamedTuple):
    rows: Rows
    note: str = ""


def _arrange(shape: tuple[int, ...], has_planes: bool, block: Array) -> Array:
    if not has_planes:
        return block.reshape(len(block), *shape)
    height, width, channels = shape
    return np.ascontiguousarray(block.reshape(len(block), channels, height, width).transpose(0, 2, 3, 1))


def arranged(rows: Rows, shape: tuple[int, ...], has_planes: bool = False) -> Rows:
    """`has_planes` says that it is stored one colour after another."""
    if shape == rows.shape[1:] and not has_planes:
        return rows
    arrange = partial(_arrange, shape, has_planes)
    return arrange(rows) if isinstance(rows, np.ndarray) else MappedRows(rows, arrange)


def flat(rows: Rows) -> Rows:
    return arranged(rows, (math.prod(rows.shape[1:]),))


def _smoothness(rows: Rows) -> Smoothness:
    return Smoothness(sample_of_rows(rows, smoothness.MOST_ROWS))


def are_pixel_values(sample: Array) -> bool:
    """Bytes, or fractions."""
    if not sample.size or sample.dtype == np.uint8:
        return True
    return bool(sample.min() >= 0 and (sample.max() <= 1 or (sample.max() <= 255 and (sample % 1 == 0).all())))


def _pictures_in(rows: Rows, shape: tuple[int, ...], are_labelled: bool) -> bool:
    """Whether an array's own values show that it holds pictures of this shape, and is not just a matrix."""
    if min(shape[:2]) < SHORTEST_ROW:
        return False
    sample = sample_of_rows(rows, smoothness.MOST_ROWS)
    if (are_labelled or (shape == MNIST_SHAPE and is_whole(sample))) and are_pixel_values(sample):
        return True
    return Smoothness(sample).shows(shape)


def has_extra_columns(rows: Rows) -> bool:
    """Whether a matrix holds pictures with a label or the like beside them."""
    width = rows.shape[1]
    if width < SHORTEST_ROW**2 or not len(rows):
        return False
    counts = range(width, max(width - MOST_EXTRA_COLUMNS, SHORTEST_ROW**2 - 1), -1)
    shapes = [shape for shape in map(square_shape, counts) if shape]
    sample = sample_of_rows(rows, smoothness.MOST_ROWS)
    shown = next(filter(Smoothness(sample).shows, shapes), None)
    if shown:
        return math.prod(shown) < width
    if width != math.prod(MNIST_SHAPE) + 1 or not are_pixel_values(sample[:, 1:-1]):
        return False
    return label_side(Sample(spread_rows(len(rows), width, smoothness.MOST_ROWS), sample)) is not None


def suggestion(sample: Array) -> str:
    shape = Smoothness(sample).likeliest_shape(sample.shape[1])
    return f"`shape={shape}` if they are grey, as the values suggest" if shape else "`shape=(H, W)`"


def _with_colours_last(rows: Rows, shape: tuple[int, ...], what: str) -> Shaped:
    """Flat rows as `shape`. Only their values can show in which order the colours lie."""
    has_planes = len(shape) == 3 and shape[2] == RGB and _smoothness(rows).shows_planes(shape[1])
    if has_planes:
        what = f"{what or 'took its values'}, stored one colour after another"
    return Shaped(arranged(rows, shape, has_planes), what)


def cut_into_rows(values: Rows, name: str, shape: tuple[int, ...]) -> Rows:
    """One run of values as a row for each image, with a label beside it if that is what the length shows."""
    count, pixels = len(values), math.prod(shape)
    for width in (pixels, pixels + 1):
        if count % width == 0:
            return _Runs(values, width)
    raise DataError(
        f"{name}: its {count:,} values are no whole number of {shape_text(shape)} images: {count % pixels:,} are left "
        "over. Correct `shape=`, or if the file has a header or is cut short, get a sound copy."
    )


class _Runs(LazyRows):
    def __init__(self, values: Rows, width: int) -> None:
        self.values, self.shape, self.dtype = values, (len(values) // width, width), values.dtype

    def __getitem__(self, index: Index) -> Array:
        width = self.shape[1]
        if isinstance(index, slice):
            return self.values[slice(index.start * width, index.stop * width)].reshape(-1, width)
        return self.values[(index[:, None] * width + np.arange(width)).ravel()].reshape(-1, width)


def as_stated(rows: Rows, name: str, shape: tuple[int, ...]) -> Shaped:
    item = tuple(rows.shape[1:])
    if math.prod(shape) != math.prod(item):
        square = square_shape(math.prod(item))
        hint = f" ({shape_text(square)} would)" if square else ""
        raise DataError(
            f"{name}: its images have {math.prod(item):,} values, which do not make {shape_text(shape)}{hint}. "
            "Correct `shape=`."
        )
    if len(item) == 1:
        return _with_colours_last(rows, shape, "")
    return Shaped(arranged(rows, shape, has_planes=len(shape) == 3 and shape != item == (shape[2], *shape[:2])))


def as_square(rows: Rows, name: str, square: tuple[int, ...]) -> Shaped:
    """Flat rows that are known to be images, unless their values show that they are not square."""
    if square != MNIST_SHAPE and len(rows) >= FEWEST_ROWS_TO_DOUBT:
        measure = _smoothness(rows)
        if (shown := measure.likeliest_shape(math.prod(square))) and measure.belies(square, shown[1]):
            raise DataError(
                f"{name}: its rows of {math.prod(square):,} values would make {shape_text(square)} images, but look "
                f"like {shape_text(shown)} ones. Say which with `shape={shown}` or `shape={square}`."
            )
    return _with_colours_last(rows, square, f"took its rows as {shape_text(square)} images")


def as_shown(rows: Rows, name: str, are_labelled: bool) -> Shaped:
    """An array as the pictures that it shows itself to hold, or else as it is."""
    item = tuple(rows.shape[1:])
    axes = tuple(length for length in item if length != 1)
    if len(axes) == 1 and (square := square_shape(axes[0])) and _pictures_in(rows, square, are_labelled):
        return as_square(flat(rows), name, square)
    if len(item) == 3 and item[0] in (1, RGB) and _pictures_in(rows, item[1:], are_labelled):
        shape = item[1:] if item[0] == 1 else (*item[1:], RGB)
        note = f"took its {shape_text(item)} items as {shape_text(shape)} images"
        return Shaped(arranged(rows, shape, has_planes=item[0] == RGB), note)
    if len(item) == 3 and item[2] == 1 and _pictures_in(rows, item[:2], are_labelled):
        return Shaped(arranged(rows, item[:2]))
    if len(item) == 1 and item[0] >= SHORTEST_ROW**2 and (shown := _smoothness(rows).likeliest_shape(item[0])):
        return Shaped(rows, f"kept its rows flat; `shape={shown}` makes them the images that they look like")
    return Shaped(rows)


def _last_axis_first(rows: Rows) -> Rows:
    if isinstance(rows, TransposedRows):
        return rows.last_axis_first()
    return np.moveaxis(rows[slice(0, len(rows))], -1, 0)


def _ends_with_images(rows: Rows) -> bool:
    """For MATLAB's arrays, where nothing else counts the images."""
    shape = rows.shape
    if len(shape) == 3 and len(set(shape)) == 1:  # one image differs more from the next than one row does
        cube = rows[slice(0, len(rows))].astype(np.float32)
        return bool(np.abs(np.diff(cube, axis=2)).sum() > np.abs(np.diff(cube, axis=0)).sum())
    if len(shape) > 2:
        has_channels = len(shape) == 4 and shape[2] in (1, RGB)
        return bool(shape[0] == shape[1] and (has_channels or shape[2] > RGB))
    side = math.isqrt(shape[0])
    if side < SHORTEST_ROW:
        return False
    by_column = _smoothness(_last_axis_first(rows)).shows(square_shape(shape[0]) or (side, side))
    return by_column and not (square_shape(shape[1]) and _smoothness(rows).shows_rows_of(math.isqrt(shape[1])))


def refuse_columns_by_class(rows: Rows, name: str) -> None:
    """For MATLAB's pixels x images x classes, whose classes are in no order that the file gives."""
    if len(rows.shape) == 3 and (square := square_shape(rows.shape[0])) and square[0] >= SHORTEST_ROW:
        columns = rows[slice(0, len(rows))][:, :, 0].T
        if rows.shape[0] != rows.shape[1] and Smoothness(columns[: smoothness.MOST_ROWS]).shows(square):
            raise DataError(
                f"{name}: its {shape_text(rows.shape)} values look like a {shape_text(square)} image in each column "
                "and a class in each layer. Save them as one matrix, with their labels beside it."
            )


def samples_first(rows: Rows, label_counts: Collection[int], is_matlab: bool) -> Shaped:
    """`label_counts` has the lengths of the labels' axes, if there are labels."""
    shape = rows.shape
    if len(shape) < 2:
        return Shaped(rows)
    if label_counts and (shape[0] not in label_counts or shape[-1] not in label_counts):
        is_last = shape[0] not in label_counts and shape[-1] in label_counts
    else:
        is_last = is_matlab and _ends_with_images(rows)
    if not is_last:
        return Shaped(rows)
    return Shaped(
        _last_axis_first(rows),
        f"took the last axis of its {shape_text(shape)} values as the one that counts the images",
    )
