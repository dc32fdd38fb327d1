"""The small JSON file beside an output, for what its format cannot hold."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from idxkit.base import looking
from idxkit.base.staging import Changes, followed
from idxkit.base.streams import reading
from idxkit.dataset import MAX_NAMED_LABEL, Dataset
from idxkit.errors import DataError, OutputError

VERSION = 1
MAX_BYTES = 64 << 20
_OUR_KEY = re.compile(rb'"idxkit"\s*:\s*[0-9]')  # found even where an edit has broken the JSON


def _list_of(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(type(item) is kind for item in value)


_VALID: dict[str, Callable[[Any], bool]] = {
    "class_names": _list_of(str),
    "shape": lambda value: _list_of(int)(value) and min(value, default=1) > 0,
    "dtype": lambda value: isinstance(value, str),
    "marks": lambda value: isinstance(value, str),
    "label_column": lambda value: value in ("first", "none"),
    "columns": lambda value: type(value) is int,
    "scale": lambda value: type(value) is int and value > 0,
    "folders": lambda value: (
        isinstance(value, dict) and all(type(label) is int and abs(label) < 2**63 for label in value.values())
    ),
}


def beside(output: Path) -> Path:
    return output.with_name(f"{output.name}.json")


def named_classes(data: Dataset) -> dict[str, Any]:
    """The class names, unless they only repeat the label numbers."""
    plain = all(name == str(label) for label, name in enumerate(data.class_names or ()))
    return {} if plain else {"class_names": data.class_names}


def encode(facts: dict[str, Any]) -> bytes:
    return json.dumps({"idxkit": VERSION, **facts}).encode() + b"\n"


def decode(content: bytes, name: object) -> dict[str, Any]:
    with reading(name, "JSON file"):
        facts = json.loads(content)
    if not isinstance(facts, dict) or "idxkit" not in facts:
        return {}  # another program's file
    if facts.pop("idxkit") != VERSION:
        raise DataError(f"{name}: was written by a newer idxkit. Upgrade idxkit to read it.")
    for key, valid in _VALID.items():
        if key in facts and not (valid(facts[key]) and len(str(facts[key])) < 50 * MAX_NAMED_LABEL):
            raise DataError(f"{name}: its {key!r} entry is not valid. Correct it, or delete the file.")
    return facts


def read(path: Path) -> dict[str, Any]:
    if not looking.is_file(path) or path.stat().st_size > MAX_BYTES:
        return {}
    with reading(path):
        return decode(path.read_bytes(), path)


def read_beside(path: Path) -> dict[str, Any]:
    """Also finds the facts of a file that is reached by a link, or has been packed or unpacked since it was written."""
    repacked = [path.with_name(path.name.removesuffix(".gz")), path.with_name(path.name + ".gz")]
    for owner in [path, followed(path), *(other for other in repacked if not looking.exists(other))]:
        if facts := read(beside(owner)):
            return facts
    return {}


def _is_ours(path: Path) -> bool:
    if not looking.is_file(path):
        return False
    with open(path, "rb") as file:
        return bool(_OUR_KEY.search(file.read(MAX_BYTES)))


def write_beside(changes: Changes, output: Path, facts: dict[str, Any]) -> None:
    """With no facts to tell, those of an earlier output are removed."""
    path = beside(output)
    if not facts:
        remove_beside(changes, output)
    elif looking.exists(path) and not _is_ours(path):
        raise OutputError(
            f"{path}: is another program's file, and {output.name} needs that name for its class names or layout. "
            "Move it away, or choose another name."
        )
    else:
        changes.stage(path).write_bytes(encode(facts))


def remove_beside(changes: Changes, output: Path) -> None:
    if _is_ours(beside(output)):
        changes.remove(beside(output))
