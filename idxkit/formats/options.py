"""What a reader or a writer may be told."""

from collections.abc import Sequence
from typing import NamedTuple

from idxkit.base.streams import PathLike
from idxkit.dataset import Dataset


class ReadOptions(NamedTuple):
    """What a source does not say itself. `idxkit.load` describes each field."""

    labels: PathLike | None = None
    label_column: str | int | None = None
    shape: tuple[int, ...] | None = None
    scale: int | None = None
    dtype: str | None = None
    key: str | None = None
    class_names: Sequence[str] | None = None
    grey: bool = False
    size: tuple[int, int] | None = None
    prepare: bool = False


class WriteOptions(NamedTuple):
    """`idxkit.save` describes each field."""

    header: bool = False
    divide_by: int | None = None
    compress: bool | None = None
    test: Dataset | None = None
