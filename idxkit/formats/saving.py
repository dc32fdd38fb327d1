"""Writing datasets, in any format."""

from collections.abc import Sequence
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import IO

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.staging import changing, followed, refuse_device, writing
from idxkit.base.streams import PathLike
from idxkit.dataset import Dataset
from idxkit.dataset.plain import array_text, as_dataset, is_stack
from idxkit.errors import DataError, UsageError
from idxkit.formats import idx_names
from idxkit.formats.options import WriteOptions
from idxkit.formats.registry import WRITERS, format_for

ARRAY_FORMATS = ("idx", "npy", "npz", "csv")  # these hold any array, and can be streamed
_WITH_LABELS_APART = ("idx", "npy")


def save(
    dataset: Dataset | Array,
    path: PathLike,
    format: str | None = None,
    *,
    header: bool = False,
    divide_by: int | None = None,
    compress: bool | None = None,
    test: Dataset | None = None,
) -> Path:
    """Write a dataset or an array. An earlier output at `path` is replaced, but only once the new one is whole.

    Parameters
    ----------
    dataset : Dataset or ndarray
        IDX, npy, npz and CSV take an array of any rank, and keep its values exactly or refuse it.
    path : path
        Its suffix names the format: .csv (also .csv.gz, .csv.xz), .npy, .npz, .parquet, .idx or a name such
        as NAME-images-idx3-ubyte, or none for a folder of pictures. The labels of NAME.npy go in NAME-labels.npy.
    format : "csv", "npy", "npz", "idx", "images" or "parquet", optional
        For a path whose suffix names none. With "idx", DIR/NAME gives NAME-images-idx3-ubyte and its labels.
    header : bool
        CSV: start with Kaggle's line, label,pixel0,...
    divide_by : int, optional
        CSV: write pixels divided by this, such as 255.
    compress : bool, optional
        npz is compressed unless this is False; IDX is gzipped if it is True.
    test : Dataset, optional
        npz: add this test split, and use Keras's keys.

    Returns
    -------
    Path
        The main file or folder, which `idxkit.load` takes.

    Examples
    --------
    >>> idxkit.save(idxkit.load("test"), "test.csv", header=True)
    PosixPath('test.csv')
    """
    format = format or format_for(Path(path))
    if isinstance(dataset, np.ndarray | np.generic):
        dataset = as_dataset(np.asarray(dataset), "the array")
    return save_all([(dataset, path)], format, WriteOptions(header, divide_by, compress, test))[0]


def save_all(parts: Sequence[tuple[Dataset, PathLike]], format: str, options: WriteOptions) -> list[Path]:
    """`save` for several datasets, each with its path. All of them land, or none."""
    _check_options(format, options)
    for data, path in parts:
        WRITERS[format].kind.check_name(path)
        with writing(path):
            refuse_device(Path(path))
        if not isinstance(data, Dataset):
            raise UsageError(f"{path}: save takes a Dataset or a NumPy array, not a {type(data).__name__}.")
        _check_holds(format, data, options)
    paths = [followed(path) for _, path in parts]
    if format == "idx":
        idx_names.refuse_shared_stem(paths)
    with changing(paths[0]):
        return [WRITERS[format].write(data, path, options) for (data, _), path in zip(parts, paths, strict=True)]


def stream(data: Dataset, file: IO[bytes], format: str, options: WriteOptions) -> None:
    """Write to an open binary file, in one of `ARRAY_FORMATS`. There is no sidecar."""
    _check_options(format, options)
    _check_holds(format, data, options)
    if data.labels is not None and format in _WITH_LABELS_APART:
        raise UsageError(
            f'{data.name}: has labels, and a stream of {format} holds one array. Pass `label_column="none"` to leave '
            "them out, or write files, or npz."
        )
    import_module(f"idxkit.formats.{WRITERS[format].module}").stream(data, file, options)


def _check_holds(format: str, data: Dataset, options: WriteOptions) -> None:
    """Refuse an array that is no stack where images are needed."""
    for part in (data, options.test):
        if part is None or is_stack(part):
            continue
        start = f"{part.name}: holds {array_text(part)}, not images"
        if format not in ARRAY_FORMATS:
            raise DataError(f"{start}. Write it as IDX, npy, npz or CSV.")
        if options.test is not None:
            raise DataError(f"{start}, so it cannot be one of Keras's splits. Write it on its own.")
        if part.labels is not None:
            raise DataError(f"{start}, so it cannot have labels. Write each as an array of its own.")


def _is_positive_whole(number: object) -> bool:
    return isinstance(number, Real) and float(number).is_integer() and float(number) > 0


def _check_options(format: str, options: WriteOptions) -> None:
    if format not in WRITERS:
        raise UsageError(f"there is no format {format!r}. Choose one of {', '.join(WRITERS)}.")
    if options.divide_by is not None and not _is_positive_whole(options.divide_by):
        raise UsageError(f"`divide_by=` takes a positive whole number, such as 255, not {options.divide_by!r}.")
    if not isinstance(options.test, Dataset | None):
        raise UsageError("`test=` takes a Dataset, such as idxkit.load gives.")
    for name, value in options._asdict().items():
        if value != WriteOptions._field_defaults[name] and name not in WRITERS[format].options:
            raise UsageError(f"`{name}=` does not apply to {WRITERS[format].kind.title}. Leave it out.")
