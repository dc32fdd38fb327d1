"""The text of a CSV file: its lines, separator, titles and header, before any number is read."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from idxkit.base.streams import open_stream
from idxkit.errors import DataError

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 16 << 20
FILLER = ' \t\r,;|"\x1a'
NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")


class Block(NamedTuple):
    """Whole lines, each ending in a line feed, and the number of the block in its file."""

    data: bytes
    number: int


def blocks(path: Path) -> Iterator[Block]:
    with open_stream(path) as stream:
        if stream.peek(3) == b"\xef\xbb\xbf":
            stream.read(3)
        buffer, held, number = bytearray(BLOCK_BYTES), 0, 0
        while True:
            end = held + stream.readinto(memoryview(buffer)[held:])
            finished = end < len(buffer)
            # A last CR waits for the next block, which may start with its LF.
            cut = end if finished else (buffer.rfind(b"\n") + 1 or buffer.rfind(b"\r", 0, end - 1) + 1)
            if cut:
                data = bytes(memoryview(buffer)[:cut])
                if b"\r" in data:
                    data = data.replace(b"\r", b"" if b"\n" in data else b"\n")
                yield Block(data if data.endswith(b"\n") else data + b"\n", number)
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
    earlier = zip(range(block.number), blocks(path), strict=False)
    return 1 + sum(other.data.count(b"\n") for _, other in earlier)


def lines_of(path: Path, block: Block) -> list[str]:
    if not block.data.strip(f"{FILLER}\n".encode()):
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
        lengths = [len(row) for row in self.sample]
        return len(self.header) if self.header else max(lengths, key=lengths.count)


def _separator(line: str) -> str:
    # Cells with decimal commas hold at most one comma each.
    other = max(";\t|", key=line.count)
    if line.count(other) and line.count(other) + 1 >= line.count(","):
        return other
    return "," if "," in line or " " not in line.strip() else " "


def _counts_columns(cells: list[str]) -> bool:
    """Whether this is the header 0,1,2,... that pandas gives to a bare array."""
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    counting = any(numbers == list(map(str, range(first, first + len(numbers)))) for first in (0, 1))
    return counting and (len(numbers) >= 16 or cells[0].casefold() in ("", "label"))


def sniff(path: Path, headerless: bool = False) -> Dialect:
    head: list[tuple[tuple[int, int], str]] = []
    for block in blocks(path):
        numbered = enumerate(lines_of(path, block))
        head += [((block.number, at), line) for at, line in numbered if not is_filler(line)][:30]
        if len(head) >= 30 or (block.number >= 2 and len(head) >= 3) or block.number > 4:
            break
    fullest = max(
        (line for _, line in head), key=lambda line: len(re.findall(r"[0-9](?:[,;\t| \"]|$)", line)), default=""
    )
    separator = _separator(fullest)
    rows = [cells_of(line, separator) for _, line in head]
    width = len(cells_of(fullest, separator))
    header = None
    for at, cells in enumerate(rows):
        filled = [cell for cell in cells if cell]
        numeric = sum(1 for cell in filled if NUMBER.fullmatch(cell))
        numbers_row = 2 * numeric > len(filled) or (numeric == 1 and width == 2)
        if numbers_row and (headerless or header or not _counts_columns(cells)):
            return Dialect(separator, header, head[at][0], rows[at:])
        header = cells if 2 * len(filled) > width else None
    return Dialect(separator, header, (0, 0), [])


def data_blocks(path: Path, dialect: Dialect) -> Iterator[Block]:
    """The blocks from the first row of data on. Lines above it are left empty, to keep line numbers."""
    first_block, first_line = dialect.start
    for block in blocks(path):
        if block.number == first_block and first_line:
            yield Block(b"\n" * first_line + block.data.split(b"\n", first_line)[-1], block.number)
        elif block.number >= first_block:
            yield block
