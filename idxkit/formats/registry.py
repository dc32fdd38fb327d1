"""The formats, and telling them apart: by content for reading, by name for writing."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from idxkit.base import suffixes
from idxkit.base.lookalikes import looks_like
from idxkit.base.streams import NPY, PARQUET, ZIP, open_stream
from idxkit.dataset import Dataset
from idxkit.errors import DataError, UsageError
from idxkit.formats.options import ReadOptions, WriteOptions

_PICTURE_MAGIC = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*", b"RIFF")
_UTF16_MARK = b"\xff\xfe"


class Format(NamedTuple):
    """Its modules are imported on first use, since some need heavy libraries."""

    reader: str
    writer: str
    kind: suffixes.FileKind
    write_options: tuple[str, ...] = ()

    def read(self, path: Path, options: ReadOptions) -> Dataset:
        data: Dataset = import_module(f"idxkit.formats.{self.reader}").read(path, options)
        return data

    def write(self, data: Dataset, path: Path, options: WriteOptions) -> Path:
        written: Path = import_module(f"idxkit.formats.{self.writer}").write(data, path, options)
        return written


FORMATS = {
    "idx": Format("idx_pair", "idx_writer", suffixes.IDX, ("compress",)),
    "csv": Format("csv.reader", "csv.writer", suffixes.CSV, ("header", "divide_by")),
    "npy": Format("npz", "npy_writer", suffixes.NPY),
    "npz": Format("npz", "npz_writer", suffixes.NPZ, ("compress", "test")),
    "images": Format("pictures.reader", "pictures.writer", suffixes.PICTURE_FOLDER),
    "parquet": Format("parquet", "parquet", suffixes.PARQUET),
}


def _named_like_idx(path: Path) -> bool:
    name = suffixes.unpacked_name(path).lower()
    return name.endswith(("ubyte", ".idx")) or any(f"{mark}idx{rank}" in name for mark in "-._" for rank in "12345")


def detect(path: Path) -> str:
    """The format of an existing path, by content; the name decides only where content cannot."""
    if path.is_dir():
        return "images"
    with open_stream(path) as stream:
        head = stream.peek(512)
    suffix = suffixes.content_suffix(path)
    if head.startswith((ZIP, NPY)):
        return "npz"
    if head.startswith(PARQUET):
        return "parquet"
    if suffix in suffixes.PICTURES:
        return "images"
    if head.startswith(b"\0\0") or (_named_like_idx(path) and suffix not in (".csv", ".tsv")):
        return "idx"
    if head.startswith(_PICTURE_MAGIC):
        return "images"
    if head and (kind := looks_like(head)):  # a CSV with no rows is empty
        raise DataError(f"{path}: is not a dataset. It looks like {kind}.")
    might_be_little_endian_idx = b"\0\0" in head[:4] and not head.startswith(_UTF16_MARK)
    return "idx" if might_be_little_endian_idx else "csv"


def format_for(path: Path) -> str:
    """The format that an output's name asks for."""
    suffix = suffixes.content_suffix(path)
    if suffix in (".csv", ".npy", ".npz", ".parquet"):
        return suffix[1:]
    if _named_like_idx(path):
        return "idx"
    if not path.suffix:
        return "images"
    raise UsageError(
        f"{path}: the suffix names no format. Use .csv, .csv.gz, .npy, .npz, .parquet, .idx, a name such as "
        "NAME-images-idx3-ubyte, or no suffix for a picture folder."
    )
