"""A folder of pictures, or one picture, as a dataset."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from idxkit.base.arrays import Array, smallest_integer
from idxkit.base.streams import reading
from idxkit.dataset import Dataset, class_name, number_classes
from idxkit.errors import DataError, list_text
from idxkit.formats import sidecar
from idxkit.formats.assembly import assemble
from idxkit.formats.options import ReadOptions
from idxkit.formats.pictures.listing import SIDECAR, listing, pictures_under
from idxkit.formats.pictures.pixels import Named, PictureDecoder

MAX_FILE_BYTES = 1 << 30
SMALL_FILE_BYTES = 1 << 14  # a shorter file is read without asking for its size
MAX_ROW_DIGITS = 15
_BINARY = getattr(os, "O_BINARY", 0)


def _content(path: str) -> bytes:
    try:
        file = os.open(path, os.O_RDONLY | _BINARY)  # half the cost of open() on small files
        try:
            content = os.read(file, SMALL_FILE_BYTES)
            if len(content) == SMALL_FILE_BYTES:
                content += os.read(file, min(os.fstat(file).st_size, MAX_FILE_BYTES))
            return content
        finally:
            os.close(file)
    except OSError:
        with reading(path):
            raise


def _tree(root: Path) -> dict[str | None, list[str]]:
    """The names of the pictures in each class folder, or under None those of an unlabelled folder."""
    loose, folders = listing(str(root))
    classes: dict[str | None, list[str]] = {}
    for name in folders:
        classes[name], deeper = listing(str(root / name))
        if nested := [sub for sub in deeper if next(pictures_under(str(root / name / sub)), None)]:
            raise DataError(
                f"{root / name}: holds folders of pictures ({list_text(nested, 3)}), where pictures of one "
                "class are expected. Name the folder whose sub-folders are the classes."
            )
    if loose and any(classes.values()):
        raise DataError(
            f"{root}: has pictures outside its class folders ({list_text(loose, 3)}). Move them into one, or away."
        )
    if not loose and not any(classes.values()):
        raise DataError(
            f"{root}: holds no pictures. The layout is {root / 'CLASS' / 'NAME.png'}, a folder for each class."
        )
    if loose:
        return {None: loose}
    return {name: files for name, files in classes.items() if files}


def _row_order(names: list[str], is_ours: bool) -> Array | range:
    """idxkit names each picture that it writes by its row number."""
    if is_ours:
        stems = [name[: -len(".png")] for name in names]
        if all(stem.isdecimal() and len(stem) <= MAX_ROW_DIGITS for stem in stems):
            return np.argsort([int(stem) for stem in stems], kind="stable")
    return range(len(names))


def _number_folders(
    folders: list[str], facts: dict[str, Any], options: ReadOptions
) -> tuple[Array, Sequence[str] | None]:
    """The label of each class folder, and the class names."""
    recorded = facts.get("folders", {})
    known = facts.get("class_names") if recorded else options.class_names
    if all(folder in recorded for folder in folders):
        labels = np.array([recorded[folder] for folder in folders])
        return labels.astype(smallest_integer(labels)), known
    texts = [class_name(recorded[folder], known) if folder in recorded else folder for folder in folders]
    return number_classes(texts, known)


def _read_picture(path: Path, options: ReadOptions) -> Dataset:
    def pictures() -> Iterator[Named]:
        yield str(path), _content(str(path))

    return assemble(path, PictureDecoder(options).read(pictures), options, {})


def _read_folder(path: Path, options: ReadOptions) -> Dataset:
    facts = sidecar.read(path / SIDECAR)
    tree = _tree(path)
    names = [name for files in tree.values() for name in files]
    owners = np.repeat(np.arange(len(tree)), [len(files) for files in tree.values()])
    order = _row_order(names, is_ours=bool(facts))
    prefixes = [os.path.join(path, folder or "", "") for folder in tree]

    def pictures() -> Iterator[Named]:
        for row in map(int, order):
            name = prefixes[owners.item(row)] + names[row]
            yield name, _content(name)

    labels = None
    if class_folders := [folder for folder in tree if folder is not None]:
        by_folder, facts["class_names"] = _number_folders(class_folders, facts, options)
        labels = by_folder[owners[order]]
    return assemble(path, PictureDecoder(options).read(pictures), options, facts, labels)


def read(path: Path, options: ReadOptions) -> Dataset:
    return _read_folder(path, options) if path.is_dir() else _read_picture(path, options)
