"""An IDX images file with its labels file."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from idxkit import idx
from idxkit.base.arrays import Array, exactly
from idxkit.base.nodes import Node
from idxkit.base.staging import changing
from idxkit.base.streams import create, same_content
from idxkit.base.suffixes import unpacked_name
from idxkit.dataset import Dataset
from idxkit.dataset.rows import IN_MEMORY, FileRows, Rows, SpooledRows
from idxkit.errors import DataError, OutputError, list_text
from idxkit.formats import sidecar
from idxkit.formats.contents import Contents, Stored
from idxkit.formats.idx_names import OutputName, images_of
from idxkit.formats.options import WriteOptions


def _read(node: Node) -> Rows:
    with node.stream() as stream:
        header = idx.checked_header(stream)
        if header.shape and header.nbytes and node.path and stream.size is not None:
            return FileRows(node.path, header.offset, header.stored, header.shape)
        if header.nbytes <= IN_MEMORY:
            return idx.read_body(stream, header)
        return SpooledRows(idx.body_blocks(stream, header), header.nbytes)


def open_contents(node: Node) -> Contents:
    with node.stream() as stream:
        header = idx.checked_header(stream)
    return Contents({"": Stored(header.shape, header.dtype, partial(_read, node))})


def storage_type(data: Dataset) -> np.dtype[np.generic]:
    """Integers that IDX cannot hold are refused here, before any is written."""
    if data.rows.dtype.name in idx.CODES or data.rows.dtype.kind == "f":
        return idx.storage_type(np.empty(0, data.rows.dtype))
    extremes = np.array([end for images, _ in data.blocks() for end in (images.min(), images.max())], data.rows.dtype)
    advice = "IDX's integers end at int32; write npy or npz instead."
    return exactly(extremes, idx.storage_type(extremes), data.name, advice).dtype


def _write_file(path: Path, header: idx.Header, blocks: Iterable[Array], name: str) -> None:
    with create(path) as file:
        file.write(header.pack())
        for block in blocks:
            idx.write_values(file, block, header.dtype, name)


def _stale(name: OutputName, folder: Path, new: dict[str, Path]) -> list[str]:
    """The files of earlier outputs to this stem that a reader would mix with the `new` ones.

    Files that are packed in another way stay if they hold the same data, or are a pair apart from one named in full.
    """
    earlier = [file for file in name.earlier_outputs(os.listdir(folder)) if file not in new]
    packed_otherwise = [file for file in earlier if file != unpacked_name(file) + name.packing]
    twins = [(folder / file, new.get(unpacked_name(file) + name.packing)) for file in packed_otherwise]
    is_pair_apart = name.full and len(new) == 2
    if is_pair_apart or all(twin and same_content(file, twin) for file, twin in twins):
        return [file for file in earlier if file not in packed_otherwise]
    return earlier


def write(data: Dataset, path: Path, options: WriteOptions) -> Path:
    """`DIR/NAME`, `NAME.idx` or a full images name all give an images file and its labels."""
    name, folder = OutputName.of(path, options.compress), path.parent
    header = idx.Header(storage_type(data), data.rows.shape)
    images = folder / name.images(header)
    with changing(images) as changes:
        new = {images.name: changes.stage(images)}
        if data.labels is not None:
            labels_header = idx.Header(idx.storage_type(data.labels), (len(data),))
            labels = folder / name.labels(labels_header)
            new[labels.name] = changes.stage(labels)
            _write_file(new[labels.name], labels_header, [data.labels], data.name)
        _refuse_rivals(name, images, labelled=data.labels is not None)
        _write_file(new[images.name], header, (block for block, _ in data.blocks()), data.name)
        sidecar.write_beside(changes, images, sidecar.about_labels(data))
        stale = _stale(name, folder, new)
        if data.labels is not None:
            _refuse_sharing(labels, new[images.name], {*os.listdir(folder), *new}.difference(stale, [images.name]))
        for file in stale:
            changes.remove(folder / file)
            sidecar.remove_beside(changes, folder / file)
    return images


def _refuse_rivals(name: OutputName, images: Path, labelled: bool) -> None:
    """Files that idxkit would not have named so are not ours to remove."""
    present = set(os.listdir(images.parent)) - {images.name}
    others = sorted(present.difference(name.earlier_outputs(list(present))))
    if rivals := name.rivals(others, images.name, labelled):
        raise OutputError(
            f"{images}: would be read together with {list_text(rivals)}, or be mistaken for it. "
            "Move that away, or choose another name."
        )


def _is_idx_stack(path: Path) -> bool:
    try:
        return len(idx.read_header(path).shape) > 1
    except DataError:
        return False


def _refuse_sharing(labels: Path, new_images: Path, staying: set[str]) -> None:
    """Other images that would be read with the new labels."""
    for other in map(labels.with_name, images_of(labels.name, sorted(staying))):
        if _is_idx_stack(other) and not same_content(other, new_images):
            raise OutputError(
                f"{labels}: would also be read as the labels of {other.name}. Move that away, or choose another name."
            )
