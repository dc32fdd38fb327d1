"""Class names, and the label numbers that they get."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from idxkit.base.arrays import Array, smallest_integer

MAX_NAMED_LABEL = 1_000_000
_INTEGER = re.compile(r"-?[0-9]{1,18}")  # 18 digits always fit int64


def class_name(label: int, names: Sequence[str] | None) -> str:
    """A label's name, or its number as text if it has none."""
    if names and 0 <= label < len(names) and names[label]:
        return names[label]
    return str(label)


def clean_name(text: str) -> str:
    """Without spaces around it, and with accents composed: macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", text).strip()


def distinct_names(texts: Sequence[str]) -> tuple[list[str], Array]:
    """The different clean names among `texts`, and the place of each text among them."""
    names: dict[str, int] = {}
    places = {text: names.setdefault(clean_name(text), len(names)) for text in dict.fromkeys(texts)}
    return list(names), np.fromiter(map(places.__getitem__, texts), np.intp, len(texts))


def _by_value(digits: str) -> tuple[int, str]:
    """Sorts as `int` would, which refuses very long numbers."""
    digits = digits.lstrip("0")
    return len(digits), digits


def natural_key(text: str) -> tuple[list[Any], str]:
    """Sorts "2" before "10", whatever the letter case."""
    parts: list[Any] = re.split(r"([0-9]+)", text.casefold())
    parts[1::2] = map(_by_value, parts[1::2])
    return parts, text


def number_classes(texts: Iterable[str], known: Sequence[str] | None = None) -> tuple[Array, list[str] | None]:
    """Labels and class names for labels given as text. Names in `known` keep their numbers."""
    texts = list(texts)
    names = list(known or [])
    new = sorted(set(texts) - set(names), key=natural_key)
    numbers = {name: label for label, name in enumerate(names)}
    if all(_INTEGER.fullmatch(text) for text in new):
        numbers |= {text: int(text) for text in new}
    else:
        numbers |= {text: len(names) + place for place, text in enumerate(new)}
        names += new
    labels = np.array([numbers[text] for text in texts], np.int64)
    return labels.astype(smallest_integer(labels)), names or None
