"""A CSV file as a table."""

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.nodes import Node
from idxkit.errors import DataError
from idxkit.formats.contents import Cell, Cells, Contents, Table
from idxkit.formats.csv.lines import _NUMBER_END, NUMBER, _counts_columns, _is_numbers, _separator, cells_of, is_filler


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or cell.lower() in ("nan", "inf", "-inf")


class TextTable(Table):
    def __init__(self, name: str, header: list[str] | None, rows: list[list[str]], lines: list[int]) -> None:
        self.name, self.header, self._rows, self._lines = name, header, rows, lines
        self.shape = len(rows), len(rows[0] if rows else header or [])
        texts = {cell for row in rows for cell in row}
        known = {cell: float(cell.replace(",", ".")) for cell in texts if _is_number(cell)}
        self._numbers = np.array([[known.get(cell, np.nan) for cell in row] for row in rows]).reshape(self.shape)
        places = np.argwhere(np.isnan(self._numbers))[::-1].tolist()
        self.first_words = {column: row for row, column in places if rows[row][column] not in known}
        if rows and all(cell.isascii() and cell.isdigit() and int(cell) < 256 for cell in texts):
            self.matrix = self._numbers = self._numbers.astype(np.uint8)

    def blocks(self):  # type: ignore[no-untyped-def]
        if self._rows:
            yield Cells(self._numbers)

    def text(self, column: int) -> Array:
        return np.array([row[column] for row in self._rows], str)

    def cell(self, row: int, column: int) -> Cell:
        named = f" ({self.header[column]})" if self.header and column < len(self.header) else ""
        return Cell(f"{self.name}, line {self._lines[row]}, column {column + 1}{named}", self._rows[row][column])


def open_contents(node: Node, headerless: bool = False) -> Contents:
    with node.stream() as stream:
        content = stream.read()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{node}, line 1: is not UTF-8 text. If it is a table, save it as 'CSV UTF-8'.") from None
    lines = {number: line for number, line in enumerate(text.splitlines(), 1) if not is_filler(line)}
    fullest = max(list(lines.values())[:30], key=lambda line: len(_NUMBER_END.findall(line)), default="")
    separator = _separator(fullest)
    rows, width = [cells_of(line, separator) for line in lines.values()], len(cells_of(fullest, separator))
    start = next((at for at, row in enumerate(rows) if _is_numbers(list(filter(None, row)), width)), 0)
    if rows and not headerless and _counts_columns(rows[start]):
        start += 1
    header = rows[start - 1] if start and 2 * len(rows[start - 1]) > width else None
    rows, numbers = rows[start:], list(lines)[start:]
    for number, row in zip(numbers, rows, strict=True):
        if len(row) != width:
            raise DataError(f"{node}, line {number}, has {len(row)} values where {width} are expected. Correct it.")
    return Contents({"": TextTable(str(node), header, rows, numbers)})
