"""A CSV file as a table."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from itertools import chain

from idxkit.base.nodes import Node
from idxkit.formats.contents import Contents
from idxkit.formats.csv import lines
from idxkit.formats.csv.decode import FilledSpare
from idxkit.formats.csv.lines import Block
from idxkit.formats.csv.packed import read_columns
from idxkit.formats.csv.sniff import Head, first_blocks, sniff
from idxkit.formats.csv.table import TextTable


def _contents(node: Node, head: Head, blocks: Iterable[Block]) -> Contents:
    if head.packed:
        return Contents(read_columns(node, head, blocks, *head.packed), head.notes, are_columns=True)
    return Contents({"": TextTable(node, head, blocks)}, head.notes)


def open_contents(node: Node, headerless: bool = False) -> Contents:
    """Read delimited text.

    Parameters
    ----------
    node
        The file, which is UTF-8.
    headerless
        Whether the first row is known to be data.

    Returns
    -------
    Contents
        One table, named "". If a column has many numbers in each cell, one array for each column instead.
    """
    with closing(lines.blocks(node)) as blocks:
        first = first_blocks(blocks)
        head = sniff(Block(node, b"".join(block.data for block in first), 0), headerless)
        try:
            return _contents(node, head, chain(first, blocks))
        except FilledSpare:
            dialect = replace(head.dialect, width=head.dialect.width + head.dialect.spare, spare=0)
    # What looked like separators at the end of each row is a column that is seldom filled.
    with closing(lines.blocks(node)) as blocks:
        return _contents(node, head._replace(dialect=dialect), blocks)
