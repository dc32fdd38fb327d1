"""Writing datasets, in any format."""

from collections.abc import Sequence
from numbers import Real
from pathlib import Path

from idxkit.base.staging import changing, followed, refuse_device, writing
from idxkit.base.streams import PathLike
from idxkit.dataset import Dataset
from idxkit.errors import DataError, UsageError
from idxkit.formats import idx_names
from idxkit.formats.options import WriteOptions
from idxkit.formats.registry import FORMATS, format_for


def save(
    dataset: Dataset,
    path: PathLike,
    format: str | None = None,
    *,
    header: bool = False,
    divide_by: int | None = None,
    compress: bool | None = None,
    test: Dataset | None = None,
) -> Path:
    """Write a dataset. An earlier output at `path` is replaced, but only once the new one is whole.

    Parameters
    ----------
    dataset : Dataset
    path : path
        Its suffix names the format: .csv (also .csv.gz, .csv.xz), .npz, .parquet, .idx or a name such as
        NAME-images-idx3-ubyte, or none for a folder of pictures.
    format : "csv", "npz", "idx", "images" or "parquet", optional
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
    return save_all([(dataset, path)], format, WriteOptions(header, divide_by, compress, test))[0]


def save_all(parts: Sequence[tuple[Dataset, PathLike]], format: str, options: WriteOptions) -> list[Path]:
    """`save` for several datasets, each with its path. All of them land, or none."""
    _check_options(format, options)
    for data, path in parts:
        FORMATS[format].kind.check_name(path)
        with writing(path):
            refuse_device(Path(path))
        if not isinstance(data, Dataset):
            raise UsageError(f"{path}: save takes a Dataset. For an array, use idxkit.write or idxkit.Dataset(array).")
        if not data.image_shape:
            raise DataError(f"{data.name}: holds single values, not images. Write them with idxkit.write.")
    paths = [followed(path) for _, path in parts]
    if format == "idx":
        idx_names.refuse_shared_stem(paths)
    with changing(paths[0]):
        return [FORMATS[format].write(data, path, options) for (data, _), path in zip(parts, paths, strict=True)]


def _is_positive_whole(number: object) -> bool:
    return isinstance(number, Real) and float(number).is_integer() and float(number) > 0


def _check_options(format: str, options: WriteOptions) -> None:
    if format not in FORMATS:
        raise UsageError(f"there is no format {format!r}. Choose one of {', '.join(FORMATS)}.")
    if options.divide_by is not None and not _is_positive_whole(options.divide_by):
        raise UsageError(f"`divide_by=` takes a positive whole number, such as 255, not {options.divide_by!r}.")
    if not isinstance(options.test, Dataset | None):
        raise UsageError("`test=` takes a Dataset, such as idxkit.load gives.")
    for name, value in options._asdict().items():
        if value != WriteOptions._field_defaults[name] and name not in FORMATS[format].write_options:
            raise UsageError(f"`{name}=` does not apply to {FORMATS[format].kind.title}. Leave it out.")
