"""The benchmarks' data. Real files are found as the tests find them."""

import os
import sys
from functools import cache
from pathlib import Path

import numpy as np

import idxkit
from idxkit import Dataset
from idxkit.download import download

SAMPLE = Path(__file__).parent.parent / "data" / "test.bmp"
REAL = ("mnist", "fashion-mnist")


def folder(variable: str) -> Path:
    if not os.environ.get(variable):
        sys.exit(f"Set {variable}; docs/benchmarks.md says to what.")
    return Path(os.environ[variable])


def original_files(name: str) -> Path:
    return folder("IDXKIT_REAL_DATA") / "mnist" if name == "mnist" else folder("IDXKIT_FASHION")


@cache
def real(name: str, split: str = "train") -> Dataset:
    """Also puts the dataset in ./data, for the commands."""
    download(name, "data", source=original_files(name))
    data = idxkit.load(split, name, "data")
    return Dataset(data.images, data.labels)


def dataset(name: str) -> Dataset:
    if name in REAL:
        return real(name)
    mnist, rng = real("mnist"), np.random.default_rng(0)
    if name == "100 rows":
        return Dataset(mnist.images[:100], mnist.labels[:100])
    if name == "10\u00d7 mnist":  # shifted, so that no two rows are the same
        shifts = [(down, right) for down in (0, 1, -1) for right in (0, 1, -1)] + [(0, 2)]
        return Dataset(np.concatenate([np.roll(mnist.images, by, (1, 2)) for by in shifts]), np.tile(mnist.labels, 10))
    if name == "colour":
        planes = real("fashion-mnist").images[:30_000].reshape(10_000, 3, 28, 28).transpose(0, 2, 3, 1)
        return Dataset(np.ascontiguousarray(np.pad(planes, [(0, 0), (2, 2), (2, 2), (0, 0)])), mnist.labels[:10_000])
    if name == "float32":
        return Dataset((mnist.images[:10_000] / np.float32(255) - 0.13) / 0.31, mnist.labels[:10_000])
    return Dataset(rng.integers(0, 256, (20_000, 28, 28), np.uint8), mnist.labels[:20_000])


KINDS = ("100 rows", *REAL, "10\u00d7 mnist", "colour", "float32", "random bytes")
