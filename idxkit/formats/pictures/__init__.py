"""Picture folders, `class/name.png`, and single pictures."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from idxkit.base.arrays import Array, smallest_integer
from idxkit.base.parallel import ordered_map
from idxkit.base.streams import reading
from idxkit.dataset import Dataset, class_name, natural_key, number_classes
from idxkit.errors import DataError, OutputError, list_text
from idxkit.formats import PICTURE_SUFFIXES, sidecar
from idxkit.formats.labels import assemble
from idxkit.formats.options import ReadOptions
from idxkit.formats.pictures.pixels import Named, PictureDecoder, png_blocks
from idxkit.outputs import Output

SIDECAR = "idxkit.json"
MAX_FILE_BYTES = 1 << 30
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|__macosx|idxkit\.json", re.IGNORECASE)
_BINARY = getattr(os, "O_BINARY", 0)


def _natural(names: list[str]) -> list[str]:
    """Natural order; names that are one number and one suffix need no slow key."""
    if re.fullmatch(r"(?:[0-9]+\.png/)+", "/".join(names) + "/"):
        return sorted(sorted(names), key=lambda name: int(name[:-4]))
    return sorted(names, key=natural_key)


def listing(folder: str) -> tuple[list[str], list[str]]:
    """The names of the pictures and of the sub-folders, in natural order, without stray files."""
    pictures, folders = [], []
    with reading(folder), os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if name[0] == "." or name == "__MACOSX":
                continue
            if entry.is_dir():
                folders.append(name)
            elif name[name.rfind(".") :].lower() in PICTURE_SUFFIXES:
                pictures.append(name)
    return _natural(pictures), _natural(folders)


def pictures_under(folder: str, depth: int = 16) -> Iterator[str]:
    pictures, folders = listing(folder)
    prefix = os.path.join(folder, "")
    yield from (prefix + name for name in pictures)
    for name in folders if depth else ():
        yield from pictures_under(prefix + name, depth - 1)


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


def folder_names(data: Dataset) -> dict[int, str]:
    """A folder for each class that is one safe name on every system, even where letter case is ignored."""
    folders: dict[int, str] = {}
    taken: set[str] = set()
    for label in data.class_counts():
        name = re.sub(
            r'[\x00-\x1f\x7f<>:"/\\|?*\ud800-\udfff]|^[. ]|[. ]$', "_", class_name(label, data.class_names)[:60]
        )
        while name.casefold() in taken or _RESERVED.fullmatch(name):
            name = f"{label}_{name}"
        taken.add(name.casefold())
        folders[label] = name
    return folders


def _check_replaceable(folder: Path) -> None:
    """Replacing a folder deletes all of it, so it must be ours and hold nothing else."""
    if not folder.is_dir() or not any(folder.iterdir()):
        return
    ours = (folder / SIDECAR).is_file()
    for _, _, files in os.walk(folder) if ours else ():
        ours &= all(re.fullmatch(r"[0-9]+\.png|idxkit\.json|\.DS_Store|Thumbs\.db", name) for name in files)
    if not ours:
        raise OutputError(f"{folder}: holds files that idxkit did not write. Choose a new or empty folder.")


def _write_file(path: str, content: bytes) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT | _BINARY, 0o666)
    try:
        while content:
            content = content[os.write(file, content) :]
    finally:
        os.close(file)


def write(data: Dataset, output: Output) -> Path:
    """Files are named by row number, which brings them back in the same order."""
    output.check()
    _check_replaceable(output.path)
    folders, digits = folder_names(data), len(str(max(len(data) - 1, 0)))
    with output.file() as root:
        root.mkdir()
        for folder in folders.values():
            (root / folder).mkdir()
        prefixes = {label: os.path.join(root, folder, "") for label, folder in [*folders.items(), (None, "")]}

        def write_block(span: slice, pngs: list[bytes]) -> None:
            labels = [None] * len(pngs) if data.labels is None else data.labels[span].tolist()
            for row, (label, png) in enumerate(zip(labels, pngs, strict=True), span.start):
                _write_file(f"{prefixes[label]}{row:0{digits}}.png", png)

        list(ordered_map(lambda block: write_block(*block), png_blocks(data), workers=2))  # the time is the system's
        facts = {**sidecar.named_classes(data), "folders": {name: label for label, name in folders.items()}}
        (root / SIDECAR).write_bytes(sidecar.encode(facts))
    return output.path
