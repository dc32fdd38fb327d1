"""One module for each format, each a reader to and a writer from `Dataset`."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from idxkit.base.staging import together
from idxkit.base.streams import NPY, PARQUET, ZIP, PathLike, file_inside, looks_like, open_stream
from idxkit.dataset import Dataset
from idxkit.errors import DataError, UsageError
from idxkit.formats.options import ReadOptions
from idxkit.outputs import Output, as_output

MODULES = {"idx": "idx_pair", "csv": "csv", "npz": "npz", "images": "pictures", "parquet": "parquet"}
PICTURE_SUFFIXES = frozenset(
    ".png .jpg .jpeg .jfif .bmp .gif .tif .tiff .webp .pgm .ppm .pbm .pnm .avif .jp2 .tga .pcx .heic".split()  # noqa: SIM905
)
_PICTURE_MAGIC = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*", b"RIFF")


def _plain_name(path: Path) -> str:
    return path.name.lower().removesuffix(".gz").removesuffix(".xz")


def _named_like_idx(path: Path) -> bool:
    name = _plain_name(path)
    return name.endswith(("ubyte", ".idx")) or any(f"{mark}idx{d}" in name for mark in "-._" for d in "12345")


def detect(path: Path) -> str:
    """The format of an existing path, by content; the name decides only where content cannot."""
    if path.is_dir():
        return "images"
    with open_stream(path) as stream:
        head = stream.peek(512)
    suffix = Path(_plain_name(path)).suffix
    if head.startswith((ZIP, NPY)):
        return "npz"
    if head.startswith(PARQUET):
        return "parquet"
    if suffix in PICTURE_SUFFIXES:
        return "images"
    if head.startswith(b"\0\0") or (_named_like_idx(path) and suffix not in (".csv", ".tsv")):
        return "idx"
    if head.startswith(_PICTURE_MAGIC):
        return "images"
    if (kind := looks_like(head)) and not head.startswith((b"404,", b"404;")):
        raise DataError(f"{path}: is not a dataset. It looks like {kind}.")
    return "idx" if b"\0\0" in head[:4] and not head.startswith(b"\xff\xfe") else "csv"


def read(path: Path, options: ReadOptions, format: str | None = None) -> Dataset:
    """A dataset from a file or folder in any format."""
    path = file_inside(path)
    data: Dataset = import_module(f"idxkit.formats.{MODULES[format or detect(path)]}").read(path, options)
    return data


def format_for(path: Path) -> str:
    suffix = Path(_plain_name(path)).suffix
    if suffix in (".csv", ".npz", ".parquet"):
        return suffix[1:]
    if _named_like_idx(path):
        return "idx"
    if not path.suffix:
        return "images"
    raise UsageError(
        f"{path}: the suffix names no format. Use .csv, .csv.gz, .npz, .parquet, .idx, a name such as "
        "NAME-images-idx3-ubyte, or no suffix for a picture folder."
    )


def save(dataset: Dataset, path: PathLike | Output, format: str | None = None, **options: Any) -> Path:
    """Write a dataset in the format that the suffix names, and return the main file or folder.

    Options: `header` and `divide_by` for CSV; `compress` and `test` for npz; `compress` for IDX.
    """
    output = as_output(path)
    format = format or format_for(output.path)
    if format not in MODULES:
        raise UsageError(f"there is no format {format!r}. Choose one of {', '.join(MODULES)}.")
    written: Path = import_module(f"idxkit.formats.{MODULES[format]}").write(dataset, output, **options)
    return written


def save_all(parts: Sequence[tuple[Dataset, Output]], format: str, **options: Any) -> list[Path]:
    """Several outputs, none of which is put in place until all are written."""
    if len({output.path.resolve() for _, output in parts}) < len(parts):
        raise UsageError(f"{parts[0][1].path}: is named for both outputs. Give each its own path.")
    with together():
        return [save(dataset, output, format, **options) for dataset, output in parts]
