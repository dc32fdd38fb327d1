"""What a source holds, found a block at a time."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.nodes import OnDisk
from idxkit.base.streams import CHUNK, PathLike
from idxkit.dataset import Dataset, class_name
from idxkit.dataset.plain import whole_shape
from idxkit.formats.registry import detect
from idxkit.sources.arrays import read_array
from idxkit.sources.loading import Loader

MAX_COUNTED_VALUES = 1000


def _value_range(blocks: Iterable[Array]) -> tuple[float | None, float | None]:
    """Of the finite values."""
    ends = []
    for block in blocks:
        if block.dtype.kind == "f" and not np.isfinite([block.min(), block.max()]).all():
            block = block[np.isfinite(block)]
        if block.size:
            number = float if block.dtype.kind == "f" else int
            ends += [number(block.min()), number(block.max())]
    return min(ends, default=None), max(ends, default=None)


def _magic(files: Sequence[Path]) -> int | None:
    """None for a file in an archive or a pipe."""
    if not files or not files[0].is_file() or detect(node := OnDisk(files[0])) != "idx":
        return None
    return int.from_bytes(node.head[:4])


def _value_counts(vector: Dataset) -> dict[str, int] | None:
    """How often each value occurs, unless there are too many kinds to be labels."""
    counts: Counter[int] = Counter()
    for block, _ in vector.blocks(CHUNK):
        values, numbers = np.unique(block, return_counts=True)
        counts.update(dict(zip(values.tolist(), numbers.tolist(), strict=True)))
        if len(counts) > MAX_COUNTED_VALUES:
            return None
    return {str(value): counts[value] for value in sorted(counts)} or None


def _class_counts(data: Dataset) -> dict[str, int] | None:
    if data.labels is not None:
        return {class_name(label, data.class_names): count for label, count in data.class_counts().items()}
    could_be_labels = len(whole_shape(data)) == 1 and data.rows.dtype.kind != "f"
    return _value_counts(data) if could_be_labels else None


def describe(source: PathLike, loader: Loader) -> dict[str, Any]:
    """The files, format, shape, type, value range and class counts of a dataset or of any array."""
    data, found = read_array(source, loader)
    low, high = _value_range(images for images, _ in data.blocks(CHUNK))
    files = [str(file) for file in data.files] or [data.name]
    return {
        "files": files,
        "shape": list(whole_shape(data)),
        "dtype": data.rows.dtype.name,
        "min": low,
        "max": high,
        "classes": _class_counts(data),
        "notes": list(data.notes),
        "format": found.format,
        "splits": list(found.splits),
        "magic": _magic(data.files) if found.format == "idx" else None,
    }
