"""A folder of pictures: which they are, in which order, and the classes that their folders give."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from idxkit.base.arrays import Array, smallest_integer
from idxkit.dataset import class_name, number_classes
from idxkit.errors import DataError, list_text
from idxkit.formats import sidecar
from idxkit.formats.contents import Encoded, Pictures, Stored
from idxkit.formats.interpret.folders import Tree
from idxkit.formats.interpret.found import Found
from idxkit.formats.pictures.listing import SIDECAR

MAX_ROW_DIGITS = 15


def _class_folders(tree: Tree) -> dict[str, Tree]:
    folders = {name: folder for name, folder in tree.folders.items() if folder.picture_count}
    for folder in folders.values():
        if nested := [name for name, inner in folder.folders.items() if inner.picture_count]:
            raise DataError(
                f"{folder.node}: holds folders of pictures ({list_text(nested, 3)}), where pictures of one "
                "class are expected. Name the folder whose sub-folders are the classes."
            )
    if tree.pictures and folders:
        raise DataError(
            f"{tree.node}: has pictures outside its class folders ({list_text(tree.pictures, 3)}). "
            "Move them into one, or away."
        )
    return folders


def _row_order(names: list[str], is_ours: bool) -> Array:
    """idxkit names each picture that it writes by its row number."""
    if is_ours:
        stems = [name[: -len(".png")] for name in names]
        if all(stem.isdecimal() and len(stem) <= MAX_ROW_DIGITS for stem in stems):
            return np.argsort([int(stem) for stem in stems], kind="stable")
    return np.arange(len(names))


class _Files(Sequence[str]):
    """The pictures' paths in their set, in the order of the rows."""

    def __init__(self, folders: Mapping[str, Tree], is_ours: bool) -> None:
        self._folders = list(folders.values())
        self._prefixes = [f"{name}/" if name else "" for name in folders]
        self._names = [name for folder in self._folders for name in folder.pictures]
        self._order = _row_order(self._names, is_ours)
        counts = [len(folder.pictures) for folder in self._folders]
        self.owners = np.repeat(np.arange(len(counts)), counts)[self._order]

    def _rows(self) -> Iterator[tuple[int, str]]:
        for owner, place in zip(map(int, self.owners), map(int, self._order), strict=True):
            yield owner, self._names[place]

    @cached_property
    def _paths(self) -> list[str]:
        return [self._prefixes[owner] + name for owner, name in self._rows()]

    def __len__(self) -> int:
        return len(self._names)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        return self._paths[index]

    def contents(self) -> Iterator[Encoded]:
        nodes = [folder.node for folder in self._folders]
        titles = [os.path.join(str(node), "") if node.path else f"{node}/" for node in nodes]
        for owner, name in self._rows():
            yield titles[owner] + name, nodes[owner].content_of(name)


def _number_folders(
    folders: list[str], facts: Mapping[str, Any], known: Sequence[str] | None
) -> tuple[Array, Sequence[str] | None]:
    """The label of each class folder, and the class names."""
    recorded = facts.get("folders", {})
    if recorded:
        known = facts.get("class_names")
    if all(folder in recorded for folder in folders):
        labels = np.array([recorded[folder] for folder in folders])
        return labels.astype(smallest_integer(labels)), known
    texts = [class_name(recorded[folder], known) if folder in recorded else folder for folder in folders]
    return number_classes(texts, known)


def _classes_of(trees: Sequence[Tree]) -> list[str]:
    return [name for tree in trees if tree.has_classes for name in _class_folders(tree)]


def picture_set(tree: Tree, is_inner: bool, others: Sequence[Tree], known: Sequence[str] | None) -> Found:
    """`is_inner` says that it lies inside the source. The classes of the `others` are numbered with its own."""
    facts = sidecar.read_node(tree.node.find(SIDECAR)) if tree.is_ours else {}
    folders = _class_folders(tree) if tree.has_classes else {}
    elsewhere, notes = _classes_of(others), []
    name = tree.node.name
    if not folders and is_inner and not facts:
        if name.isdecimal() or len(name) == 1 or name in (*elsewhere, *(known or ())):
            folders = {name: tree}
        elif not others:
            notes.append(f'took its only folder for no class (`class_names=["{name}"]` makes it one)')
    files = _Files(folders or {"": tree}, is_ours=bool(facts))
    if not files:
        raise DataError(f"{tree.node}: holds no pictures. The layout is {tree.node}/CLASS/NAME.png.")
    found = Found(tree.node, "images", Pictures(len(files), files.contents), names=files, notes=notes)
    if not folders:
        return found
    by_folder, class_names = _number_folders([*folders, *([] if facts else elsewhere)], facts, known)
    return found._replace(labels=Stored.of(by_folder[files.owners]), class_names=class_names)
