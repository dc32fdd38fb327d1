"""A split of a known dataset, with its class names and the right way up."""

from pathlib import Path

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.nodes import OnDisk, Unstored
from idxkit.base.streams import PathLike, file_inside, reading
from idxkit.errors import DataError
from idxkit.formats.contents import Stored
from idxkit.formats.interpret.found import Found
from idxkit.formats.interpret.reading import Reading, read_found
from idxkit.formats.options import Context, ReadOptions
from idxkit.formats.registry import open_file
from idxkit.sources import catalog
from idxkit.sources.finding import is_on_disk, required_file

MAX_MAPPED_LABEL = 65_535


def read_mapping(path: Path) -> list[str]:
    """Class names from EMNIST's lines of a label and one or two code points."""
    with reading(path, "mapping file"):
        lines = [line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        names = {int(words[0]): chr(int(words[1])) for words in lines}
        if min(names) < 0 or max(names) > MAX_MAPPED_LABEL:
            raise ValueError("a label is out of range")
    return [names.get(label, "") for label in range(max(names) + 1)]


def embedded_split(split: str) -> tuple[Array, Array]:
    """The images and labels of a split of scikit-learn's digits."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    digits = load_digits()
    train_images, test_images, train_labels, test_labels = train_test_split(
        digits.images.astype(np.uint8), digits.target.astype(np.uint8), test_size=0.2, random_state=42
    )
    return (train_images, train_labels) if split == "train" else (test_images, test_labels)


def _label_column(entry: catalog.Entry, stated: str | int | None) -> str | int | None:
    """Where an image has several labels, they have names, and the first is its class."""
    if not entry.label_columns:
        return stated
    return entry.label_columns.index(stated) if stated in entry.label_columns else stated or 0


def _embedded(entry: catalog.Entry, name: str, options: ReadOptions, context: Context) -> Reading:
    images, labels = embedded_split(name)
    found = Found(Unstored(f"scikit-learn's digits ({name})"), "npz", Stored.of(images), Stored.of(labels))
    return read_found(found._replace(class_names=entry.class_names), options, context)


def read_split(
    entry: catalog.Entry, name: str, data_dir: PathLike | None, options: ReadOptions, context: Context
) -> Reading:
    split, folder = entry.splits[name], entry.folder(data_dir)
    if entry.embedded and not is_on_disk(entry, data_dir):
        return _embedded(entry, name, options, context)
    images = OnDisk(file_inside(required_file(entry, folder, split.images, split.optional)))
    labels = OnDisk(file_inside(required_file(entry, folder, split.labels, split.optional)))
    names = read_mapping(required_file(entry, folder, entry.mapping)) if entry.mapping else entry.class_names
    column = _label_column(entry, options.label_column)
    try:
        for file in (labels, images):
            contents = open_file(file, "idx")
    except DataError as error:
        raise DataError(f"{error} `idxkit download {entry.name}` repairs this dataset's files.") from error
    labels_are_its_classes = column in (None, 0, "0") and not options.labels
    found = Found(
        images,
        "idx",
        contents.items[""],
        class_names=names if labels_are_its_classes else None,
        labels_file=None if column == "none" else labels,
        is_sideways=entry.transposed,
    )
    return read_found(found, options._replace(label_column=column), context)
