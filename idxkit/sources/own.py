"""A user's own dataset, given in place of a known one: any source that has splits."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from idxkit.base import suffixes
from idxkit.base.nodes import OnDisk
from idxkit.base.streams import PathLike, reading
from idxkit.errors import UsageError
from idxkit.formats.locating import archive_around
from idxkit.sources import catalog

SPLIT_NAMES = {"train": "train", "test": "test", "t10k": "test", "val": "val"}


class OwnDataset(NamedTuple):
    path: Path
    name: str  # of its folder in the data dir, where conversions and models go

    @property
    def entry(self) -> catalog.Entry:
        splits = dict.fromkeys(SPLIT_NAMES.values(), catalog.Split(0, "", ""))
        return catalog.Entry(self.name, str(self.path), "", "", splits)


def _holds_data(folder: Path) -> bool:
    """Whether it holds more than what commands have written there for a dataset that lies elsewhere."""
    from idxkit.formats.interpret import folders, trees

    return bool(folders.candidates(trees.Tree(OnDisk(folder))))


def _folder_name(path: Path) -> str:
    """Never a known dataset's, whose training would take this one's conversions."""
    name = Path(suffixes.unpacked_name(os.path.abspath(path)))
    stem = name.stem if name.suffix.lower() in suffixes.MEANINGFUL else name.name
    return f"{stem}-own" if catalog.is_known(stem) or not stem else stem


def own_dataset(dataset: PathLike, data_dir: PathLike | None) -> OwnDataset | None:
    """None for the name of a known dataset. A folder in the data dir comes before a path of the same name."""
    is_name = isinstance(dataset, str) and not re.search(r"[/\\]|^\.*$", dataset)
    if is_name and catalog.is_known(str(dataset)):
        return None
    path, inside = Path(dataset), catalog.root(data_dir) / dataset
    with reading(dataset):
        if is_name and inside.is_dir() and (not path.exists() or _holds_data(inside)):
            return OwnDataset(inside, inside.name)
        if dataset and (path.exists() or archive_around(path)):
            return OwnDataset(path, _folder_name(path))
    raise UsageError(
        f"there is no dataset {os.fspath(dataset)!r}. Give a path, a folder in {catalog.root(data_dir)}, "
        f"or one of {', '.join(catalog.entries())}."
    )
