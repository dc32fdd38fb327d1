"""A torch Dataset over any source, for training loops of your own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset as BaseDataset
from torch.utils.data._utils.collate import default_collate_fn_map

from idxkit.base.streams import PathLike
from idxkit.dataset import Dataset
from idxkit.dataset.rows import IN_MEMORY
from idxkit.nn.network import channels_first
from idxkit.sources.loading import load


class _Sample(tuple[Tensor, Tensor]):
    """One image and its label. Its type tells torch's collate that the batch may already be stacked."""


class _Batch(Sequence[_Sample]):
    """A stacked batch, which a custom `collate_fn` still sees as a list of samples."""

    def __init__(self, images: Tensor, labels: Tensor) -> None:
        self.images, self.labels = images, labels

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        return _Sample((self.images[index], self.labels[index]))


def _collate(batch: Sequence[_Sample], **_: Any) -> list[Tensor]:
    if isinstance(batch, _Batch):
        return [batch.images, batch.labels]
    return [torch.stack(parts) for parts in zip(*batch, strict=True)]


default_collate_fn_map[_Sample] = _collate  # the extension point that default_collate documents


class TorchDataset(BaseDataset[tuple[Tensor, Tensor]]):
    """Float images C x H x W (integers divided by 255) with int64 labels, -1 where there are none.

    A DataLoader fetches each batch in one step. `transform` gets whole batches, N x C x H x W.
    """

    def __init__(
        self,
        source: PathLike | Dataset = "train",
        dataset: str = "mnist",
        data_dir: PathLike | None = None,
        transform: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self.data = source if isinstance(source, Dataset) else load(source, dataset, data_dir)
        self.transform = transform
        self._resident: Dataset | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_resident": None}  # a worker opens the file again

    def __len__(self) -> int:
        return len(self.data)

    def __getitems__(self, indices: Sequence[int]) -> _Batch:
        if self._resident is None:
            small = np.prod(self.data.rows.shape) * self.data.rows.dtype.itemsize <= 4 * IN_MEMORY
            self._resident = self.data.replace(images=self.data[:].images) if small else self.data
        rows = np.asarray(indices, np.intp)
        pixels = self._resident.rows[np.where(rows < 0, rows + len(self), rows)]
        floats = np.divide(pixels, 1 if pixels.dtype.kind == "f" else 255, dtype=np.float32)
        images = channels_first(torch.from_numpy(floats)).contiguous()
        labels = np.full(len(rows), -1) if self.data.labels is None else self.data.labels[rows]
        return _Batch(self.transform(images) if self.transform else images, torch.from_numpy(labels.astype(np.int64)))

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        sample: _Sample = self.__getitems__([index])[0]
        return sample
