"""A Parquet file with a number or a word in each cell."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from idxkit.base.arrays import Array
from idxkit.formats.compact import collect_widening, narrowest
from idxkit.formats.contents import Cell, Cells, Matrix, Table
from idxkit.formats.parquet import cells
from idxkit.formats.parquet.file import ParquetFile

WIDEST_NUMBER = 8  # bytes


class ParquetTable(Table):
    header: list[str]
    first_words: dict[int, int]

    def __init__(self, file: ParquetFile, header: list[str]) -> None:
        self.name, self.header, self.shape = file.name, header, (file.count, len(header))
        self.class_names = {
            place: file.class_names[name] for place, name in enumerate(header) if name in file.class_names
        }
        self.first_words = {}
        self._file = file
        self._numbers = Matrix(file.name, collect_widening(self._read()))
        self.matrix = None if self.first_words else self._numbers.matrix

    def _groups(self) -> list[list[int]]:
        """The places of the columns that are converted together: plain numbers of one type. Any other is alone."""
        groups = defaultdict(list)
        for place, name in enumerate(self.header):
            kind = self._file.types[name]
            is_plain = pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())
            groups[kind if is_plain and name not in self._file.class_labels else name].append(place)
        return list(groups.values())

    def _one_by_one(self, batch: Any, places: list[int], first_row: int) -> Array:
        columns = []
        for place in places:
            name = self.header[place]
            columns.append(cells.numbers(batch.column(name), name in self._file.class_labels))
            is_word = np.isnan(columns[-1])
            if is_word.any():
                self.first_words.setdefault(place, first_row + int(is_word.argmax()))
        return np.array(columns)

    def _columns(self, batch: Any, places: list[int], first_row: int) -> Array:
        """With a row for each column."""
        if len(places) > 1:
            group = batch.select([self.header[place] for place in places])
            try:
                return np.asarray(group.to_tensor(row_major=False).to_numpy().T)
            except pa.ArrowTypeError:  # it has a null
                pass
        return self._one_by_one(batch, places, first_row)

    def _read(self) -> Iterator[Array]:
        groups, first_row = self._groups(), 0
        for batch in self._file.batches(self.header, len(self.header) * WIDEST_NUMBER):
            parts = [narrowest(self._columns(batch, places, first_row)) for places in groups]
            columns = np.empty((len(self.header), len(batch)), np.result_type(*{part.dtype for part in parts}))
            for places, part in zip(groups, parts, strict=True):
                columns[places] = part
            first_row += len(batch)
            yield columns.T

    def blocks(self) -> Iterator[Cells]:
        return self._numbers.blocks()

    def text(self, column: int) -> Array:
        return self._file.text(self.header[column])

    def cell(self, row: int, column: int) -> Cell:
        place = f"{self.name}, row {row} (counted from 0), column {self.header[column]}"
        return Cell(place, str(self.text(column)[row]))
