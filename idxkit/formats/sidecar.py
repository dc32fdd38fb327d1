"""The small JSON file beside an output, for what its format cannot hold."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from idxkit.base import looking, suffixes
from idxkit.base.arrays import Array, raw_bytes
from idxkit.base.nodes import Node, OnDisk
from idxkit.base.parallel import spans
from idxkit.base.staging import Changes, followed
from idxkit.base.streams import CHUNK, reading
from idxkit.dataset import MAX_NAMED_LABEL, Dataset
from idxkit.dataset.rows import Rows
from idxkit.errors import DataError, OutputError

VERSION = 1
MAX_BYTES = 64 << 20
_OUR_KEY = re.compile(rb'"idxkit"\s*:\s*[0-9]')  # found even where an edit has broken the JSON


def _list_of(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(type(item) is kind for item in value)


_VALID: dict[str, Callable[[Any], bool]] = {
    "class_names": _list_of(str),
    "shape": lambda value: _list_of(int)(value) and min(value, default=1) > 0,
    "array_shape": lambda value: _list_of(int)(value) and (not value or min(value) == 0),
    "dtype": lambda value: (
        isinstance(value, str) and bool(re.fullmatch(r"bool|u?int(8|16|32|64)|float(16|32|64)", value))
    ),
    "content": lambda value: type(value) is int,
    "labels": lambda value: type(value) is int,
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


def read_node(node: Node | None) -> dict[str, Any]:
    if node is None or node.is_dir or (node.size or 0) > MAX_BYTES:
        return {}
    with reading(node), node.open() as file:
        return decode(file.read(), node)


def read(path: Path) -> dict[str, Any]:
    return read_node(OnDisk(path)) if looking.is_file(path) else {}


def read_beside(node: Node) -> dict[str, Any]:
    """Also finds the facts of a file that is reached by a link, or has been packed or unpacked since it was written."""
    if (folder := node.parent) is None:
        return {}
    if facts := read_node(folder.find(f"{node.name}.json")) or (node.path and read(beside(followed(node.path)))):
        return facts
    plain = suffixes.unpacked_name(node.name)
    for other in (plain + packing for packing in ("", *suffixes.PACKED)):
        found = folder.find(f"{other}.json")
        # While that file is there too, the facts are its own, unless they can be held against the content.
        if (facts := read_node(found)) and ({"content", "labels"} & facts.keys() or not folder.find(other)):
            return facts
    return {}


def labels_check(labels: Array) -> int:
    """Ties class names to the labels that they were written for."""
    return crc32(raw_bytes(labels.astype("<i8"))) if labels.dtype.kind in "biu" else -1


def about_labels(data: Dataset) -> dict[str, Any]:
    facts = named_classes(data)
    return facts | {"labels": labels_check(data.labels)} if facts and data.labels is not None else facts


def _mixed(words: Array) -> Array:
    """The last step of SplitMix64, by which every bit bears on every other."""
    words = (words ^ (words >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(words ^ (words >> 31))


def fingerprint(rows: Rows, labels: Array | None) -> int:
    """Of images with their labels, whatever the order of the rows."""
    total = 0
    if not rows.shape:
        rows = np.reshape(np.asarray(rows), 1)
    if 0 in rows.shape:
        return total
    for span in spans(len(rows), CHUNK // (math.prod(rows.shape[1:]) * rows.dtype.itemsize)):
        block = rows[span].reshape(span.stop - span.start, -1)
        if block.dtype.kind == "f" and np.isnan(block.min()):  # text keeps only one of the NaNs
            block = np.where(np.isnan(block), block.dtype.type(0), block)
        row_bytes = np.ascontiguousarray(block, block.dtype.newbyteorder("<")).view(np.uint8)
        if spare := -row_bytes.shape[1] % 8:
            row_bytes = np.pad(row_bytes, [(0, 0), (0, spare)])
        sums = _mixed(row_bytes.view("<u8").sum(axis=1, dtype=np.uint64) + np.uint64(1))
        if labels is not None and labels.dtype.kind in "biu":
            sums = _mixed(sums + labels[span].astype(np.uint64))
        total += int(sums.sum(dtype=np.uint64))
    return total % 2**48  # which any reader of JSON keeps exactly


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
