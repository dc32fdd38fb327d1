"""What a reader may be told when a source does not say it itself."""

from collections.abc import Sequence
from typing import NamedTuple

from idxkit.base.streams import PathLike


class ReadOptions(NamedTuple):
    labels: PathLike | None = None  # a separate labels file: IDX, .npy or .npz
    label_column: str | int | None = None  # first, last, none, one-hot, a name, or a number from 0
    shape: tuple[int, ...] | None = None  # of one image
    scale: int | None = None  # CSV cells are pixels divided by this
    dtype: str | None = None  # of CSV pixels
    key: str | None = None  # npz: a split, an images key, or "IMAGES,LABELS"
    class_names: Sequence[str] | None = None  # numbers for classes that a source gives as text
    grey: bool = False
    size: tuple[int, int] | None = None  # resize pictures to (height, width)
    prepare: bool = False  # pass pictures through prepare_image
