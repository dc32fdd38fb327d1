"""What a source holds, found a block at a time."""

import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from idxkit import formats, idx
from idxkit.base.arrays import Array
from idxkit.base.streams import CHUNK, PathLike, file_inside, open_stream
from idxkit.dataset import class_name
from idxkit.sources.loading import Loader

MAX_COUNTED_VALUES = 1000


def _value_range(blocks: Iterable[Array]) -> dict[str, Any]:
    ends = [end(block, axis=None).item() for block in blocks if block.size for end in (np.fmin.reduce, np.fmax.reduce)]
    finite = [end for end in ends if math.isfinite(end)]
    return {"min": min(finite, default=None), "max": max(finite, default=None)}


def is_lone_idx(path: Path) -> bool:
    """Whether this is an IDX file of something other than images, such as labels."""
    if not path.is_file() or formats.detect(path) != "idx":
        return False
    rank = len(idx.read_header(path).shape)
    return rank < 2 or (rank == 2 and "label" in path.name.lower())


def _describe_array(path: Path) -> dict[str, Any]:
    counts: Counter[int] = Counter()
    with open_stream(path) as stream:
        header = idx.checked_header(stream)
        countable = len(header.shape) == 1 and header.dtype.kind != "f"

        def counted(block: Array) -> Array:
            if countable and len(counts) <= MAX_COUNTED_VALUES:
                values, numbers = np.unique(block, return_counts=True)
                counts.update(dict(zip(values.tolist(), numbers.tolist(), strict=True)))
            return block

        blocks = idx.body_blocks(stream, header) if header.shape else [idx.read_body(stream, header)]
        extremes = _value_range(map(counted, blocks))
    classes = {str(label): counts[label] for label in sorted(counts)} if 0 < len(counts) <= MAX_COUNTED_VALUES else None
    return {
        "files": [str(path)],
        "shape": list(header.shape),
        "dtype": header.dtype.name,
        **extremes,
        "classes": classes,
    }


def describe(source: PathLike, loader: Loader) -> dict[str, Any]:
    """The files, format, shape, type, value range and class counts of a source or of any IDX file."""
    facts: dict[str, Any]
    if not loader.split_name(source) and is_lone_idx(path := file_inside(Path(source))):
        facts = _describe_array(path) | {"notes": []}
    else:
        data = loader.load(source)
        counts = {class_name(label, data.class_names): count for label, count in data.class_counts().items()}
        facts = {
            "files": [str(file) for file in data.files] or [data.name],
            "shape": list(map(int, data.rows.shape)),
            "dtype": data.rows.dtype.name,
            **_value_range(images for images, _ in data.blocks(CHUNK)),
            "classes": None if data.labels is None else counts,
            "notes": list(data.notes),
        }
    first = Path(facts["files"][0])
    facts["format"] = formats.detect(first) if first.is_file() or first.is_dir() else None
    facts["magic"] = int.from_bytes(idx.read_header(first).pack()[:4]) if facts["format"] == "idx" else None
    return facts
