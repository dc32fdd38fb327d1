"""A dataset as a folder of PNG files."""

import os
import re
from pathlib import Path

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import ordered_map
from idxkit.base.staging import changing
from idxkit.dataset import Dataset, class_name
from idxkit.errors import OutputError
from idxkit.formats import sidecar
from idxkit.formats.options import WriteOptions
from idxkit.formats.pictures import ownership
from idxkit.formats.pictures.listing import SIDECAR
from idxkit.formats.pictures.pixels import png_blocks

LONGEST_FOLDER_NAME = 60
WRITING_THREADS = 2  # the time is the file system's, and more threads only contend for it
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*\ud800-\udfff]|^[. ]|[. ]$')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|__macosx|idxkit\.json", re.IGNORECASE)
_FLAGS = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)


def _folder_names(data: Dataset) -> dict[int, str]:
    """A folder for each class that is one safe name on every system, even where letter case is ignored."""
    folders: dict[int, str] = {}
    taken: set[str] = set()
    for label in data.class_counts():
        name = _UNSAFE.sub("_", class_name(label, data.class_names)[:LONGEST_FOLDER_NAME])
        while name.casefold() in taken or _RESERVED.fullmatch(name) or ownership.is_litter(name):
            name = f"{label}_{name}"
        taken.add(name.casefold())
        folders[label] = name
    return folders


def _write_file(path: str, content: bytes) -> None:
    file = os.open(path, _FLAGS, 0o666)  # half the cost of open() on small files
    try:
        while content:
            content = content[os.write(file, content) :]
    finally:
        os.close(file)


def _write_pictures(data: Dataset, root: Path, folders: dict[int, str]) -> Array:
    """Returns each row's mark."""
    prefixes = {label: os.path.join(root, folder, "") for label, folder in (folders or {0: ""}).items()}
    rows = len(data)
    labels = np.zeros(rows, np.uint8) if data.labels is None else data.labels

    def write_block(block: tuple[slice, list[bytes]]) -> Array:
        span, pngs = block
        for row, (label, png) in enumerate(zip(labels[span].tolist(), pngs, strict=True), span.start):
            _write_file(prefixes[label] + ownership.file_name(row, rows), png)
        return ownership.marks(np.array([len(png) for png in pngs]), labels[span])

    return np.concatenate(list(ordered_map(write_block, png_blocks(data), WRITING_THREADS)))


def write(data: Dataset, path: Path, options: WriteOptions) -> Path:
    folders = _folder_names(data)
    with changing(path) as changes:
        ownership.check_replaceable(path)
        if Path.cwd().is_relative_to(path.resolve()):  # a shell that stands in it would be left in a deleted one
            raise OutputError(f"{path}: is the working folder, which cannot be replaced. Name a new folder in it.")
        root = changes.stage(path)
        root.mkdir()
        for folder in folders.values():
            (root / folder).mkdir()
        marks = _write_pictures(data, root, folders)
        facts = sidecar.named_classes(data)
        facts["folders"] = {name: label for label, name in folders.items()}
        facts["marks"] = ownership.encode_marks(marks)
        (root / SIDECAR).write_bytes(sidecar.encode(facts))
    return path
