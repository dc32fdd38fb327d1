"""Readers pair images and labels by their names, so a new file must not change what its neighbours mean."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from idxkit.base import looking
from idxkit.base.staging import Changes
from idxkit.dataset import Dataset
from idxkit.dataset.plain import is_stack, whole_shape
from idxkit.errors import OutputError
from idxkit.formats import idx_names, sidecar

_ADVICE = "Move that away, or choose another name."


class Pairing(NamedTuple):
    """One format's side of the matter."""

    labels_name: Callable[[str], str | None]  # of the labels that are written with images of this name
    shape_in: Callable[[Path], tuple[int, ...]]  # () for a file in another format

    def labels_of(self, images: str, names: Collection[str]) -> str | None:
        if found := idx_names.labels_of(images, sorted(names)):
            return found
        own = self.labels_name(images)
        return own if own in names else None

    def image_count(self, file: Path) -> int | None:
        """None unless `file` holds a stack."""
        shape = self.shape_in(file) if looking.is_file(file) else ()
        return shape[0] if len(shape) > 1 else None

    def images_for(self, labels: str, files: dict[str, Path]) -> dict[str, int]:
        """The stacks among `files` that a reader gives these labels, and how many images each has."""
        rivals = [name for name in files if self.labels_of(name, [labels])]  # which spares a search for each file
        counts = {name: self.image_count(files[name]) for name in rivals if self.labels_of(name, files) == labels}
        return {name: count for name, count in counts.items() if count is not None}


def _staged_in(folder: Path, changes: Changes) -> dict[str, Path]:
    place = os.path.realpath(folder)
    return {path.name: new for path, new in changes.written.items() if os.path.realpath(path.parent) == place}


def settle(changes: Changes, path: Path, data: Dataset, pairing: Pairing) -> None:
    """Once `data` is staged for `path`: remove the labels of the images that it replaces, and refuse a mispairing."""
    present = {name: path.with_name(name) for name in os.listdir(path.parent)}
    files = present | _staged_in(path.parent, changes)
    own_labels = pairing.labels_name(path.name)
    if data.labels is None and own_labels in present and pairing.image_count(path) is not None:
        changes.remove(files.pop(own_labels))
        sidecar.remove_beside(changes, path.with_name(own_labels))
    written_labels = None if data.labels is None else own_labels
    if is_stack(data) and (found := pairing.labels_of(path.name, files)) != written_labels:
        raise OutputError(f"{path}: would be read with the labels in {found}. {_ADVICE}")
    if written_labels and (others := pairing.images_for(written_labels, files).keys() - {path.name}):
        raise OutputError(
            f"{path.with_name(written_labels)}: would also be read as the labels of {min(others)}. {_ADVICE}"
        )
    for images, count in pairing.images_for(path.name, files).items():
        _check_as_labels(path, data, images, count, pairing.labels_of(images, present))


def _check_as_labels(path: Path, data: Dataset, images: str, count: int, present_labels: str | None) -> None:
    """An array may be written as the labels of images that are there, if it fits them."""
    start = f"{path}: would be read as the labels of {images}"
    if present_labels not in (None, path.name):
        raise OutputError(f"{start}, in place of {present_labels}. {_ADVICE}")
    if whole_shape(data)[:1] != (count,):
        raise OutputError(f"{start}, but does not have a row for each of its {count:,} images. {_ADVICE}")
