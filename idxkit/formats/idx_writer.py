"""Writing IDX: an array in a file of its own, or images with their labels through `idx_pair`."""

import re
from pathlib import Path
from typing import IO

from idxkit import idx
from idxkit.base.staging import changing
from idxkit.base.streams import create
from idxkit.base.suffixes import content_suffix, unpacked_name
from idxkit.dataset import Dataset
from idxkit.dataset.plain import array_text, is_stack, whole_shape
from idxkit.errors import DataError, UsageError
from idxkit.formats import idx_pair, neighbours, sidecar
from idxkit.formats.idx_names import TYPE_WORDS, OutputName, plain_words
from idxkit.formats.options import WriteOptions

_FORMAT_WORDS = re.compile(rf"([-._]idx\d+([-._]({'|'.join(TYPE_WORDS.values())}))?|[-._]ubyte)$", re.IGNORECASE)
_IMAGES_WORDS = ("images", "image", "imgs", "patterns")


def _says_its_format(path: Path) -> bool:
    """As x-labels-idx1-ubyte does."""
    return bool(_FORMAT_WORDS.search(unpacked_name(path)))


def _says_images(path: Path) -> bool:
    return plain_words(path.name).rpartition("-")[2] in _IMAGES_WORDS


def _is_lone(data: Dataset, path: Path) -> bool:
    if not is_stack(data):
        return True
    return data.labels is None and _says_its_format(path) and not _says_images(path)


def _header(data: Dataset) -> idx.Header:
    return idx.Header(idx_pair.storage_type(data), whole_shape(data))


def _lone_path(path: Path, header: idx.Header, compress: bool | None) -> Path:
    """A file's full name is kept, and DIR/NAME becomes NAME-idx1-ubyte or the like."""
    name = unpacked_name(path)
    if content_suffix(path) != ".idx" and not _says_its_format(path):
        name += f"-idx{len(header.shape)}-{TYPE_WORDS[header.dtype.name]}"
    return path.with_name(name + OutputName.of(path, compress).packing)


def _labels_name(images_name: str) -> str | None:
    path = Path(images_name)
    return OutputName.of(path).short_labels if content_suffix(path) == ".idx" else None


def _shape_in(path: Path) -> tuple[int, ...]:
    with open(path, "rb") as file:
        try:
            return idx.read_header(file).shape
        except DataError:
            return ()


def _write_array(data: Dataset, header: idx.Header, file: IO[bytes]) -> None:
    file.write(header.pack())
    for block, _ in data.blocks():
        idx.write_values(file, block, header.dtype, data.name)


def stream(data: Dataset, file: IO[bytes], options: WriteOptions) -> None:
    if options.compress:
        raise UsageError("IDX is not compressed on its way to standard output. Pipe it through gzip.")
    _write_array(data, _header(data), file)


def _write_lone(data: Dataset, path: Path, options: WriteOptions) -> Path:
    if _says_images(path):
        raise UsageError(f"{path}: the name says images, but {data.name} holds {array_text(data)}. Choose another.")
    header = _header(data)
    path = _lone_path(path, header, options.compress)
    with changing(path) as changes:
        with create(changes.stage(path)) as file:
            _write_array(data, header, file)
        neighbours.settle(changes, path, data, neighbours.Pairing(_labels_name, _shape_in))
        sidecar.remove_beside(changes, path)
    return path


def write(data: Dataset, path: Path, options: WriteOptions) -> Path:
    if options.compress and path.suffix.lower() in (".xz", ".bz2"):
        raise UsageError(f"{path}: the name says {path.suffix}, but gzip was asked for. Choose one of the two.")
    if _is_lone(data, path):
        return _write_lone(data, path, options)
    return idx_pair.write(data, path, options)
