"""Blocks of CSV lines as arrays, with the line and column of any cell that is wrong."""

from pathlib import Path
from typing import NoReturn

import numpy as np

from idxkit.base.arrays import Array
from idxkit.errors import DataError
from idxkit.formats.csv.lines import NUMBER, Block, Dialect, cells_of, first_line_number, is_filler, lines_of

_NOT_FINITE = {"nan", "inf", "-inf"}


def decode_bytes(data: bytes, separator: int, width: int) -> Array | None:
    """A body of plain integers from 0 to 255, `width` to a line; None for any other body."""
    text = np.frombuffer(data, np.uint8)
    text = text[int((text[:256] != 10).argmax()) :]
    if len(text) < 4:
        return None
    digit = text - np.uint8(48)
    is_digit = digit < 10
    ends = np.flatnonzero(~is_digit[1:])  # of each cell's last digit
    rows, ragged = divmod(len(ends), width)
    if (
        ragged
        or not is_digit[0]
        or np.count_nonzero(text == separator) != len(ends) - rows
        or not (text[ends[width - 1 :: width] + 1] == 10).all()
        or not (is_digit[1:] | is_digit[:-1]).all()
    ):
        return None
    # At every byte, the number that ends there: its units, plus tens and hundreds from the bytes before.
    two = is_digit[1:] & is_digit[:-1]
    three = two[1:] & two[:-1]
    hundreds = digit[:-2] * three.view(np.uint8)
    if (three[1:] & three[:-1]).any() or hundreds.max() > 2:
        return None
    digit[1:] += digit[:-1] * two.view(np.uint8) * np.uint8(10)
    hundreds *= np.uint8(100)
    digit[2:] += hundreds
    if (digit[2:] < hundreds).any():  # wrapped past 255
        return None
    return digit.take(ends, mode="clip").reshape(rows, width)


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

    def _with_numpy(self, lines: list[str]) -> tuple[Array, dict[int, Array]]:
        if not lines:
            raise ValueError
        separator = self.dialect.separator
        texts: dict[int, list[str]] = {column: [] for column in self.text_columns}
        table = np.loadtxt(
            [line.rstrip(separator + " ") for line in lines],
            delimiter=separator.strip(" ") or None,
            quotechar='"',
            comments=None,
            ndmin=2,
            converters={at: lambda cell, kept=kept: kept.append(cell.strip()) or 0 for at, kept in texts.items()},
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
                if not NUMBER.fullmatch(cell) and (self.finite or cell.lower() not in _NOT_FINITE):
                    problem = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
                    self.refuse(block, row, cells.index(cell), problem, "Correct it, or remove the row.")
                known[cell] = float(cell.replace(",", "."))
            table[row] = list(map(known.__getitem__, cells))
        return table, {column: np.array(cells, str) for column, cells in texts.items()}

    def _refuse_length(self, block: Block, row: int, length: int) -> NoReturn:
        problem = f"the row has {length} values where {self.width} are expected"
        if length < self.width:
            problem = f"the cell is empty or missing; {problem}"
        self.refuse(block, row, min(length, self.width), problem, "Correct the row, or remove it.")

    def refuse(self, block: Block, row: int, column: int, problem: str, advice: str) -> NoReturn:
        places = [at for at, line in enumerate(lines_of(self.path, block)) if not is_filler(line)]
        header = self.dialect.header or []
        named = f" ({header[column][:40]})" if column < len(header) and header[column] else ""
        raise DataError(
            f"{self.path}, line {first_line_number(self.path, block) + places[row]}, "
            f"column {column + 1}{named}: {problem}. {advice}"
        )
