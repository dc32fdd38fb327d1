"""A split of a known dataset, with its class names and the right way up."""

from pathlib import Path

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.streams import PathLike, file_inside, reading
from idxkit.dataset import Dataset
from idxkit.dataset.rows import MappedRows
from idxkit.errors import DataError
from idxkit.formats import FORMATS, ReadOptions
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


def _upright(images: Array) -> Array:
    return np.ascontiguousarray(images.swapaxes(1, 2))


def _label_column(entry: catalog.Entry, stated: str | int | None) -> str | int | None:
    """Where an image has several labels, they have names, and the first is its class."""
    if not entry.label_columns:
        return stated
    return entry.label_columns.index(stated) if stated in entry.label_columns else stated or 0


def _has_namesake_here(split: str) -> bool:
    aliases = [alias for alias, name in catalog.SPLIT_ALIASES.items() if name == split]
    return any(Path(name).exists() for name in (split, *aliases))


def load_split(entry: catalog.Entry, name: str, data_dir: PathLike | None, options: ReadOptions) -> Dataset:
    split, folder = entry.splits[name], entry.folder(data_dir)
    if entry.embedded and not is_on_disk(entry, data_dir):
        return Dataset(*embedded_split(name), entry.class_names, name=f"scikit-learn's digits ({name})")
    images = required_file(entry, folder, split.images, split.optional)
    labels = required_file(entry, folder, split.labels, split.optional)
    names = read_mapping(required_file(entry, folder, entry.mapping)) if entry.mapping else entry.class_names
    column = _label_column(entry, options.label_column)
    try:
        data = FORMATS["idx"].read(
            file_inside(images), options._replace(labels=options.labels or labels, label_column=column)
        )
    except DataError as error:
        raise DataError(f"{error} `idxkit download {entry.name}` repairs this dataset's files.") from error
    labels_are_its_classes = column in (None, 0, "0") and not options.labels
    if labels_are_its_classes:
        data = data.replace(class_names=names)
    if entry.transposed:
        data = data.replace(images=MappedRows(data.rows, _upright), notes=["turned upright: it is stored transposed"])
    if _has_namesake_here(name):
        data.notes += (f"is the {entry.name} split; write ./NAME for your own file or folder of that name",)
    return data
