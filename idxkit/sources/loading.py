"""A source, which is a split of a known dataset or a path in any format, as a Dataset."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from idxkit import idx
from idxkit.base.limits import DiskRoom
from idxkit.base.staging import writing
from idxkit.base.streams import CHUNK, PathLike, open_stream, reading
from idxkit.dataset import Dataset
from idxkit.dataset.rows import Rows, collect
from idxkit.errors import DataError, UsageError
from idxkit.formats import FORMATS, ReadOptions, detect
from idxkit.formats.idx_names import labels_beside
from idxkit.selection import concatenate
from idxkit.sources import catalog
from idxkit.sources.finding import find_file, find_path, split_name
from idxkit.sources.splits import load_split


def _read(path: Path, options: ReadOptions) -> Dataset:
    return FORMATS[detect(path)].read(path, options)


def _read_pipe(source: PathLike, options: ReadOptions) -> Dataset:
    """Readers go over their input more than once, so a pipe is kept in a temporary file."""
    import tempfile

    with writing("a temporary file (its folder is set by TMPDIR)"), tempfile.TemporaryDirectory() as folder:
        copy, room = Path(folder, "stdin"), DiskRoom(tempfile.gettempdir())
        with open_stream(sys.stdin.buffer if source == "-" else source) as stream, open(copy, "wb") as file:
            while block := stream.read(CHUNK):
                room.check(stream.position)
                file.write(block)
        try:
            data = _read(copy, options)
        except DataError as error:
            raise DataError(str(error).replace(str(copy), "standard input")) from error
        rows = collect(images for images, _ in data.blocks()) if len(data) else data.images
        return data.replace(images=rows, name="standard input", files=data.files[1:])


def is_pipe(source: PathLike) -> bool:
    with reading(source):
        return source == "-" or Path(source).is_fifo()


class Loader(NamedTuple):
    """How sources are found and read: whose splits `train` and `test` are, where those lie, and the options."""

    dataset: str = "mnist"
    data_dir: PathLike | None = None
    options: ReadOptions = ReadOptions()

    @property
    def entry(self) -> catalog.Entry:
        return catalog.entry(self.dataset)

    @property
    def folder(self) -> Path:
        return self.entry.folder(self.data_dir)

    def split_name(self, source: PathLike) -> str | None:
        return split_name(source, self.entry)

    def load(self, source: PathLike) -> Dataset:
        if split := self.split_name(source):
            return load_split(self.entry, split, self.data_dir, self.options)
        if is_pipe(source):
            return _read_pipe(source, self.options)
        return _read(find_path(source, self.entry), self.options)

    def load_any(self, source: PathLike) -> Dataset | Rows:
        """As `load`, but an array that no Dataset can hold, such as a file of labels, is given as it is."""
        is_file = not self.split_name(source) and Path(source).is_file()
        if is_file and detect(Path(source)) == "idx":
            shape = idx.read_header(source).shape
            if len(shape) < 2 or 0 in shape[1:]:
                return idx.read(source)
        return self.load(source)

    def load_joined(self, sources: Sequence[PathLike]) -> Dataset:
        if self.options.labels and len(sources) > 1:
            raise UsageError("`labels=` goes with one source.")
        return concatenate([self.load(source) for source in sources])

    def for_test(self, train: Dataset) -> "Loader":
        """For rows to score on: they have their own labels, and number their classes as `train` does."""
        return self._replace(options=self.options._replace(labels=None, class_names=train.class_names))

    def files(self, source: PathLike) -> list[Path]:
        """What loading a source would read, found without reading it."""
        if split := self.split_name(source):
            names = self.entry.splits[split].images, self.entry.splits[split].labels
            found = [find_file(self.folder, name) for name in names]
        else:
            path = Path(source)
            found = [path, labels_beside(path) if path.is_file() else None]
        return [file for file in found if file]


def load(
    source: PathLike = "train",
    dataset: str = "mnist",
    data_dir: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    label_column: str | int | None = None,
    shape: tuple[int, ...] | None = None,
    scale: int | None = None,
    dtype: str | None = None,
    key: str | None = None,
    class_names: Sequence[str] | None = None,
    grey: bool = False,
    size: tuple[int, int] | None = None,
    prepare: bool = False,
) -> Dataset:
    """Open images with their labels, in any format. Large ones stay on disk until they are used.

    The options after `data_dir` are needed only where a source does not say enough about itself,
    and then the error names the one that settles it.

    Parameters
    ----------
    source : str or path
        A split of `dataset` ("train", "test"), a path, or "-" for standard input.
        "./train" or a Path is your own file or folder of that name.
    dataset : str
        A known dataset, such as "mnist" or "fashion-mnist".
    data_dir : path, optional
        Holds a folder for each dataset. The default is $IDXKIT_DATA, else ./data.
    labels : path, optional
        The labels of an IDX or NumPy images file, if they cannot be found by name.
    label_column : str or int, optional
        "first", "last", "none", "one-hot", a column's name, or its number from 0.
    shape : tuple of int, optional
        Of one image: (H, W), or (H, W, C) for colour.
    scale : int, optional
        CSV cells are pixels divided by this.
    dtype : str, optional
        Keep CSV cells as "int16", "float32" and so on.
    key : str, optional
        In an npz file: a split, "IMAGES" or "IMAGES,LABELS".
    class_names : list of str, optional
        Number text labels as another dataset does.
    grey : bool
        Make pictures grey.
    size : (int, int), optional
        Resize pictures to this height and width.
    prepare : bool
        Make pictures of handwriting look like MNIST.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> idxkit.load("test").images.shape
    (10000, 28, 28)
    >>> kaggle = idxkit.load("train.csv", label_column="first")
    """
    options = ReadOptions(labels, label_column, shape, scale, dtype, key, class_names, grey, size, prepare)
    return Loader(dataset, data_dir, options).load(source)
