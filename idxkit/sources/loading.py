"""A SOURCE, which is a split of a known dataset or a path in any format, as a Dataset."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from idxkit import formats
from idxkit.base.arrays import Array
from idxkit.base.staging import settle, writing
from idxkit.base.streams import PathLike, file_inside, open_stream, reading
from idxkit.dataset import Dataset
from idxkit.dataset.rows import MappedRows, collect
from idxkit.errors import DataError, list_text
from idxkit.formats.labels import spelling_key
from idxkit.formats.options import ReadOptions
from idxkit.sources import catalog


def split_name(source: PathLike, entry: catalog.Entry) -> str | None:
    """The split that `source` names. A Path object, or text such as `./train`, is always a path."""
    name = catalog.SPLIT_ALIASES.get(source, source) if isinstance(source, str) else None
    return name if name in entry.splits else None


def find_file(folder: Path, name: str) -> Path | None:
    """A dataset's file under any of its spellings, unpacked for preference."""
    if (folder / name).is_file():
        return folder / name
    with reading(folder):
        present = list(folder.iterdir()) if folder.is_dir() else []
    found = [
        path
        for path in present
        if spelling_key(path.name) == spelling_key(name) and path.suffix not in (".npy", ".npz")
    ]
    return min(
        found, key=lambda path: (path.suffix in (".gz", ".xz"), not path.name.startswith(name), path.name), default=None
    )


def is_on_disk(entry: catalog.Entry, data_dir: PathLike | None = None) -> bool:
    names = [name for split in entry.splits.values() if not split.optional for name in (split.images, split.labels)]
    return all(find_file(entry.folder(data_dir), name) for name in names)


def required_file(entry: catalog.Entry, folder: Path, name: str, optional: bool = False) -> Path:
    if (path := find_file(folder, name)) is None:
        raise DataError(
            f"{folder}: has no {name} (nor {name.replace('-idx', '.idx')}, with or without .gz). "
            f"Run `idxkit download {entry.name}{' --all-splits' * optional}`, or set --data-dir."
        )
    return path


def read_mapping(path: Path) -> list[str]:
    """Class names from EMNIST's lines of a label and one or two code points."""
    with reading(path, "mapping file"):
        lines = [line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        names = {int(words[0]): chr(int(words[1])) for words in lines}
        if not 0 <= min(names) <= max(names) < 1 << 16:
            raise ValueError("a label is out of range")
    return [names.get(label, "") for label in range(max(names) + 1)]


def embedded_split(split: str) -> tuple[Array, Array]:
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    digits = load_digits()
    parts = train_test_split(
        digits.images.astype(np.uint8), digits.target.astype(np.uint8), test_size=0.2, random_state=42
    )
    return parts[split != "train"], parts[2 + (split != "train")]


def _upright(images: Array) -> Array:
    return np.ascontiguousarray(images.swapaxes(1, 2))


def _load_split(entry: catalog.Entry, name: str, data_dir: PathLike | None, options: ReadOptions) -> Dataset:
    split, folder = entry.splits[name], entry.folder(data_dir)
    if entry.embedded and not is_on_disk(entry, data_dir):
        return Dataset(*embedded_split(name), entry.class_names, name=f"scikit-learn's digits ({name})")
    images, labels = (required_file(entry, folder, file, split.optional) for file in (split.images, split.labels))
    column = options.label_column
    if entry.label_columns:
        column = entry.label_columns.index(column) if column in entry.label_columns else column or 0
    names = read_mapping(required_file(entry, folder, entry.mapping)) if entry.mapping else entry.class_names
    try:
        data = formats.read(images, options._replace(labels=options.labels or labels, label_column=column), "idx")
    except DataError as error:
        raise DataError(f"{error} `idxkit download {entry.name}` repairs this dataset's files.") from error
    if str(column) in ("None", "0") and not options.labels:
        data = data.replace(class_names=names)
    if entry.transposed:
        data = data.replace(images=MappedRows(data.rows, _upright), notes=["turned upright: it is stored transposed"])
    if Path(name).exists() or (name == "t10k" and Path("test").exists()):
        data.notes += (f"is the {entry.name} split; write ./NAME for your own file or folder of that name",)
    return data


def _load_pipe(source: PathLike, options: ReadOptions) -> Dataset:
    """Readers go over their input more than once, so a pipe is kept in a temporary file."""
    import shutil
    import tempfile

    with writing("a temporary file"), tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "stdin")
        with open_stream(sys.stdin.buffer if source == "-" else source) as stream, open(copy, "wb") as file:
            shutil.copyfileobj(stream, file)
        try:
            data = formats.read(copy, options)
        except DataError as error:
            raise DataError(str(error).replace(str(copy), "standard input")) from error
        rows = collect(images for images, _ in data.blocks()) if len(data) else data.images
        return data.replace(images=rows, name="standard input", files=data.files[1:])


def load(
    source: PathLike = "train", dataset: str = "mnist", data_dir: PathLike | None = None, **options: Any
) -> Dataset:
    """A split of `dataset`, a path in any format, or "-" for standard input. `options` are ReadOptions."""
    entry, given, path = catalog.entry(dataset), ReadOptions(**options), Path(source)
    if split := split_name(source, entry):
        return _load_split(entry, split, data_dir, given)
    with reading(path):
        if source == "-" or path.is_fifo():
            return _load_pipe(source, given)
        settle(path.parent)
        path = file_inside(path if path.exists() else find_file(path.parent, f"{path.name}-images") or path)
        if not path.exists():
            splits = ", ".join([*entry.splits, *catalog.SPLIT_ALIASES])
            raise DataError(f"{source}: no such file or folder. A source is a path, or a split: {splits}.")
        if inside := sorted(file.name for file in path.glob("*-images[-.]idx*")):
            raise DataError(f"{path}: is a folder of IDX files. Name one of them: {list_text(inside, 4)}.")
    return formats.read(path, given)
