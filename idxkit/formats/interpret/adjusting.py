"""Changes to the pixels of any source: transposing, inverting, making grey, resizing and preparing."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import spans
from idxkit.dataset.rows import Index, MappedRows, Rows, collect
from idxkit.dataset.units import is_picture_shape
from idxkit.errors import DataError, shape_text
from idxkit.formats.pictures.pixels import PREPARED_SIZE, check_size

BLOCK_BYTES = 1 << 20
_MAP_RANGE = "Map them to 0..255 with `range=(LOW, HIGH)`."


def _rows_per_block(rows: Rows) -> int:
    return BLOCK_BYTES // (math.prod(rows.shape[1:]) * rows.dtype.itemsize)


class _PiecewiseRows(MappedRows):
    """Reads the other stack a little at a time, since a small block of these images may come from a large one."""

    def __getitem__(self, index: Index) -> Array:
        count = index.stop - index.start if isinstance(index, slice) else len(index)
        block = np.empty((count, *self.shape[1:]), self.dtype)
        for span in spans(count, min(_rows_per_block(self.rows), _rows_per_block(self))):
            if isinstance(index, slice):
                block[span] = super().__getitem__(slice(index.start + span.start, index.start + span.stop))
            else:
                block[span] = super().__getitem__(index[span])
        return block


def _blocks(rows: Rows) -> Iterator[Array]:
    return (rows[span] for span in spans(len(rows), _rows_per_block(rows)))


def _has_alpha(images: Rows) -> bool:
    return images.shape[3:] in ((2,), (4,))


def _transposed(images: Array) -> Array:
    return np.ascontiguousarray(images.swapaxes(1, 2))


def _inverted(white: int, images: Array) -> Array:
    inverse = ~images if images.dtype == bool else images.dtype.type(white) - images
    if _has_alpha(images):
        inverse[..., -1] = images[..., -1]
    return inverse


def _white(rows: Rows, name: str) -> int:
    if rows.dtype.name in ("bool", "uint8", "uint16"):
        return 65_535 if rows.dtype == np.uint16 else 255
    ends = [end for block in _blocks(rows) for end in (block.min(), block.max())]
    if all(0 <= end <= 1 for end in ends) and rows.dtype.kind == "f":
        return 1
    if all(0 <= end <= 255 for end in ends) and rows.dtype.itemsize > 1:
        return 255
    raise DataError(
        f"{name}: its {rows.dtype} values do not show which is white, so they cannot be inverted. {_MAP_RANGE}"
    )


def _prepared(rows: Rows, name: str, size: tuple[int, int]) -> Rows:
    from idxkit.images.prepare import prepare_image

    if not len(rows):
        return np.empty((0, *size), np.uint8)
    images = (image for block in _blocks(rows) for image in block)
    return collect(prepare_image(image, size, name=f"{name}, row {row}")[None] for row, image in enumerate(images))


def _grey(rows: Rows, name: str) -> Rows:
    from idxkit.images.opening import grey_stack

    if _has_alpha(rows) and rows.dtype != np.uint8:
        raise DataError(f"{name}: its {rows.dtype} values do not show which alpha is opaque. {_MAP_RANGE}")
    return _PiecewiseRows(rows, grey_stack)


def _resized(rows: Rows, size: tuple[int, int]) -> Rows:
    from idxkit.images.opening import resized_stack

    return _PiecewiseRows(rows, partial(resized_stack, size=size))


def adjusted(
    rows: Rows, name: str, *, transpose: bool, invert: bool, grey: bool, size: tuple[int, int] | None, prepare: bool
) -> Rows:
    """Images with the changes that are asked for, in the order of the parameters.

    Parameters
    ----------
    rows : array or lazy rows
        N x H x W (x C), of any type.
    name : str
        What messages call the source.
    transpose : bool
        Swap height and width.
    invert : bool
        Swap black and white, and keep alpha. For bool, uint8, uint16, and floats from 0 to 1.
    grey : bool
    size : (int, int) or None
        Resize to this height and width.
    prepare : bool
        Make handwriting look like MNIST, at `size` if there is one.

    Returns
    -------
    array or lazy rows
        Preparing is done at once; every other change is made as a block is read.

    Examples
    --------
    >>> wide = np.zeros((5, 2, 3), np.uint8)
    >>> adjusted(wide, "wide", transpose=True, invert=False, grey=False, size=None, prepare=False).shape
    (5, 3, 2)
    """
    if not (transpose or invert or grey or size or prepare):
        return rows
    check_size(size)
    if not is_picture_shape(rows.shape[1:]):
        raise DataError(
            f"{name}: holds {shape_text(rows.shape)} values, and only N x H x W (x C) pictures can be changed. "
            "Give the shape of one with `shape=(H, W)`."
        )
    if transpose:
        rows = MappedRows(rows, _transposed)
    if invert:
        rows = MappedRows(rows, partial(_inverted, _white(rows, name)))
    if prepare:
        return _prepared(rows, name, size or PREPARED_SIZE)
    if grey and len(rows.shape) == 4:
        rows = _grey(rows, name)
    if size and rows.shape[1:3] != tuple(size):
        rows = _resized(rows, size)
    return rows
