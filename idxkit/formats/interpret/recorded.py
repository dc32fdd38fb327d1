"""Whether a sidecar holds for the content that lies beside it now."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from idxkit.errors import DataError
from idxkit.formats import sidecar
from idxkit.formats.contents import Table
from idxkit.formats.interpret.found import Found, Stack
from idxkit.formats.interpret.tables import read_table
from idxkit.formats.options import ReadOptions
from idxkit.formats.registry import open_file

STALE = "did not use the JSON file beside it, which was written for other content"


def _read(table: Table, facts: Mapping[str, Any]) -> Stack:
    return read_table(table, ReadOptions(), facts, is_text=True)


def _without_fingerprint(table: Table, facts: Mapping[str, Any]) -> Stack:
    """Such a sidecar, from version 0.1.0, gives way only where the table itself shows the label to be elsewhere."""
    unplaced = {**facts, "label_column": None}
    if table.header and not facts.get("header"):
        return _read(table, unplaced)
    stack = _read(table, facts)
    with suppress(DataError):
        shown = _read(table, unplaced)
        if shown.labels and stack.labels and (shown.labels.values != stack.labels.values).any():
            return shown
    return stack


def _if_it_holds(table: Table, facts: Mapping[str, Any], file_size: int | None) -> Stack | None:
    if not table.shape[0]:
        return _read(table, facts) if file_size == facts.get("empty_size") else None
    if table.shape[1] != facts.get("columns"):
        return None
    if "content" not in facts:
        return _without_fingerprint(table, facts)
    with suppress(DataError):
        stack = _read(table, facts)
        if sidecar.fingerprint(stack.rows, stack.labels.values if stack.labels else None) == facts["content"]:
            return stack
    return None


def _may_have_lost_a_row(found: Found, table: Table) -> bool:
    """Whether a first row such as 0,1,2,... was taken for one of pandas's headers."""
    has_header_of_numbers = bool(table.header) and all(name.isdecimal() for name in table.header or ())
    return found.facts.get("header") is False and (has_header_of_numbers or bool(found.notes))


def as_recorded(found: Found, table: Table) -> tuple[Table, Stack] | None:
    """The table, and what its sidecar makes of it; None if that was written for other content."""
    tables = [table]
    if _may_have_lost_a_row(found, table):
        whole = open_file(found.node, found.format, headerless=True).items.get("")
        tables = [whole, table] if isinstance(whole, Table) else tables
    for one in tables:
        if stack := _if_it_holds(one, found.facts, found.node.size):
            return one, stack
    return None
