"""The text of a CSV file: its lines, separator, titles and header, before any number is read."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from idxkit.base.streams import open_stream
from idxkit.errors import DataError

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 16 << 20
MAX_EMPTY_LINES = 32_000_000  # one after another; a spreadsheet that saves all its rows has about a million
MAX_EXACT_INTEGER = 2**53  # cells are read as float64
FILLER = ' \t\r,;|"\x1a'
NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_NUMBER_END = re.compile(r'[0-9](?:[,;\t| "]|$)')

# `sniff` wants SAMPLE_LINES lines. Where lines are long or far apart it settles for fewer.
SAMPLE_LINES, FEW_LINES = 30, 3
SAMPLE_BLOCKS, MAX_SAMPLE_BLOCKS = 3, 6
MIN_COUNTING_HEADER = 16  # a shorter run of 0,1,2,... could be pixels


class Block(NamedTuple):
    """Whole lines, each ending in a line feed, and the number of the block in its file."""

    data: bytes
    number: int

    @property
    def is_filler(self) -> bool:
        return not self.data.lstrip(f"{FILLER}\n".encode())


def _end_of_lines(buffer: bytearray) -> int:
    """Where the last whole line of a full buffer ends; 0 if it holds none."""
    if b"\n" in buffer:
        return buffer.rfind(b"\n") + 1
    # A last CR waits for the next block, which may start with its LF.
    return buffer.rfind(b"\r", 0, len(buffer) - 1) + 1


def _with_line_feeds(data: bytes) -> bytes:
    if b"\r" in data:
        data = data.replace(b"\r", b"" if b"\n" in data else b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def blocks(path: Path) -> Iterator[Block]:
    with open_stream(path) as stream:
        if stream.peek(len(BOM_UTF8)) == BOM_UTF8:
            stream.read(len(BOM_UTF8))
        buffer, held, number = bytearray(BLOCK_BYTES), 0, 0
        while True:
            end = held + stream.readinto(memoryview(buffer)[held:])
            finished = end < len(buffer)
            cut = end if finished else _end_of_lines(buffer)
            if cut:
                yield Block(_with_line_feeds(bytes(memoryview(buffer)[:cut])), number)
                number += 1
            if finished:
                return
            held = end - cut
            buffer[:held] = buffer[cut:end]
            if held > len(buffer) // 2:
                if held >= MAX_LINE_BYTES:
                    raise DataError(
                        f"{path}: has a line longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                        "Check that it is a CSV file with one image on each line."
                    )
                buffer.extend(bytes(len(buffer)))


def first_line_number(path: Path, block: Block) -> int:
    """Counted only for an error message, so that a sound file never pays for it."""
    earlier = islice(blocks(path), block.number)
    return 1 + sum(other.data.count(b"\n") for other in earlier)


def lines_of(path: Path, block: Block) -> list[str]:
    if block.is_filler:
        return []
    try:
        return block.data.decode("utf-8").split("\n")[:-1]
    except UnicodeDecodeError as error:
        line = first_line_number(path, block) + block.data.count(b"\n", 0, error.start)
        raise DataError(
            f"{path}, line {line}: is not UTF-8 text, so this is no CSV file that idxkit reads. "
            "If it is a table, save it as 'CSV UTF-8'."
        ) from None


def is_filler(line: str) -> bool:
    return not line.strip(FILLER)


def cells_of(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.strip()
    try:
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]
    while cells and not cells[-1]:
        cells.pop()
    return cells


class Dialect(NamedTuple):
    separator: str
    header: list[str] | None
    start: tuple[int, int]  # the block and the line in it where the data begins
    sample: list[list[str]]  # the first rows of data

    @property
    def width(self) -> int:
        if self.header:
            return len(self.header)
        lengths = [len(row) for row in self.sample]
        return max(lengths, key=lengths.count)


def _separator(line: str) -> str:
    # Cells with decimal commas hold at most one comma each.
    other = max(";\t|", key=line.count)
    if line.count(other) and line.count(other) + 1 >= line.count(","):
        return other
    if "," not in line and " " in line.strip():
        return " "
    return ","


def _counts_columns(cells: list[str]) -> bool:
    """Whether this is the header 0,1,2,... that pandas gives to a bare array."""
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    counting = any(numbers == list(map(str, range(first, first + len(numbers)))) for first in (0, 1))
    return counting and (len(numbers) >= MIN_COUNTING_HEADER or cells[0].casefold() in ("", "label"))


def _is_numbers(filled: list[str], width: int) -> bool:
    """Whether these cells are mostly numbers, or a label and a single pixel."""
    numeric = sum(1 for cell in filled if NUMBER.fullmatch(cell))
    return 2 * numeric > len(filled) or (numeric == 1 and width == 2)


class _Line(NamedTuple):
    place: tuple[int, int]  # its block, and its line in that
    text: str


def _first_lines(path: Path) -> list[_Line]:
    head: list[_Line] = []
    for blocks_read, block in enumerate(blocks(path), 1):
        numbered = enumerate(lines_of(path, block))
        lines = (_Line((block.number, at), text) for at, text in numbered if not is_filler(text))
        head += islice(lines, SAMPLE_LINES)
        wanted = SAMPLE_LINES if blocks_read < SAMPLE_BLOCKS else FEW_LINES
        if len(head) >= wanted or blocks_read == MAX_SAMPLE_BLOCKS:
            break
    return head


def sniff(path: Path, headerless: bool = False) -> Dialect:
    """The data begins at the first row of numbers. The line above is its header, unless that is mostly empty."""
    head = _first_lines(path)
    fullest = max((line.text for line in head), key=lambda text: len(_NUMBER_END.findall(text)), default="")
    separator = _separator(fullest)
    rows = [cells_of(line.text, separator) for line in head]
    width = len(cells_of(fullest, separator))
    header = None
    for at, cells in enumerate(rows):
        filled = [cell for cell in cells if cell]
        if _is_numbers(filled, width):
            is_header = not headerless and not header and _counts_columns(cells)
            if not is_header:
                return Dialect(separator, header, head[at].place, rows[at:])
        header = cells if 2 * len(filled) > width else None
    return Dialect(separator, header, (0, 0), [])


def data_blocks(path: Path, dialect: Dialect) -> Iterator[Block]:
    """The blocks from the first row of data on. Lines above it are left empty, to keep line numbers."""
    first_block, first_line = dialect.start
    empty_lines = 0
    for block in blocks(path):
        empty_lines = empty_lines + block.data.count(b"\n") if block.is_filler else 0
        if empty_lines > MAX_EMPTY_LINES:
            raise DataError(f"{path}: has more empty rows than the limit of {MAX_EMPTY_LINES:,}. Remove them.")
        if block.number == first_block and first_line:
            yield Block(b"\n" * first_line + block.data.split(b"\n", first_line)[-1], block.number)
        elif block.number >= first_block:
            yield block
