"""Checking files, naming the likely cause of a fault, and rewriting a wrong count."""

import hashlib
import math
from pathlib import Path
from typing import NamedTuple

from idxkit import idx
from idxkit.base import suffixes
from idxkit.base.nodes import OnDisk
from idxkit.base.staging import atomic
from idxkit.base.streams import CHUNK, PathLike, file_inside, open_stream
from idxkit.dataset import Dataset
from idxkit.dataset.plain import array_text, as_dataset
from idxkit.errors import DataError, shape_text
from idxkit.formats.idx_names import spelling_key
from idxkit.formats.interpret.assembly import UNLABELLED
from idxkit.formats.interpret.reading import Reading
from idxkit.formats.registry import detect
from idxkit.sources import catalog
from idxkit.sources.finding import required_file
from idxkit.sources.loading import Loader


class Finding(NamedTuple):
    path: str
    ok: bool
    message: str


def _measure(path: Path) -> tuple[idx.Header, int, str]:
    """The header, the number of bytes after it, and the SHA-256 of the unpacked file."""
    with open_stream(path) as stream:
        header = idx.parse_header(stream)
        digest = hashlib.sha256(header.pack())
        while block := stream.read(CHUNK):
            digest.update(block)
        return header, stream.position - header.offset, digest.hexdigest()


def _true_count(header: idx.Header, actual: int) -> int | None:
    item = math.prod(header.shape[1:]) * header.dtype.itemsize
    return actual // item if header.shape and item and actual % item == 0 else None


def _is_byte_swapped(header: idx.Header, actual: int) -> bool:
    swapped = [int.from_bytes(size.to_bytes(4), "little") for size in header.shape]
    return math.prod(swapped) * header.dtype.itemsize == actual


def _hidden_channels(header: idx.Header, actual: int) -> int | None:
    """How many colour channels would explain the size of a file that declares grey images."""
    if len(header.shape) == 3 and header.nbytes and actual / header.nbytes in (2, 3, 4):
        return actual // header.nbytes
    return None


def _cause(header: idx.Header, actual: int) -> str:
    count = _true_count(header, actual)
    if _is_byte_swapped(header, actual):
        return "Its sizes were written little-endian; make the program that wrote it pack with '>'."
    if count is None:
        return "It was probably cut short or added to in copying; copy it again."
    repair = f"`idxkit verify FILE --repair -o NEW` rewrites the count as {count:,}"
    if channels := _hidden_channels(header, actual):
        return (
            f"Either it holds {channels} colour channels under a 3-D header, which should then be "
            f"{shape_text((*header.shape, channels))}, or its count is wrong and {repair}."
        )
    cause = f"That is {count:,} whole items, so the count is probably wrong: {repair}."
    if actual < header.nbytes:
        cause += " If it was cut short instead, copy it again."
    return cause


def _expected_content(path: Path, entry: catalog.Entry) -> str | None:
    for file in entry.files:
        if spelling_key(file.name) == spelling_key(path.name):
            return file.content
    return None


def _fault(name: PathLike, error: DataError) -> Finding:
    return Finding(str(name), False, str(error).removeprefix(f"{name}: ").removeprefix(f"{name}, "))


def _check_idx(path: Path, entry: catalog.Entry | None) -> Finding:
    """`entry` is the dataset that the file should belong to, if any."""
    try:
        header, actual, content = _measure(path)
    except DataError as error:
        return _fault(path, error)
    if actual != header.nbytes:
        return Finding(
            str(path), False, f"its header declares {header}, but {actual:,} follow. {_cause(header, actual)}"
        )
    known = catalog.known_contents().get(content)
    if entry and _expected_content(path, entry) not in (None, content):
        cause = f"it is {known}" if known else "it is damaged or altered"
        message = f"does not match the checksum of {entry.name}; {cause}. Run `idxkit download {entry.name}`."
        return Finding(str(path), False, message)
    verdict = f"checksum matches {known}" if known else "matches no known checksum"
    return Finding(str(path), True, f"{header}; {verdict}")


def _check_one(title: str, source: PathLike, loader: Loader) -> tuple[Finding, Reading | None]:
    try:
        found = loader.read(source)
    except DataError as error:
        return _fault(source, error)._replace(path=title), None
    data = found.data
    if not isinstance(data, Dataset):
        return Finding(title, True, array_text(as_dataset(data, title))), found
    labelled = "no labels" if data.labels is None else "a label for each"
    notes = "".join(f"; {note}" for note in data.notes if not note.startswith(UNLABELLED))
    return Finding(
        title, True, f"{len(data):,} images of {shape_text(data.image_shape)}, with {labelled}{notes}"
    ), found


def _check_loads(source: PathLike, loader: Loader) -> list[Finding]:
    """Every split of a source that has several."""
    finding, found = _check_one(str(source), source, loader)
    splits = loader.splits_to_visit(source, found) if found else ()
    return [_check_one(f"{source} ({split})", source, loader.requiring(split))[0] for split in splits] or [finding]


class _Plan(NamedTuple):
    idx_files: list[Path]
    entry: catalog.Entry | None  # whose checksums they should match


def _is_idx(path: Path) -> bool:
    return path.is_file() and detect(OnDisk(path), may_be_raw=True) == "idx"


def _plan(source: PathLike, loader: Loader) -> _Plan:
    entry = loader.entry
    if split := loader.split_name(source):
        if entry.embedded or loader.own:
            return _Plan([], entry)
        names = entry.splits[split].images, entry.splits[split].labels
        return _Plan([required_file(entry, loader.folder, name) for name in names], entry)
    path = file_inside(Path(source))
    if _is_idx(path):
        return _Plan([path], catalog.entries().get(path.resolve().parent.name))
    return _Plan([], None)


def _holds_images(source: PathLike, loader: Loader) -> bool:
    """Whether it is anything but an IDX file of something else, such as labels."""
    path = file_inside(Path(source))
    if loader.split_name(source) or not _is_idx(path):
        return True
    rank = len(idx.read_header(path).shape)
    return rank > 2 or (rank == 2 and "label" not in path.name.lower())


def verify(source: PathLike, loader: Loader) -> list[Finding]:
    """Check each IDX file's structure and checksum, then that images and labels load together."""
    try:
        plan = _plan(source, loader)
    except DataError as error:
        return [_fault(source, error)]
    findings = [_check_idx(file, plan.entry) for file in plan.idx_files]
    if all(finding.ok for finding in findings) and _holds_images(source, loader):
        findings += _check_loads(source, loader)
    return findings


def repair(path: PathLike, target: PathLike) -> idx.Header:
    """Copy an IDX file with its count set to the number of whole items that it holds."""
    suffixes.IDX.check_name(target)
    header, actual, _ = _measure(Path(path))
    count = _true_count(header, actual)
    if count is None or (actual != header.nbytes and _is_byte_swapped(header, actual)):
        raise DataError(
            f"{path}: declares {header} and holds {actual:,}, which no count mends. {_cause(header, actual)}"
        )
    header = header._replace(shape=(count, *header.shape[1:]))
    with open_stream(path) as stream, atomic(target) as file:
        idx.parse_header(stream)
        file.write(header.pack())
        while block := stream.read(CHUNK):
            file.write(block)
    return header
