"""Class names, and the label numbers that they get."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from idxkit.base.arrays import Array, smallest_integer

MAX_NAMED_LABEL = 1_000_000


def class_name(label: int, names: Sequence[str] | None) -> str:
    return names[label] if names and 0 <= label < len(names) and names[label] else str(label)


def natural_key(text: str) -> tuple[list[Any], str]:
    """Sorts "2" before "10", whatever the letter case."""
    parts: list[Any] = re.split(r"([0-9]+)", text.casefold())
    parts[1::2] = [(len(digits := part.lstrip("0")), digits) for part in parts[1::2]]
    return parts, text


def number_classes(texts: Iterable[str], known: Sequence[str] | None = None) -> tuple[Array, list[str] | None]:
    """Labels and class names for labels given as text. Names in `known` keep their numbers."""
    texts = list(texts)
    names = list(known or [])
    new = sorted(set(texts) - set(names), key=natural_key)
    numbers = {name: label for label, name in enumerate(names)}
    if all(re.fullmatch(r"-?[0-9]{1,18}", text) for text in new):
        numbers |= {text: int(text) for text in new}
    else:
        numbers |= {text: len(names) + place for place, text in enumerate(new)}
        names += new
    labels = np.array([numbers[text] for text in texts], np.int64)
    return labels.astype(smallest_integer(labels)), names or None
