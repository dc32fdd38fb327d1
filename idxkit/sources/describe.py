"""What a source holds, found a block at a time."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from idxkit import formats, idx
from idxkit.base.arrays import Array
from idxkit.base.streams import CHUNK, PathLike, file_inside, open_stream
from idxkit.dataset import Dataset, class_name
from idxkit.sources.loading import Loader

MAX_COUNTED_VALUES = 1000


def _value_range(blocks: Iterable[Array]) -> tuple[float | None, float | None]:
    ends = []
    for block in blocks:
        if block.size:  # fmin and fmax pass over NaN
            ends += [np.fmin.reduce(block, axis=None).item(), np.fmax.reduce(block, axis=None).item()]
    finite = [end for end in ends if math.isfinite(end)]
    return min(finite, default=None), max(finite, default=None)


def _magic(header: idx.Header) -> int:
    return int.from_bytes(header.pack()[:4])


def is_lone_idx(path: Path) -> bool:
    """Whether this is an IDX file of something other than images, such as labels."""
    if not path.is_file() or formats.detect(path) != "idx":
        return False
    rank = len(idx.read_header(path).shape)
    return rank < 2 or (rank == 2 and "label" in path.name.lower())


def _counting(blocks: Iterable[Array], counts: Counter[int]) -> Iterator[Array]:
    """Passes the blocks on, and counts their values until there are too many kinds to be labels."""
    for block in blocks:
        if len(counts) <= MAX_COUNTED_VALUES:
            values, numbers = np.unique(block, return_counts=True)
            counts.update(dict(zip(values.tolist(), numbers.tolist(), strict=True)))
        yield block


def _describe_array(path: Path) -> dict[str, Any]:
    counts: Counter[int] = Counter()
    with open_stream(path) as stream:
        header = idx.checked_header(stream)
        blocks = idx.body_blocks(stream, header) if header.shape else [idx.read_body(stream, header)]
        if len(header.shape) == 1 and header.dtype.kind != "f":
            blocks = _counting(blocks, counts)
        low, high = _value_range(blocks)
    classes = None
    if 0 < len(counts) <= MAX_COUNTED_VALUES:
        classes = {str(label): counts[label] for label in sorted(counts)}
    return {
        "files": [str(path)],
        "shape": list(header.shape),
        "dtype": header.dtype.name,
        "min": low,
        "max": high,
        "classes": classes,
        "notes": [],
        "format": "idx",
        "magic": _magic(header),
    }


def _describe_dataset(data: Dataset) -> dict[str, Any]:
    low, high = _value_range(images for images, _ in data.blocks(CHUNK))
    counts = {class_name(label, data.class_names): count for label, count in data.class_counts().items()}
    files = [str(file) for file in data.files] or [data.name]
    first = Path(files[0])
    format = formats.detect(first) if first.is_file() or first.is_dir() else None
    return {
        "files": files,
        "shape": list(map(int, data.rows.shape)),
        "dtype": data.rows.dtype.name,
        "min": low,
        "max": high,
        "classes": None if data.labels is None else counts,
        "notes": list(data.notes),
        "format": format,
        "magic": _magic(idx.read_header(first)) if format == "idx" else None,
    }


def describe(source: PathLike, loader: Loader) -> dict[str, Any]:
    """The files, format, shape, type, value range and class counts of a source or of any IDX file."""
    if not loader.split_name(source):
        path = file_inside(Path(source))
        if is_lone_idx(path):
            return _describe_array(path)
    return _describe_dataset(loader.load(source))
