"""A dataset in NumPy's .npz and .npy files."""

import zipfile
from pathlib import Path

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.staging import atomic
from idxkit.base.streams import CHUNK, open_stream
from idxkit.dataset import Dataset
from idxkit.dataset.rows import Rows
from idxkit.errors import DataError, list_text, shape_text
from idxkit.formats import sidecar
from idxkit.formats.assembly import assemble
from idxkit.formats.npy import Archive, is_npy, read_array, write_member
from idxkit.formats.options import ReadOptions, WriteOptions
from idxkit.selection import renumbered

# Images and labels keys: ours, Keras, MedMNIST, np.savez(images, labels) and the usual x, y.
_SPLITS = ("train", "test", "val")
_PAIRS = [
    ("images", "labels"),
    *((f"x_{split}", f"y_{split}") for split in _SPLITS),
    *((f"{split}_images", f"{split}_labels") for split in _SPLITS),
    ("arr_0", "arr_1"),
    ("x", "y"),
    ("data", "target"),
]


def _choose(archive: Archive, key: str | None) -> tuple[str, str | None]:
    """The keys of the images and of their labels."""
    members = archive.members
    spelled = {name.lower(): name for name in members}
    pairs = [(spelled[images], spelled.get(labels)) for images, labels in _PAIRS if images in spelled]
    if key is None and pairs:
        return pairs[0]
    if key is None and len(members) == 1:
        return next(iter(members)), None
    images, _, labels = (key or "").replace("t10k", "test").partition(",")
    for pair in pairs:
        names_its_split = images in _SPLITS and images in pair[0].split("_")
        if not labels and (images == pair[0] or names_its_split):
            return pair
    if images in members and (not labels or labels in members):
        return images, labels or None
    raise DataError(f'{archive.path}: holds {archive.listing()}. Choose with `key="IMAGES"` or `key="IMAGES,LABELS"`.')


def read(path: Path, options: ReadOptions) -> Dataset:
    rows: Rows
    labels, facts, notes = None, {}, []
    if is_npy(path):
        with open_stream(path) as stream:
            rows = read_array(stream, lazy=True, path=path)
    else:
        archive = Archive(path)
        images_key, labels_key = _choose(archive, options.key)
        rows = archive.array(images_key, lazy=True)
        labels = archive.array(labels_key) if labels_key else None
        if "class_names" in archive.members:
            facts["class_names"] = archive.array("class_names").astype(str).ravel().tolist()
        if options.key is None and (others := set(archive.members) - {images_key, labels_key, "class_names"}):
            notes = [f"took {images_key}; `key=` chooses among the others ({list_text(sorted(others))})"]
    if len(rows.shape) < 2:
        raise DataError(f"{path}: holds {shape_text(rows.shape)} values, not images. Name the images instead.")
    return assemble(path, rows, options, facts, labels, find_labels=labels is None, notes=notes)


def write(data: Dataset, path: Path, options: WriteOptions) -> Path:
    """Keys `images` and `labels`; with a test split, Keras's `x_train`, `y_train`, `x_test` and `y_test`."""
    parts = {("images", "labels"): data}
    if options.test is not None:
        parts = {("x_train", "y_train"): data, ("x_test", "y_test"): renumbered(options.test, data.class_names)}
    compression = zipfile.ZIP_STORED if options.compress is False else zipfile.ZIP_DEFLATED
    small: dict[str, Array] = {}
    with atomic(path) as file, zipfile.ZipFile(file, "w", compression) as archive:
        for (images_key, labels_key), part in parts.items():
            blocks = (images for images, _ in part.blocks(CHUNK))
            write_member(archive, images_key, part.rows.dtype, part.rows.shape, blocks)
            if part.labels is not None:
                small[labels_key] = part.labels
            if sidecar.named_classes(part):
                small["class_names"] = np.array(part.class_names)
        for key, array in small.items():
            write_member(archive, key, array.dtype, array.shape, [array])
    return path
