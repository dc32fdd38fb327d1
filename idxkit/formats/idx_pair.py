"""An IDX images file with its labels file."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from idxkit import idx
from idxkit.base.arrays import Array
from idxkit.base.streams import create, file_inside, open_stream
from idxkit.dataset import Dataset
from idxkit.dataset.rows import IN_MEMORY, FileRows, Rows, SpooledRows
from idxkit.errors import DataError
from idxkit.formats import sidecar
from idxkit.formats.labels import assemble
from idxkit.formats.options import ReadOptions
from idxkit.outputs import Output

TYPE_WORDS = dict(zip(idx.CODES, ["ubyte", "byte", "short", "int", "float", "double"], strict=True))


def open_rows(path: Path) -> Rows:
    with open_stream(path) as stream:
        header = idx.checked_header(stream)
        if len(header.shape) < 2:
            raise DataError(f"{path}: holds {header}, which are not images. Name the images file instead.")
        if stream.size is not None and header.nbytes:
            return FileRows(file_inside(path), header.offset, header.stored, header.shape)
        if header.nbytes <= IN_MEMORY:
            return idx.read_body(stream, header)
        return SpooledRows(idx.body_blocks(stream, header))


def read(path: Path, options: ReadOptions) -> Dataset:
    return assemble(path, open_rows(path), options, sidecar.read_beside(path), find_labels=True)


def _storage_type(data: Dataset) -> np.dtype[np.generic]:
    if data.rows.dtype.name in idx.CODES or data.rows.dtype.kind == "f":
        return idx.storage_type(np.empty(0, data.rows.dtype))
    extremes = [value for images, _ in data.blocks() for value in (images.min(), images.max())]
    return idx.storage_type(np.array(extremes, data.rows.dtype))


def _write_file(path: Path, header: idx.Header, blocks: Iterable[Array], name: str) -> None:
    with create(path) as file:
        file.write(header.pack())
        for block in blocks:
            idx.write_values(file, block, header.dtype, name)


def write(data: Dataset, output: Output, compress: bool = False) -> Path:
    """`DIR/NAME`, `NAME.idx` or a full images name all give NAME-images-idx3-ubyte and its labels."""
    name = output.path.name
    suffix = name[-3:] if name.endswith((".gz", ".xz")) else ".gz" * compress
    stem = re.sub(r"(-images[-.]idx\d-[a-z]+|\.idx)$", "", name.removesuffix(suffix))
    images = idx.Header(_storage_type(data), data.rows.shape)
    labels = idx.Header(idx.storage_type(np.empty(0, "u1") if data.labels is None else data.labels), (len(data),))
    images_name, labels_name = (
        f"{stem}-{part}-idx{len(header.shape)}-{TYPE_WORDS[header.dtype.name]}{suffix}"
        for part, header in (("images", images), ("labels", labels))
    )
    if name.removesuffix(suffix) != stem:  # a name given in full is kept, so that it can be loaded again
        images_name = name.removesuffix(suffix) + suffix
        if ".idx" in name[-7:]:
            labels_name = f"{stem}-labels.idx{suffix}"
    path = output.path.with_name(images_name)
    # An earlier output's labels, under another type word, would be paired with the new images.
    others = (f"{stem}-labels-idx1-{word}{suffix}" for word in TYPE_WORDS.values())
    stale = [name for name in others if name != labels_name and path.with_name(name).exists()]
    with output.stage([images_name, labels_name, sidecar.name_for(images_name), *stale]) as stage:
        _write_file(stage.path(images_name), images, (block for block, _ in data.blocks()), data.name)
        if data.labels is None:
            stale.append(labels_name)
        else:
            _write_file(stage.path(labels_name), labels, [data.labels], data.name)
        for name in stale:
            stage.remove(name)
        sidecar.write(stage, images_name, sidecar.named_classes(data))
    return path
