"""A class is its name, and an unnamed label's name is its number. Names get their numbers here."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from idxkit.base.arrays import Array, smallest_integer
from idxkit.errors import DataError, list_text

MAX_NAMED_LABEL = 1_000_000
_INTEGER = re.compile(r"-?[0-9]{1,18}")  # 18 digits always fit int64
_MEANINGFUL_MARKS = re.compile(r"(^-|[-#%]$|(?<=[0-9])[\W_]+(?=[0-9]))")  # as in -1, A-, C#, 5% and 1.5
LOOKALIKES = "has classes that differ only in letter case or a full stop, and keeps them apart"


def has_name(label: int, names: Sequence[str] | None) -> bool:
    return bool(names and 0 <= label < len(names) and names[label])


def class_name(label: int, names: Sequence[str] | None) -> str:
    """A label's name, or its number as text if it has none."""
    return names[label] if names and has_name(label, names) else str(label)


def clean_name(text: str) -> str:
    """With accents composed, which macOS stores apart, and without spaces around it. A space alone is a name."""
    composed = unicodedata.normalize("NFC", text)
    return composed.strip() or composed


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


def label_array(numbers: Sequence[int]) -> Array:
    labels = np.array(numbers, np.int64)
    return labels.astype(smallest_integer(labels))


def _first_numbers(names: Sequence[str]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for label, name in enumerate(names):
        if name:
            numbers.setdefault(name, label)
    return numbers


def number_classes(texts: Iterable[str], known: Sequence[str] | None = None) -> tuple[Array, list[str] | None]:
    """Labels and class names for labels given as text. Names in `known` keep their numbers."""
    found, places = distinct_names(list(texts))
    names = [clean_name(name) for name in known or ()]
    numbers = _first_numbers(names)
    new = sorted(set(found) - set(numbers), key=natural_key)
    if all(_INTEGER.fullmatch(text) for text in new):
        numbers |= {text: int(text) for text in new}
    else:
        numbers |= {text: len(names) + place for place, text in enumerate(new)}
        names += new
    return label_array([numbers[text] for text in found])[places], names or None


def repeated_names(names: Sequence[str]) -> list[str]:
    numbers = _first_numbers(names)
    return list(dict.fromkeys(name for label, name in enumerate(names) if name and numbers[name] != label))


def without_repeats(labels: Array, names: Sequence[str]) -> tuple[Array, list[str]]:
    """Labels that share a name all get the first number that has it."""
    numbers = _first_numbers(names)
    firsts = np.array([numbers.get(name, label) for label, name in enumerate(names)])
    is_listed = (labels >= 0) & (labels < len(names))
    labels = labels.copy()
    labels[is_listed] = firsts[labels[is_listed]]
    return labels, [name if firsts[label] == label else "" for label, name in enumerate(names)]


def _caseless(name: str) -> str:
    """A single letter keeps its case: EMNIST's A and a are two classes."""
    return name if len(name) == 1 else name.casefold()


def _without_case_or_stop(name: str) -> str:
    return _caseless(name.removesuffix(".") or name)


def _is_filler(character: str) -> bool:
    return character.isspace() or unicodedata.category(character).startswith("P")


def _without_case_or_filler(name: str) -> str:
    """The same for "T - shirt / top" and "T-shirt/top". A name that is all punctuation stays as it is."""
    parts = _MEANINGFUL_MARKS.split(name)
    parts[::2] = ["".join(character for character in part if not _is_filler(character)) for part in parts[::2]]
    letters = "".join(parts)
    return _caseless(letters) if any(parts[::2]) else name


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[key(name)].append(name)
    return groups


def _quoted(names: Iterable[str]) -> str:
    return " and ".join(f'"{name}"' for name in names)


def lookalike_remark(names: Sequence[str]) -> str | None:
    groups = [group for group in _grouped(names, _without_case_or_stop).values() if len(group) > 1]
    return f"{LOOKALIKES}: {list_text(map(_quoted, groups), 3)}" if groups else None


def numbers_are_names(labels: Sequence[int], names: Mapping[int, str]) -> bool:
    """Whether unnamed labels spell some of `names` rather than count them, as folders 2 and 10 do of 2, 10 and A."""
    if not set(map(str, labels)) <= set(names.values()):
        return False
    has_words = not all(_INTEGER.fullmatch(name) for name in names.values() if name)
    return has_words or any(label not in names for label in labels)


class Numbering:
    """The label numbers that several sources come to share. It starts from `names`, and grows."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = [clean_name(name) for name in names]
        self._numbers = _first_numbers(self.names)
        self._spellings = _grouped(self._numbers, _without_case_or_filler)

    def _put(self, name: str, label: int) -> None:
        self.names += [""] * (label + 1 - len(self.names))
        self.names[label] = name
        self._numbers[name] = label
        self._spellings.setdefault(_without_case_or_filler(name), []).append(name)

    def can_keep(self, label: int) -> bool:
        """Whether an unnamed label could stay the number that it is."""
        if str(label) in self._numbers:
            return self._numbers[str(label)] == label
        return 0 <= label < MAX_NAMED_LABEL and not has_name(label, self.names)

    def keep(self, labels: Iterable[int]) -> None:
        """Give unnamed labels their own numbers, where those are free."""
        for label in labels:
            if self.can_keep(label) and not has_name(label, self.names):
                self._put(str(label), label)

    def _other_spellings(self, names: Sequence[str], source: str) -> dict[str, str]:
        """For each new name that spells a known one in another way, that one."""
        own = set(names)
        new = (name for name in names if name not in self._numbers)
        meant = {}
        for key, group in _grouped(new, _without_case_or_filler).items():
            known = self._spellings.get(key, [])
            if own.issuperset(known):  # if the source has both spellings, it tells them apart
                continue
            if len(group) > 1 or len(known) > 1:
                raise DataError(
                    f"{source}: has {_quoted(group)}, where the other classes have {_quoted(known)}, so it is not "
                    "clear which are the same. Spell them alike."
                )
            meant[group[0]] = known[0]
        return meant

    def add(self, names: Sequence[str], source: str) -> tuple[Array, list[str]]:
        """The numbers of one source's classes, and notes for that source. New classes go last."""
        meant = self._other_spellings(names, source)
        for name in names:
            if name not in self._numbers and name not in meant:
                self._put(name, len(self.names))
        numbers = label_array([self._numbers[meant.get(name, name)] for name in names])
        pairs = [f'"{name}" as "{known}"' for name, known in meant.items()]
        return numbers, [f"took the class {list_text(pairs, 3)}"] if pairs else []
