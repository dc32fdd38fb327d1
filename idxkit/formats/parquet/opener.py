"""What a Parquet file holds."""

from functools import partial

import numpy as np
import pyarrow as pa

from idxkit.base.nodes import Node
from idxkit.base.streams import reading
from idxkit.errors import DataError, list_text
from idxkit.formats.compact import collect_widening
from idxkit.formats.contents import Contents, Item, Stored
from idxkit.formats.parquet import cells, images
from idxkit.formats.parquet.file import ParquetFile
from idxkit.formats.parquet.table import ParquetTable


def _vector(file: ParquetFile, name: str) -> Stored:
    if not cells.is_number(cells.plain_type(file.types[name])):
        return Stored((file.count,), np.dtype(str), partial(file.text, name))
    values = collect_widening(cells.numbers(part, name in file.class_labels) for part in file.column(name))
    return Stored.of(values)._replace(class_names=file.class_names.get(name))


def _image_columns(file: ParquetFile) -> dict[str, Item]:
    """A column that turns out to hold something else, such as ragged lists, is a fault only if no other has images."""
    found: dict[str, Item] = {}
    faults = []
    for name, kind in file.types.items():
        try:
            if images.holds_bytes(kind):
                found[name] = images.from_bytes(file, name)
            elif images.holds_lists(kind):
                found[name] = images.from_lists(file, name)
        except images.NoImages as fault:
            faults.append(str(fault))
    if faults and not found:
        raise DataError(faults[0])
    return found


def open_contents(node: Node) -> Contents:
    """Its columns by name if one has an image in each cell; else one table."""
    file = ParquetFile(node)
    with reading(node, "Parquet file"):
        pictured = _image_columns(file)
        types = {name: cells.plain_type(kind) for name, kind in file.types.items()}
        plain = {name for name, kind in types.items() if not pa.types.is_nested(kind) and not cells.is_binary(kind)}
        kept = [name for name in types if name in plain or name in pictured]
        if not kept:
            raise DataError(f"{node}: has no column of images or of numbers, only {list_text(types)}. Check the file.")
        notes = []
        if left_out := [repr(name) for name in types if name not in plain and name not in pictured]:
            notes.append(f"left out for holding neither images of one kind nor plain values: {list_text(left_out)}")
        if not pictured:
            return Contents({"": ParquetTable(file, kept)}, notes)
        items = {name: pictured[name] if name in pictured else _vector(file, name) for name in kept}
        return Contents(items, notes, are_columns=True)
