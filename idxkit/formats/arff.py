"""Weka's ARFF, as OpenML serves it: attributes, then rows of comma-separated values."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

from idxkit.base.nodes import Node
from idxkit.errors import QUOTED_CHARACTERS, DataError
from idxkit.formats.contents import Contents
from idxkit.formats.csv import lines
from idxkit.formats.csv.dialect import Dialect, Record
from idxkit.formats.csv.lines import FILLER, Block
from idxkit.formats.csv.numbers import is_number
from idxkit.formats.csv.sniff import Head
from idxkit.formats.csv.table import TextTable

MAX_HEADER_BYTES = 64 << 20
_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_CELL = re.compile(rf"\s*+(?:({_QUOTED})\s*+(?=[,%]|$)|([^,%]*+))(,?)")
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(\S.*)", re.IGNORECASE)
_NOMINAL = re.compile(rf"\{{((?:{_QUOTED}|[^}}])*+)\}}")
_DATA = re.compile(r"@data\b", re.IGNORECASE)
_SPARSE_ROW = re.compile(rb"\n[ \t]*+\{")
_NEEDS_PARSING = re.compile(r"""['"%]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def _without_quotes(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])


def _values(line: str) -> list[str]:
    """Up to any comment."""
    if not _NEEDS_PARSING.search(line):
        return line.split(",")
    values = []
    for quoted, plain, comma in (cell.groups() for cell in _CELL.finditer(line)):
        values.append(_without_quotes(quoted) if quoted else plain)
        if not comma:
            break
    return values


@dataclass(frozen=True)
class _Arff(Dialect):
    """Unlike CSV, it has two kinds of quotes, escapes with a backslash, and comments after values."""

    comment: ClassVar[str] = "%"
    quotes: ClassVar[str] = "'\""
    quoted: ClassVar[re.Pattern[bytes]] = re.compile(_QUOTED.encode())

    def is_comment(self, line: str) -> bool:
        return line.lstrip().startswith(self.comment)

    def unquoted(self, cell: str) -> str | None:
        cell = cell.strip()
        if not _NEEDS_PARSING.search(cell):
            return cell
        return _without_quotes(cell).strip() if re.fullmatch(_QUOTED, cell) else None

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        return (Record(number, _values(line)) for number, line in enumerate(lines) if self.is_row(line))

    def whole_records(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            if b"{" in block.data and (sparse := _SPARSE_ROW.search(b"\n" + block.data)):
                place = block.place(block.data.count(b"\n", 0, sparse.start()))
                raise DataError(
                    f"{place}: is a row of sparse ARFF, which idxkit does not read. "
                    "Save the file with every value written out, as Weka's filter SparseToNonSparse does."
                )
            yield block


class _Attributes:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.class_names: dict[int, list[str]] = {}
        self.text_columns: list[int] = []

    def add(self, line: str) -> bool:
        """False if the line declares no attribute."""
        attribute = _ATTRIBUTE.fullmatch(line)
        if not attribute:
            return False
        name, kind, column = attribute[1], attribute[2], len(self.names)
        self.names.append(_without_quotes(name) if re.fullmatch(_QUOTED, name) else name)
        if nominal := _NOMINAL.match(kind):
            self.class_names[column] = [value.strip() for value in _values(nominal[1])]
            if not all(map(is_number, self.class_names[column])):
                self.text_columns.append(column)
        elif kind.casefold().startswith(("string", "date")):
            self.text_columns.append(column)
        elif not kind.casefold().startswith(("numeric", "real", "integer")):
            return False
        return True


def _read_header(node: Node, blocks: Iterator[Block]) -> tuple[_Attributes, Block]:
    """Also gives what follows the line "@data" in its block."""
    attributes = _Attributes()
    for block in blocks:
        if block.offset > MAX_HEADER_BYTES:
            break
        for number, line in enumerate(map(str.strip, block.lines())):
            if _DATA.match(line) and attributes.names:
                return attributes, block.after(block.start_of_line(number + 1))
            says_nothing = not line.strip(FILLER) or line.casefold().startswith(("%", "@relation"))
            if not says_nothing and not attributes.add(line):
                raise DataError(
                    f"{block.place(number)}: {line[:QUOTED_CHARACTERS]!r} is no ARFF attribute of a kind that idxkit "
                    "reads (numeric, nominal, string or date). Correct the line, or remove it."
                )
    raise DataError(f"{node}: this ARFF file has no line '@data' after its attributes. Copy it again.")


def open_contents(node: Node) -> Contents:
    """Read a dense ARFF file.

    Returns
    -------
    Contents
        One table, named "", whose header is the names of the attributes. Its `class_names` are the values that each
        nominal attribute lists. A missing value ("?") is a word.
    """
    with closing(lines.blocks(node)) as blocks:
        attributes, rest = _read_header(node, blocks)
        head = Head(_Arff(",", len(attributes.names)), attributes.names, rest.offset, attributes.text_columns)
        table = TextTable(node, head, chain([rest], blocks))
    table.class_names = attributes.class_names
    return Contents({"": table})
