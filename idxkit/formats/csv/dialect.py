"""How the lines of a table are cut into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from idxkit.base.limits import MAX_LINE_BYTES
from idxkit.errors import DataError
from idxkit.formats.csv.lines import FILLER, Block
from idxkit.formats.csv.numbers import is_number

BLANKS = " "  # as a separator, it stands for any run of spaces and tabs
MAX_CELL_CHARACTERS = 2 * MAX_LINE_BYTES


class Record(NamedTuple):
    line: int  # where it starts in its block, counted from 0
    cells: list[str]  # without their quotes, but with their padding
    is_open: bool = False  # whether its block ends inside its last cell's quotes


def trimmed(cells: list[str]) -> list[str]:
    """Without padding, and without the empty cells at the end."""
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


@dataclass(frozen=True)
class Dialect:
    """CSV. Another format of this kind overrides `is_comment`, `records` and `unquoted`."""

    separator: str
    width: int
    spare: int = 0  # how many separators follow the last cell of a usual row

    comment: ClassVar[str] = "#"
    quotes: ClassVar[str] = '"'
    quoted: ClassVar[re.Pattern[bytes]] = re.compile(rb'"[^"\n]*"')

    def is_comment(self, line: str) -> bool:
        """A row may start with "#" too: as a class's name, or as "#N/A"."""
        if not line.startswith(self.comment):
            return False
        cells = self.split(line)
        if not self.width <= len(cells) <= self.width + self.spare:
            return True
        if self.separator == BLANKS:
            return not all(map(is_number, cells[1:])) or (self.width == 1 and line.startswith("# "))
        return line.startswith("# ")

    def is_row(self, line: str) -> bool:
        return bool(line.strip(FILLER)) and not self.is_comment(line)

    def split(self, line: str) -> list[str]:
        return self._record(0, line, iter(())).cells

    def unquoted(self, cell: str) -> str | None:
        """What stood between two separators, as a cell; None if it is not exactly one."""
        if '"' not in cell:
            return cell.strip()
        record = self._record(0, cell, iter(()))
        return None if record.is_open or len(record.cells) != 1 else record.cells[0].strip()

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        """All but empty rows and comments."""
        numbered = enumerate(lines)
        for number, line in numbered:
            if self.is_row(line):
                yield self._record(number, line, numbered)

    def _record(self, number: int, line: str, following: Iterator[tuple[int, str]]) -> Record:
        """Takes as many of the `following` lines as a quoted cell runs over."""
        if self.separator == BLANKS:
            line = line.replace("\t", " ").strip(" ")
        if '"' not in line:
            cells = line.split(self.separator)
            return Record(number, list(filter(None, cells)) if self.separator == BLANKS else cells)
        is_open = False

        def lines() -> Iterator[str]:
            nonlocal is_open
            yield line + "\n"
            for _, other in following:
                yield other + "\n"
            is_open = True

        if csv.field_size_limit() < MAX_CELL_CHARACTERS:  # its default is less than a cell of 256 x 256 pixels
            csv.field_size_limit(MAX_CELL_CHARACTERS)
        try:
            cells = next(csv.reader(lines(), delimiter=self.separator, skipinitialspace=True))
        except csv.Error:  # past that limit
            return Record(number, [line], is_open=True)
        return Record(number, cells, is_open)

    def _open_record(self, block: Block) -> Record | None:
        last_quote = block.data.rfind(b'"')
        may_open_a_cell = f'{self.separator}\n\t "'.encode()
        if last_quote < 0 or block.data[last_quote - 1] not in may_open_a_cell:
            return None
        return next((record for record in self.records(block.lines()) if record.is_open), None)

    def whole_records(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The same text, cut only between records."""
        rest = None
        for block in blocks:
            if rest:
                block, rest = rest._replace(data=rest.data + block.data), None
            if record := self._open_record(block):
                cut = block.start_of_line(record.line)
                block, rest = block._replace(data=block.data[:cut]), block.after(cut)
            if block.data:
                yield block
            if rest and len(rest.data) > MAX_LINE_BYTES:
                break
        if rest:
            raise DataError(f"{rest.place(0)}: has a quote that is never closed. Close it, or remove it.")
