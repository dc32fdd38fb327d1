"""Images with their labels and class names, sliced lazily and iterated in blocks."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from idxkit.base.arrays import Array, is_whole, smallest_integer
from idxkit.base.parallel import spans
from idxkit.dataset.classes import number_classes
from idxkit.dataset.rows import LazyRows, Rows, SelectedRows
from idxkit.dataset.shapes import square_shape
from idxkit.errors import DataError, shape_text

if TYPE_CHECKING:
    import pandas as pd

BLOCK_BYTES = 4 << 20


class Dataset:
    """`images` is N x H x W, or N x H x W x C; `labels` is N integers or None.

    `class_names[label]` names a label; an empty string marks a number that is not used.
    """

    def __init__(
        self,
        images: "ArrayLike | LazyRows",
        labels: ArrayLike | None = None,
        class_names: Sequence[str] | None = None,
        *,
        name: str = "dataset",
        files: Sequence[Path] = (),
        notes: Sequence[str] = (),
    ) -> None:
        self.rows: Rows = images if isinstance(images, LazyRows) else np.asarray(images)
        self.class_names = [str(text) for text in class_names] if class_names is not None else None
        self.name, self.files, self.notes = name, tuple(files), tuple(notes)
        if not self.rows.shape or self.rows.dtype.kind not in "biuf" or 0 in self.rows.shape[1:]:
            raise DataError(
                f"{name}: images must be a stack of numbers, not {shape_text(self.rows.shape)} "
                f"{self.rows.dtype}. Check that this is the right file or array."
            )
        self.labels = None if labels is None else self._checked_labels(np.asarray(labels))

    def _checked_labels(self, labels: Array) -> Array:
        if labels.ndim == 2 and labels.shape[1] == 1:
            labels = labels[:, 0]
        if labels.shape != (len(self),):
            raise DataError(
                f"{self.name}: has {len(self):,} images but {shape_text(labels.shape)} labels. "
                "Check that both come from the same split."
            )
        if labels.dtype.kind in "USO":
            labels, self.class_names = number_classes(labels.astype(str).tolist(), self.class_names)
        if labels.dtype.kind not in "biuf" or not is_whole(labels) or (np.abs(labels) >= 2.0**63).any():
            raise DataError(f"{self.name}: labels must be whole numbers or names. Check the label source.")
        return labels if labels.dtype.kind in "iu" else labels.astype(smallest_integer(labels))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        labelled = "unlabelled" if self.labels is None else f"{len(self.class_counts())} classes"
        return f"<Dataset {self.name}: {shape_text(self.rows.shape)} {self.rows.dtype}, {labelled}>"

    @property
    def image_shape(self) -> tuple[int, ...]:
        return tuple(self.rows.shape[1:])

    @property
    def images(self) -> Array:
        """Every image in memory, read on first use."""
        if isinstance(self.rows, LazyRows):
            self.rows = np.ascontiguousarray(self.rows[slice(0, len(self))])
        return self.rows

    def replace(self, **changes: Any) -> "Dataset":
        same = {"images": self.rows, "labels": self.labels, "class_names": self.class_names}
        return Dataset(**{**same, "name": self.name, "files": self.files, "notes": self.notes, **changes})

    def __getitem__(self, index: slice | ArrayLike) -> "Dataset":
        """The rows of a slice, mask or list of row numbers; no image is read yet."""
        if isinstance(index, slice):
            rows = SelectedRows(self.rows, range(len(self))[index])
        else:
            index = np.atleast_1d(np.arange(len(self))[index])  # type: ignore[index]
            rows = SelectedRows(self.rows, index)
        return self.replace(images=rows, labels=None if self.labels is None else self.labels[index])

    def spans(self, block_bytes: int = BLOCK_BYTES) -> Iterator[slice]:
        return spans(len(self), block_bytes // (math.prod(self.image_shape) * self.rows.dtype.itemsize))

    def blocks(self, block_bytes: int = BLOCK_BYTES) -> Iterator[tuple[Array, Array | None]]:
        """Images and labels, a few megabytes at a time."""
        for span in self.spans(block_bytes):
            yield self.rows[span], None if self.labels is None else self.labels[span]

    def require_labels(self, purpose: str) -> Array:
        if self.labels is None:
            raise DataError(
                f"{self.name}: has no labels, which {purpose} needs. Name them with `labels=` or `label_column=`."
            )
        return self.labels

    def class_counts(self) -> dict[int, int]:
        counts: dict[int, int] = {}
        for span in spans(0 if self.labels is None else len(self), 1 << 20):
            for label, count in zip(*np.unique(self.require_labels("")[span], return_counts=True), strict=True):
                counts[int(label)] = counts.get(int(label), 0) + int(count)
        return dict(sorted(counts.items()))

    def to_pandas(self) -> "pd.DataFrame":
        """Columns `label`, `pixel0`, ...; the image shape and class names travel in `attrs`."""
        import pandas as pd

        width = math.prod(self.image_shape)
        frame = pd.DataFrame(self.images.reshape(-1, width), columns=[f"pixel{i}" for i in range(width)])
        if self.labels is not None:
            frame.insert(0, "label", self.labels)
        frame.attrs = {"image_shape": self.image_shape, "class_names": self.class_names}
        return frame

    @classmethod
    def from_pandas(
        cls, frame: "pd.DataFrame", label: str | None = "label", shape: tuple[int, ...] | None = None
    ) -> "Dataset":
        """The way back from `to_pandas`: every column but `label` is a pixel."""
        labelled = label in frame.columns
        if not labelled and label not in (None, "label"):
            raise DataError(f"DataFrame: has no column {label!r}. Pass the name of the label column.")
        if frame.isna().to_numpy().any():
            raise DataError("DataFrame: has missing values. Drop or fill them first.")
        pixels = (frame.drop(columns=[label]) if labelled else frame).to_numpy(copy=True)
        shape = shape or frame.attrs.get("image_shape") or square_shape(pixels.shape[1])
        if shape is None or math.prod(shape) != pixels.shape[1]:
            raise DataError(f"DataFrame: {pixels.shape[1]} pixel columns fit no known shape. Pass shape=(H, W).")
        labels = frame[label].to_numpy() if labelled else None
        images = np.ascontiguousarray(pixels).reshape(-1, *shape)
        return cls(images, labels, frame.attrs.get("class_names"), name="DataFrame")
