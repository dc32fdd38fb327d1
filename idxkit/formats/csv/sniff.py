"""What the first lines of a CSV file show: its separator, titles, header and first row of data."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from idxkit.errors import DataError
from idxkit.formats.csv.dialect import BLANKS, Dialect, Record, trimmed
from idxkit.formats.csv.lines import FILLER, Block
from idxkit.formats.csv.numbers import is_number, with_spaces

# A sample is SAMPLE_ROWS rows. Where lines are long or far apart it settles for fewer.
SAMPLE_ROWS, FEW_ROWS = 30, 3
SAMPLE_BLOCKS = 3
MAX_SAMPLE_BYTES = 32 << 20
JUDGED_CELLS, JUDGED_CHARACTERS = 128, 2048  # of a row, to tell what kind of row it is
TYPED_CELLS = 4096  # of the sample, to find the columns of text
MIN_WIDE_ROW = 8  # numbers; more than a title with a date and a time has
MAX_HEADING_ROWS = 4  # more rows of words than this, above a column of numbers, are labels
MIN_COUNTING_HEADER = 16  # a shorter run of 0,1,2,... could be pixels
MIN_PACKED = 4  # numbers in one cell, for a 2 x 2 image
BYTE_VALUES = 256

_STATED_SEPARATOR = re.compile(r'"?sep=([,;\t| ])"?[,;\t| ]*')  # Excel's first line
_ENCLOSED = re.compile(r'"[^"]*"|\[[^][]*\]')
_QUOTED_CELL = re.compile(r'"(?<![^,;\t| \n]")(?:[^"]++|"")*+(?:"|\Z)')
_COLUMN_NAME = re.compile(r"label|pixel_?[0-9]+|[0-9]+x[0-9]+", re.IGNORECASE)
_NUMBER_END = re.compile(r'[0-9](?:[,;\t| "]|$)')
_BETWEEN_COMMAS = re.compile(r", ?[-+]?[0-9.][-+0-9.e]*,")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?")
_FILE_NAME = re.compile(r".+\.[A-Za-z]{3,4}")
_PICTURE_NAME = re.compile(r".+\.(?:png|jpe?g|bmp|gif|tiff?|pgm|webp)", re.IGNORECASE)
_UNIT = re.compile(
    r"|-|\[.*\]|\(.*\)|<.*>|(?:u?int|float)[0-9]*|integer|double|real|numeric|str|string|text|object|units?|px",
    re.IGNORECASE,
)


class Head(NamedTuple):
    """The defaults are those of a file that starts with its data."""

    dialect: Dialect
    header: list[str] | None = None
    start: int = 0  # the offset of the first row of data
    text_columns: Sequence[int] = ()  # those with words in the first rows
    restored: bytes = b""  # a line to read in place of the first row
    notes: Sequence[str] = ()
    packed: tuple[int, int] | None = None  # the column whose cells hold many numbers, and how many


def first_blocks(blocks: Iterator[Block]) -> list[Block]:
    """Takes as many as a sample needs."""
    taken, rows = [], 0
    for block in blocks:
        taken.append(block)
        if not block.is_filler:
            rows += len(list(islice(re.finditer(rb"(?m)^[^#\n].*", block.data), SAMPLE_ROWS)))
        wanted = SAMPLE_ROWS if len(taken) < SAMPLE_BLOCKS else FEW_ROWS
        if rows >= wanted or sum(len(one.data) for one in taken) >= MAX_SAMPLE_BYTES:
            break
    return taken


def _mostly(lines: Sequence[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(1 for line in lines if test(line)) > len(lines)


def _are_numbers(cells: list[str]) -> bool:
    return _mostly([cell for cell in cells[:JUDGED_CELLS] if cell], is_number)


def _typical_lines(lines: list[str]) -> list[str]:
    """The starts of some lines that are no titles, with what they hold in quotes or brackets left out."""
    filled = [line for line in lines if line.strip(FILLER)]
    chosen = [line for line in filled if not line.startswith("#")] or filled
    if any(line.count('"') % 2 for line in chosen[:SAMPLE_ROWS]):  # a cell may run over several lines
        chosen = _QUOTED_CELL.sub("0", "\n".join(chosen)).split("\n")
    chosen = chosen[:SAMPLE_ROWS]
    counts = [len(_NUMBER_END.findall(line[:JUDGED_CHARACTERS])) for line in chosen]
    if max(counts, default=0) >= MIN_WIDE_ROW:
        chosen = [line for line, count in zip(chosen, counts, strict=True) if 4 * count > max(counts)]
    return [_ENCLOSED.sub("0", line)[:JUDGED_CHARACTERS] for line in chosen[len(chosen) // 2 :]]


def _is_padded_with_tabs(lines: list[str]) -> bool:
    """Whether runs of tabs and spaces separate these cells, rather than single tabs."""
    if len({len(line.split()) for line in lines}) > 1 and len(lines[-1]) < JUDGED_CHARACTERS:
        return False

    def is_padded(line: str) -> bool:
        cells = [cell.strip() for cell in line.rstrip().split("\t")]
        return "" in cells or (len(line.split()) > len(cells) and all(map(is_number, line.split()[:-1])))

    return _mostly(lines, is_padded) or (len(lines[-1]) < JUDGED_CHARACTERS and any(map(is_padded, lines)))


def _has_spaces_and_decimal_commas(line: str) -> bool:
    pieces = [piece for piece in line.split()[:-1] if "," in piece]
    is_packed_cell = len(pieces) == 1 and line.lstrip().startswith(pieces[0])
    return bool(pieces) and not is_packed_cell and all(map(_DECIMAL_COMMA.fullmatch, pieces))


def _has_cells_between_spaces(line: str) -> bool:
    """As "a.png 3" has, and the name "Ankle boot" has not."""
    pieces = line.split()
    return len(pieces) > 1 and (is_number(pieces[0]) or is_number(pieces[-1]) or bool(_FILE_NAME.fullmatch(pieces[0])))


def _separator(lines: list[str]) -> str:
    typical = _typical_lines(lines)

    def is_usual(character: str) -> bool:
        return _mostly(typical, lambda line: character in line)

    if not _mostly(typical, _BETWEEN_COMMAS.search):
        for separator in "\t;|":
            if is_usual(separator):
                with_tabs = [line[:JUDGED_CHARACTERS] for line in lines[:SAMPLE_ROWS] if "\t" in line.strip()]
                return BLANKS if separator == "\t" and _is_padded_with_tabs(with_tabs or typical) else separator
    with_commas = [line for line in typical if "," in line]
    if is_usual(",") and not _mostly(with_commas, _has_spaces_and_decimal_commas):
        return ","
    is_line_of_names = len(typical) == 1 and len(typical[0].split()) > 2 and sum(map(bool, lines)) == 1
    if is_line_of_names or _mostly(typical, lambda line: _has_cells_between_spaces(line) or _are_spaced_numbers(line)):
        return BLANKS
    return ","


def _are_spaced_numbers(line: str) -> bool:
    pieces = line.split()
    return len(pieces) > 2 and _are_numbers(pieces)


def _packed_count(cell: str) -> int:
    """How many numbers a cell such as "0 12 255 3" holds; 0 for any other cell."""
    pieces = with_spaces(cell).split()
    return len(pieces) if len(pieces) >= MIN_PACKED and _are_numbers(pieces) else 0


def _usual(counts: list[int]) -> int:
    """The commonest, and of equally common ones the largest."""
    return max((times, count) for count, times in Counter(counts).items())[1]


def _typical(records: list[Record]) -> list[Record]:
    """Some that are no titles."""
    longest = max(len(record.cells) for record in records)
    wide = [record for record in records if 2 * len(record.cells) > longest]
    if longest >= MIN_WIDE_ROW and (len(wide) > 1 or len(records) <= MAX_HEADING_ROWS + 1):
        records = wide
    return records[len(records) // 2 :]


def _is_title(cells: list[str], width: int) -> bool:
    filled = len(cells) - cells.count("")
    names_all_but_index = len(cells) == width and filled == width - 1
    lacks_a_label = width == 2 and len(cells) == 1 and bool(_PICTURE_NAME.fullmatch(cells[0]))
    return 2 * filled <= width and not names_all_but_index and not lacks_a_label


def _is_units(cells: list[str]) -> bool:
    return 2 * len(set(cells)) <= len(cells) or all(map(_UNIT.fullmatch, cells))


def _counts_columns(cells: list[str]) -> bool:
    """Whether this is the header 0,1,2,... that pandas gives to a bare array."""
    numbers = [cell for cell in cells if cell.isdigit()]
    if len(numbers) > BYTE_VALUES + 1 and numbers[:2] == ["0", "0"]:  # a column of labels was joined to it
        del numbers[0]
    elif len(numbers) > BYTE_VALUES + 1 and numbers[-1] == "0":
        del numbers[-1]
    counting = any(numbers == list(map(str, range(first, first + len(numbers)))) for first in (0, 1))
    if not numbers or not counting or any(is_number(cell) for cell in cells if not cell.isdigit()):
        return False
    return len(numbers) >= MIN_COUNTING_HEADER or cells[0].casefold() in ("", "label")


def _goes_on_counting(cells: list[str]) -> bool:
    is_run = len(cells) >= MIN_COUNTING_HEADER and all(cell.isdecimal() and len(cell) < 20 for cell in cells)
    return is_run and all(int(after) == int(before) + 1 for before, after in pairwise(cells))


def _is_pandas_header(rows: list[list[str]]) -> bool:
    """Of the first of two rows."""
    return len(rows) == 2 and _counts_columns(rows[0]) and not _goes_on_counting(rows[1])


def _before_pandas(cells: list[str], below: list[list[str]]) -> list[str] | None:
    """The row 0,0,7,0 from the header 0,0.1,7,0.2 that pandas made of it; None if `cells` are no such header."""
    repeats: dict[str, int] = {}
    row = []
    for cell in cells:
        first, _, count = cell.rpartition(".")
        if first in repeats and count == str(repeats[first] + 1):
            repeats[first] += 1
            row.append(first)
        elif cell in repeats:
            return None
        else:
            repeats[cell] = 0
            row.append(cell)
    repeated = [cell for cell, count in repeats.items() if count]
    if not repeated or not all(map(is_number, repeated)) or not _are_numbers(row):
        return None
    # Nobody writes 0.0.1, or 0.1 and 0.10 in one row. Short of that, the rows below must show that it is odd.
    is_no_fraction = any("." in cell or repeats[cell] >= 10 for cell in repeated)
    is_only_fraction = bool(below) and not any("." in cell for other in [row, *below] for cell in other)
    is_odd = len(row) >= MIN_COUNTING_HEADER and sum(repeats.values()) >= len(row) // 4 and is_only_fraction
    return row if is_no_fraction or is_odd else None


def _is_numeric(cell: str) -> bool:
    return is_number(cell) or bool(_packed_count(cell))


def _first_of_mostly_numbers(rows: list[list[str]], width: int) -> int:
    """A short row of numbers is data that is cut short, unless a header follows it."""
    numeric = [at for at, cells in enumerate(rows) if _are_numbers(cells)]
    first_full = next((at for at in numeric if not _is_title(rows[at], width)), numeric[0])
    headings = [at for at in range(first_full) if at not in numeric and not _is_title(rows[at], width)]
    if _counts_columns(rows[first_full]):
        return first_full
    return next(at for at in numeric if not headings or at > headings[0])


def _first_of_mixed(rows: list[list[str]], width: int) -> int:
    """The first row with a number in a column that holds no word from there on; failing that, the first full one."""
    full = [at for at, cells in enumerate(rows) if not _is_title(cells, width)] or [0]
    starts = []
    for column in range(min(width, JUDGED_CELLS)):
        cells = {at: rows[at][column] for at in range(full[0], len(rows)) if any(rows[at][column : column + 1])}
        last_word = max((at for at, cell in cells.items() if not _is_numeric(cell)), default=-1)
        starts += [at for at in cells if at > last_word][:1]
    start = min(starts, default=full[0])
    if starts and any(map(_PICTURE_NAME.fullmatch, rows[full[0]][:JUDGED_CELLS])):  # no header names a picture
        return full[0]
    above = [at for at in full if at < start]
    if not above or len(above) > MAX_HEADING_ROWS:
        return full[0] if above else start
    # Under the header only units are passed over: any other row may be data with a bad cell.
    header = next((at for at in above if any(map(_COLUMN_NAME.fullmatch, rows[at]))), above[0])
    return next((at for at in range(header + 1, start) if not all(map(_UNIT.fullmatch, rows[at]))), start)


def _first_row_of_data(rows: list[list[str]], width: int) -> int:
    if width > 2 and any(_are_numbers(cells) and not _is_title(cells, width) for cells in rows[len(rows) // 2 :]):
        return _first_of_mostly_numbers(rows, width)
    return _first_of_mixed(rows, width)


def _is_header_alone(cells: list[str]) -> bool:
    """Rather than one line that holds all the labels."""
    return any(map(_COLUMN_NAME.fullmatch, cells)) and not _are_numbers(cells)


def _header_among(above: list[list[str]], width: int) -> int | None:
    full = [at for at, cells in enumerate(above) if not _is_title(cells, width)]
    names = [at for at in full if not _is_units(above[at])]
    if names:
        return names[-1]
    return full[0] if full else None


def _commented_header(lines: list[str], dialect: Dialect) -> list[str] | None:
    """What numpy.savetxt writes above the data. Its names often have commas between them where the data has none."""
    for line in reversed(lines[-MAX_HEADING_ROWS:]):
        if line.startswith(dialect.comment):
            for separator in (dialect.separator, ","):
                names = trimmed(Dialect(separator, dialect.width).split(line.lstrip("# ")))
                if len(names) == dialect.width and (not _are_numbers(names) or _counts_columns(names)):
                    return names
    return None


def _packed_column(rows: list[list[str]], width: int) -> tuple[int, int] | None:
    found = []
    for column in range(width if width <= JUDGED_CELLS else 0):
        count = _usual([_packed_count(cells[column]) if column < len(cells) else 0 for cells in rows])
        if count > width:
            found.append((count, column))
    return max(found)[::-1] if found else None


def _text_columns(rows: list[list[str]]) -> list[int]:
    rows = rows[: max(TYPED_CELLS // max(len(rows[0]), 1), FEW_ROWS)]
    words = {cell for cell in set().union(*rows) if cell and not is_number(cell)}
    if not words:
        return []
    return sorted({column for cells in rows for column, cell in enumerate(cells) if cell in words})


def _sample(lines: list[str], separator: str) -> tuple[Dialect, list[Record]]:
    """The dialect has the width of the rows as they are written, with any empty cells at their end."""
    uncommented = [line for line in lines if not line.startswith(Dialect.comment)]
    for candidates in (uncommented, [line.lstrip(Dialect.comment) for line in lines if not line.startswith("# ")]):
        if records := list(islice(Dialect(separator, 0).records(candidates), SAMPLE_ROWS)):
            break
    else:
        return Dialect(separator, 0), []
    written = _usual([len(record.cells) for record in _typical(records)])
    filled = _usual([len(trimmed(record.cells)) for record in _typical(records)])
    dialect = Dialect(separator, min(filled, written), max(written - filled, 0))
    records = list(islice(dialect.records(lines), SAMPLE_ROWS))
    return dialect, [record for record in records if not record.is_open] or records


def _width(block: Block, records: list[Record], header: list[str] | None) -> tuple[int, int]:
    """How many columns there are, and how many more cells a usual row is written with."""
    written = _usual([len(record.cells) for record in records])
    names = len(header or [])
    if names in (len(record.cells) for record in records) and names > written:
        written = names
    elif names > written:
        raise DataError(
            f"{block.place(records[0].line)}: the header has {names:,} names, but the rows have {written:,} cells. "
            "Correct the header, or remove it."
        )
    filled = [len(trimmed(record.cells)) for record in records if len(record.cells) == written]
    width = max(*filled, names, 1)
    return width, written - width


def sniff(block: Block, headerless: bool = False) -> Head:
    """`block` is the start of the file."""
    lines = block.lines()
    if stated := _STATED_SEPARATOR.fullmatch(lines[0] if lines else ""):
        lines[0] = ""
    separator = stated[1] if stated else _separator(lines)
    dialect, records = _sample(lines, separator)
    if not records:
        return Head(dialect, start=len(block.data))
    rows = [trimmed(record.cells) for record in records]
    if len(rows) == 1 and not headerless and _is_header_alone(rows[0]):
        return Head(Dialect(separator, len(rows[0])), rows[0], len(block.data))
    first = 0 if headerless else _first_row_of_data(rows, dialect.width)
    notes, restored = [], b""
    if not headerless:
        for at in range(max(first - 1, 0), first + 1):
            if row := _before_pandas(rows[at], rows[at + 1 :]):
                first, rows[at] = at, row
                restored = (separator.join(row) + separator * (len(records[at].cells) - len(row)) + "\n").encode()
                notes.append("restored its first row, which pandas had taken for a header")
                break
    header_at = _header_among(rows[:first], dialect.width)
    if not headerless and header_at is None and _is_pandas_header(rows[first : first + 2]):
        header_at, first = first, first + 1
        if all(map(is_number, rows[header_at])) and len(rows[header_at]) <= BYTE_VALUES:  # so it could be pixels
            notes.append("took its first line, which counts the columns, as a header")
    if header_at is None:
        header = None if headerless else _commented_header(lines[: records[first].line], dialect)
    else:
        header = [re.sub(r"^#(?=\w)", "", rows[header_at][0]), *rows[header_at][1:]]
        for at in range(first):
            if at > header_at or (at < header_at and not _is_title(rows[at], dialect.width)):
                side = "under" if at > header_at else "above"
                notes.append(f"passed over line {records[at].line + 1}, {side} its header")
    width, spare = _width(block, records[first:], header)
    data = rows[first:]
    start = block.start_of_line(records[first].line)
    packed = _packed_column(data, width)
    return Head(Dialect(separator, width, spare), header, start, _text_columns(data), restored, notes, packed)
