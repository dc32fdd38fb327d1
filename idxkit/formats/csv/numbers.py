"""Which cells are numbers, and what they are worth."""

import math
import re

from idxkit.base.arrays import MAX_EXACT_INTEGER
from idxkit.formats.contents import NUMBER

_NOT_FINITE = re.compile(r"[-+]?(?:nan|inf)", re.IGNORECASE | re.ASCII)
_INTEGER = re.compile(r"[-+]?[0-9]+")
_BRACKETS_AND_COMMAS = str.maketrans("[](){},\n\t", " " * 9)


def _is_rounded_integer(cell: str, value: float) -> bool:
    if abs(value) < MAX_EXACT_INTEGER or not _INTEGER.fullmatch(cell):
        return False
    return cell.lstrip("+-0") != str(MAX_EXACT_INTEGER)


def number_of(cell: str) -> float | None:
    """An int for plain digits, a float for any other number, and None for a word or an empty cell."""
    if not NUMBER.fullmatch(cell):
        return float(cell) if _NOT_FINITE.fullmatch(cell) else None
    value = float(cell.replace(",", "."))
    if math.isinf(value) or _is_rounded_integer(cell, value):
        return None
    return int(value) if cell.isdigit() else value


def is_number(cell: str) -> bool:
    """Whether it is written as one, however large."""
    return bool(NUMBER.fullmatch(cell) or _NOT_FINITE.fullmatch(cell))


def with_spaces(cell: str) -> str:
    """A cell of many numbers, such as "[0, 12, 255]", with nothing but spaces between them."""
    return cell.translate(_BRACKETS_AND_COMMAS)
