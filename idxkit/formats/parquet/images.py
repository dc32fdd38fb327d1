"""A Parquet column with an image in each cell: a picture file, raw bytes, or a list of numbers."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from idxkit.base.arrays import Array
from idxkit.base.limits import check_unpacked_size
from idxkit.base.lookalikes import is_picture
from idxkit.base.nodes import HEAD_BYTES, MAX_WHOLE_FILE_BYTES
from idxkit.base.streams import NPY
from idxkit.dataset.rows import collect
from idxkit.errors import DataError, shape_text
from idxkit.formats.compact import collect_widening, narrowest
from idxkit.formats.contents import Encoded, Pictures, Stored
from idxkit.formats.parquet import cells
from idxkit.formats.parquet.file import ParquetFile

SAMPLE_ROWS = 9
DECODING_BYTES = 16  # for a number in a list: itself, and what the decoder keeps about it


class NoImages(DataError):
    """A column has a type that could hold images, but holds something else."""


def holds_bytes(kind: Any) -> bool:
    kind = cells.plain_type(kind)
    if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
        kind = cells.plain_type(kind.field("bytes").type)
        return pa.types.is_null(kind) or cells.is_binary(kind)
    return cells.is_binary(kind)


def holds_lists(kind: Any) -> bool:
    kind = cells.plain_type(kind)
    if not cells.is_list(kind):
        return False
    return cells.is_number(cells.plain_type(kind.value_type)) or holds_lists(kind.value_type)


def _absent(place: str, cell: Any) -> NoImages:
    if isinstance(cell, dict) and cell.get("path"):
        return NoImages(
            f"{place}: has only a path, {cell['path']!r}, and no picture. Name the folder of pictures, or save the "
            "dataset with its pictures in it, as `push_to_hub` does."
        )
    return NoImages(f"{place}: has no picture. Remove that row.")


def _contents(file: ParquetFile, name: str, column: Any, first_row: int) -> list[bytes]:
    column = cells.plain(column)
    is_struct = pa.types.is_struct(column.type)
    contents: list[bytes] = (
        column.flatten()[column.type.get_field_index("bytes")] if is_struct else column
    ).to_pylist()
    if not all(contents):
        row = [bool(content) for content in contents].index(False)
        raise _absent(f"{file.name}, column {name}, row {first_row + row}", column[row].as_py())
    return contents


def _content_lists(file: ParquetFile, name: str, row_bytes: int) -> Iterator[list[bytes]]:
    row = 0
    for column in file.column(name, row_bytes):
        yield _contents(file, name, column, row)
        row += len(column)


def _each_picture(file: ParquetFile, name: str, row_bytes: int) -> Iterator[Encoded]:
    row, title = 0, f"{file.name}, column {name}, row "
    for contents in _content_lists(file, name, row_bytes):
        for content in contents:
            yield title + str(row), content
            row += 1


def _raw_blocks(file: ParquetFile, name: str, length: int) -> Iterator[Array]:
    check_unpacked_size(file.name, file.count * length)
    row = 0
    for contents in _content_lists(file, name, length):
        for content in contents:
            if len(content) != length:
                raise NoImages(
                    f"{file.name}, column {name}, row {row}: has {len(content):,} bytes that are no picture file, "
                    f"but the first row has {length:,}. Give each row the same number of pixels."
                )
            row += 1
        yield np.frombuffer(b"".join(contents), np.uint8).reshape(-1, length)


def from_bytes(file: ParquetFile, name: str) -> Pictures | Stored:
    """Cells of one length that do not start as picture files are pixels, a byte to each."""
    sample = _contents(file, name, file.first_cells(name, SAMPLE_ROWS), 0)
    if sample[0].startswith(NPY):
        raise NoImages(f"{file.name}, column {name}: each cell is a NumPy .npy file. Store lists of numbers instead.")
    lengths = set(map(len, sample))
    most_are_pictures = 2 * sum(is_picture(content[:HEAD_BYTES]) for content in sample) > len(sample)
    if most_are_pictures or len(lengths) > 1:
        return Pictures(file.count, partial(_each_picture, file, name, max(lengths)))
    return Stored.of(collect(_raw_blocks(file, name, lengths.pop())))


def _stack(column: Any) -> Array | None:
    """None unless every cell has the same shape, and no null in it."""
    tensor = column.type if isinstance(column.type, pa.FixedShapeTensorType) else None
    column, shape = cells.plain(column), [len(column)]
    while cells.is_list(column.type) and not column.null_count:
        lengths = np.unique(cells.values_of(column.value_lengths()))
        if len(lengths) > 1 or not lengths[0]:
            return None
        shape.append(int(lengths[0]))
        column = cells.plain(column.flatten())
    if column.null_count:
        return None
    values = narrowest(cells.values_of(column))
    if tensor is None:
        return values.reshape(shape)
    axes = tensor.permutation or range(len(tensor.shape))
    return values.reshape(-1, *tensor.shape).transpose(0, *(axis + 1 for axis in axes))


def _list_blocks(file: ParquetFile, name: str) -> Iterator[Array]:
    place = f"{file.name}, column {name}"
    check_unpacked_size(place, file.longest_lists() * DECODING_BYTES, MAX_WHOLE_FILE_BYTES)
    first = _stack(file.first_cells(name, 1))
    if first is None:
        raise NoImages(f"{place}, row 0: is empty, ragged or has a null. Give each row a whole image.")
    check_unpacked_size(file.name, file.count * first.nbytes)

    def fits(block: Array | None) -> bool:
        return block is not None and block.shape[1:] == first.shape[1:]

    row = 0
    for column in file.column(name, first.size * DECODING_BYTES):
        block = _stack(column)
        if block is None or not fits(block):
            row += next(offset for offset in range(len(column)) if not fits(_stack(column.slice(offset, 1))))
            raise NoImages(
                f"{place}, row {row}: is not {shape_text(first.shape[1:])} numbers, as the first row is. "
                "Give each row a whole image of that shape."
            )
        yield block
        row += len(block)


def from_lists(file: ParquetFile, name: str) -> Stored:
    return Stored.of(collect_widening(_list_blocks(file, name)))
