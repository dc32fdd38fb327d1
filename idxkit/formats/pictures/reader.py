"""A folder of pictures, or one picture, as a dataset."""

import os
from collections.abc import Iterator
from pathlib import Path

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
_BINARY = getattr(os, "O_BINARY", 0)


def _content(path: str) -> bytes:
    try:
        file = os.open(path, os.O_RDONLY | _BINARY)  # half the cost of open() on small files
        try:
            content = os.read(file, 1 << 14)
            return (
                content
                if len(content) < 1 << 14
                else content + os.read(file, min(os.fstat(file).st_size, MAX_FILE_BYTES))
            )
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
    return {None: loose} if loose else {name: files for name, files in classes.items() if files}


def read(path: Path, options: ReadOptions) -> Dataset:
    if not path.is_dir():
        single = PictureDecoder(options).read(lambda: iter([(str(path), _content(str(path)))]))
        return assemble(path, single, options, {})
    facts = sidecar.read(path / SIDECAR)
    tree = _tree(path)
    names = [name for files in tree.values() for name in files]
    owners = np.repeat(np.arange(len(tree)), [len(files) for files in tree.values()])
    order: Array | range = range(len(names))
    if facts and all(name[:-4].isdecimal() and len(name) < 20 for name in names):
        order = np.argsort([int(name[:-4]) for name in names], kind="stable")  # our names are row numbers
    prefixes = [os.path.join(path, folder or "", "") for folder in tree]

    def pictures() -> Iterator[Named]:
        for row in map(int, order):
            name = prefixes[owners.item(row)] + names[row]
            yield name, _content(name)

    labels = None
    if None not in tree:
        numbers = facts.get("folders", {})
        known = facts.get("class_names") if numbers else options.class_names
        if all(folder in numbers for folder in tree):
            by_folder = np.array([numbers[folder] for folder in tree])
            by_folder = by_folder.astype(smallest_integer(by_folder))
        else:
            texts = [class_name(numbers[name], known) if name in numbers else str(name) for name in tree]
            by_folder, facts["class_names"] = number_classes(texts, known)
        labels = by_folder[owners[order]]
    return assemble(path, PictureDecoder(options).read(pictures), options, facts, labels)
