"""Small stand-ins for the catalog's datasets."""

import gzip
import hashlib
import io
import tarfile
import zipfile
from pathlib import Path

import numpy as np

import idxkit
from idxkit.sources import catalog
from tests.helpers import noise, write

FIRST = "train-images-idx3-ubyte"
LABELS = "train-labels-idx1-ubyte"


def idx_bytes(array):
    idxkit.write(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def sha(content):
    return hashlib.sha256(content).hexdigest()


def shrink(name, seed=0):
    """Cut a catalog entry down to a few rows, with files in its documented layout. Returns plain and served files."""
    entry, plain = catalog.entry(name), {}
    for split in entry.splits.values():
        plain[split.images] = idx_bytes(noise(40, 28, 28, seed=seed + len(plain)))
        labels = noise(40, 8, dtype="int32", seed=seed + len(plain)) % 2 + 1
        plain[split.labels] = idx_bytes(
            labels if entry.label_columns else labels[:, 0].astype(np.uint8) ** 4 // 16 * 25 + 1
        )
    served = {file.name: gzip.compress(plain.get(file.name[:-3], b""), mtime=0) for file in entry.files}
    if entry.archive:
        plain[entry.mapping] = "".join(f"{n} {64 + n} {96 + n}\r\n" for n in range(1, 27)).encode()
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for key, content in plain.items():
                archive.writestr(
                    *((f"gzip/{key}", content) if key == entry.mapping else (f"gzip/{key}.gz", gzip.compress(content)))
                )
        served = {"gzip.zip": buffer.getvalue()}
    files = [
        catalog.Remote(
            file.name,
            len(served[file.name]),
            f"sha256:{sha(served[file.name])}",
            file.content and sha(plain[file.name[:-3]]),
        )
        for file in entry.files
    ]
    splits = {key: split._replace(rows=40) for key, split in entry.splits.items()}
    catalog.entries()[name] = entry._replace(splits=splits, files=files)
    return plain, served


def pack(kind, files):
    if kind == "zip":
        with zipfile.ZipFile("archive.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return "archive.zip"
    for name, content in files.items():
        write(f"source/{name}", content)
    if kind == "tar":
        with tarfile.open("a.tar.gz", "w:gz") as tar:
            tar.add("source")
        return "a.tar.gz"
    return "source"


def assert_in_place(plain, folder="data/mnist"):
    assert {name: Path(folder, name).read_bytes() for name in plain} == plain


def visible(folder="data/mnist"):
    return [path.name for path in Path(folder).glob("[!.]*")]


def shown(folder):
    """The content of each file under a folder, but for hidden ones."""
    files = {path.relative_to(folder).as_posix(): path for path in Path(folder).rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if "/." not in f"/{name}"}


def own_data(rows=7):
    return idxkit.Dataset(noise(rows, 28, 28, seed=99), np.arange(rows) % 2, ["cat", "dog"])
