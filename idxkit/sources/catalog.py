"""The known datasets, read from catalog.toml, and where their files live."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from idxkit.base.streams import PathLike
from idxkit.errors import UsageError

SPLIT_ALIASES = {"test": "t10k"}


class Remote(NamedTuple):
    """A file as the mirrors serve it."""

    name: str
    size: int
    checksum: str  # "algorithm:digest"
    content: str | None = None  # SHA-256 of the unpacked file, where one is known

    @property
    def unpacked_name(self) -> str:
        return self.name.rpartition(".")[0]


class Split(NamedTuple):
    rows: int
    images: str  # names of the unpacked files
    labels: str
    optional: bool = False  # downloaded only on request


class Entry(NamedTuple):
    name: str
    title: str
    licence: str
    citation: str
    splits: Mapping[str, Split]
    files: Sequence[Remote] = ()
    mirrors: Sequence[str] = ()  # in the order to try; a file's name is added to each
    shape: Sequence[int] = (28, 28)
    class_names: Sequence[str] | None = None
    mapping: str | None = None  # a file of "label codepoint" lines that names the classes
    label_columns: Sequence[str] = ()  # if an image has several labels; the first is its class
    archive: str | None = None  # one download that holds every file; its path in the data dir
    embedded: bool = False  # comes with scikit-learn
    transposed: bool = False
    mirror_safe: bool = False  # a mirrored image keeps its class
    latin_digits: bool = False

    def remote(self, unpacked_name: str) -> Remote | None:
        return next((file for file in self.files if file.unpacked_name == unpacked_name), None)

    def folder(self, data_dir: PathLike | None = None) -> Path:
        """`<data dir>/<name>`; a data dir that is itself the dataset's folder is taken as such."""
        top = root(data_dir)
        itself = top.name == self.name and not (top / self.name).exists() and any(top.glob("*-images*"))
        return top if itself else top / self.name


def root(data_dir: PathLike | None = None) -> Path:
    return Path(data_dir or os.environ.get("IDXKIT_DATA") or "data").expanduser()


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for key in base.keys() & changes.keys():
        if isinstance(base[key], dict):
            merged[key] = _merged(base[key], changes[key])
    return merged


def _with_name(table: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value.replace("{name}", name) if isinstance(value, str) else value for key, value in table.items()}


def _entry(name: str, table: dict[str, Any]) -> Entry:
    facts = _with_name(table, name)
    facts["splits"] = {key: Split(**_with_name(split, name)) for key, split in table["splits"].items()}
    facts["files"] = [Remote(key, **file) for key, file in table.get("files", {}).items()]
    return Entry(name, **facts)


@cache
def entries() -> dict[str, Entry]:
    tables = tomllib.loads(Path(__file__).with_name("catalog.toml").read_text("utf-8"))
    found = {}
    for name, table in tables.items():
        if like := table.pop("like", None):
            table = _merged(tables[like], table)
        found[name] = _entry(name, table)
    return found


def _key(name: str) -> str:
    return name.lower().replace("_", "-")


def is_known(name: str) -> bool:
    return _key(name) in entries()


def entry(name: str) -> Entry:
    if not is_known(name):
        raise UsageError(f"there is no dataset {name!r}. Choose one of {', '.join(entries())}.")
    return entries()[_key(name)]


def known_contents() -> dict[str, str]:
    """What each known SHA-256 of an unpacked file is."""
    return {
        file.content: f"{known.name} {file.unpacked_name}"
        for known in entries().values()
        for file in known.files
        if file.content
    }
