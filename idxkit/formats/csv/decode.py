"""Blocks of CSV lines as arrays, with the line and column of any cell that is wrong."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NoReturn

import numpy as np

from idxkit.base.arrays import Array
from idxkit.errors import DataError
from idxkit.formats.csv.lines import (
    NUMBER,
    Block,
    Dialect,
    cells_of,
    data_blocks,
    first_line_number,
    is_filler,
    lines_of,
)

_NOT_FINITE = {"nan", "inf", "-inf"}
_NEWLINE, _ZERO = b"\n0"
MAX_BLANK_LINES = 256  # that `decode_bytes` passes over at the start of a block
QUOTED_CHARACTERS = 40  # of a cell, in a message


def decode_bytes(data: bytes, separator: int, width: int) -> Array | None:
    """A body of plain integers from 0 to 255, `width` to a line; None for any other body."""
    text = np.frombuffer(data, np.uint8)
    blank_lines = int((text[:MAX_BLANK_LINES] != _NEWLINE).argmax())
    text = text[blank_lines:]
    if len(text) < 4:
        return None
    digit = text - np.uint8(_ZERO)
    is_digit = digit < 10
    ends = np.flatnonzero(~is_digit[1:])  # of each cell's last digit
    rows, ragged = divmod(len(ends), width)
    if ragged or not is_digit[0]:
        return None
    if np.count_nonzero(text == separator) != len(ends) - rows:  # something else stands between cells
        return None
    if not (text[ends[width - 1 :: width] + 1] == _NEWLINE).all():  # a line has another width
        return None
    if not (is_digit[1:] | is_digit[:-1]).all():  # a cell is empty or padded
        return None
    # At every byte, the number that ends there: its units, plus tens and hundreds from the bytes before.
    has_tens = is_digit[1:] & is_digit[:-1]
    has_hundreds = has_tens[1:] & has_tens[:-1]
    hundreds = digit[:-2] * has_hundreds.view(np.uint8)
    if (has_hundreds[1:] & has_hundreds[:-1]).any() or hundreds.max() > 2:  # past 299
        return None
    digit[1:] += digit[:-1] * has_tens.view(np.uint8) * np.uint8(10)
    hundreds *= np.uint8(100)
    digit[2:] += hundreds
    if (digit[2:] < hundreds).any():  # wrapped past 255
        return None
    return digit.take(ends, mode="clip").reshape(rows, width)


def _set_aside(kept: list[str], cell: str) -> int:
    """A converter for `np.loadtxt`, which wants a number for every cell."""
    kept.append(cell.strip())
    return 0


class Decoder:
    """Turns blocks into tables. Cells of the `text_columns` are returned apart, as they stand."""

    def __init__(self, path: Path, dialect: Dialect, text_columns: list[int], finite: bool = True) -> None:
        self.path, self.dialect, self.text_columns, self.finite = path, dialect, text_columns, finite
        self.width = dialect.width

    def __call__(self, block: Block) -> tuple[Array, dict[int, Array]]:
        table = decode_bytes(block.data, ord(self.dialect.separator), self.width)
        if table is not None:
            return table, {column: table[:, column].copy() for column in self.text_columns}
        lines = [line for line in lines_of(self.path, block) if not is_filler(line)]
        try:
            return self._with_numpy(lines)
        except ValueError:
            return self._cell_by_cell(block, lines)

    def tables(self) -> Iterator[Array]:
        """The file from its first row of data, decoded only as far as the caller goes."""
        for block in data_blocks(self.path, self.dialect):
            table, _ = self(block)
            yield table

    def _with_numpy(self, lines: list[str]) -> tuple[Array, dict[int, Array]]:
        if not lines:
            raise ValueError
        separator = self.dialect.separator
        texts: dict[int, list[str]] = {column: [] for column in self.text_columns}
        table = np.loadtxt(
            [line.rstrip(separator + " ") for line in lines],
            delimiter=None if separator == " " else separator,
            quotechar='"',
            comments=None,
            ndmin=2,
            converters={at: partial(_set_aside, kept) for at, kept in texts.items()},
        )
        if table.shape != (len(lines), self.width) or (self.finite and not np.isfinite(table).all()):
            raise ValueError
        return table, {column: np.array(cells, str) for column, cells in texts.items()}

    def _cell_by_cell(self, block: Block, lines: list[str]) -> tuple[Array, dict[int, Array]]:
        """Slow, but reads decimal commas, and can say which cell is at fault."""
        table = np.zeros((len(lines), self.width))
        texts: dict[int, list[str]] = {column: [] for column in self.text_columns}
        known: dict[str, float] = {}
        for row, line in enumerate(lines):
            cells = cells_of(line, self.dialect.separator)
            if len(cells) != self.width:
                self._refuse_length(block, row, len(cells))
            for column, kept in texts.items():
                kept.append(cells[column])
                cells[column] = "0"
            for cell in sorted(set(cells).difference(known), key=cells.index):
                if not self._is_number(cell):
                    problem = f"{cell[:QUOTED_CHARACTERS]!r} is not a number" if cell else "the cell is empty"
                    self.refuse(block, row, cells.index(cell), problem, "Correct it, or remove the row.")
                known[cell] = float(cell.replace(",", "."))
            table[row] = list(map(known.__getitem__, cells))
        return table, {column: np.array(cells, str) for column, cells in texts.items()}

    def _is_number(self, cell: str) -> bool:
        if NUMBER.fullmatch(cell):
            return True
        return not self.finite and cell.lower() in _NOT_FINITE

    def _refuse_length(self, block: Block, row: int, length: int) -> NoReturn:
        problem = f"the row has {length} values where {self.width} are expected"
        if length < self.width:
            problem = f"the cell is empty or missing; {problem}"
        self.refuse(block, row, min(length, self.width), problem, "Correct the row, or remove it.")

    def refuse(self, block: Block, row: int, column: int, problem: str, advice: str) -> NoReturn:
        places = [at for at, line in enumerate(lines_of(self.path, block)) if not is_filler(line)]
        header = self.dialect.header or []
        named = f" ({header[column][:QUOTED_CHARACTERS]})" if column < len(header) and header[column] else ""
        raise DataError(
            f"{self.path}, line {first_line_number(self.path, block) + places[row]}, "
            f"column {column + 1}{named}: {problem}. {advice}"
        )
