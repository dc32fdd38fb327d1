"""Arrays put aside in a temporary file, for a format whose rows cannot be made until all of it has been read."""

from typing import Any, NamedTuple

import numpy as np

from idxkit.base.arrays import Array, raw_bytes
from idxkit.base.spool import Spool


class Shelved(NamedTuple):
    spool: Spool
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def read(self, start: int = 0, stop: int | None = None) -> Array:
        """Those of its rows."""
        rows = range(self.shape[0])[start:stop]
        array = np.empty((len(rows), *self.shape[1:]), self.dtype)
        self.spool.read_into(raw_bytes(array), self.offset + rows.start * array[:1].nbytes)
        return array


def shelve(spool: Spool, array: Array) -> Shelved:
    return Shelved(spool, spool.append(raw_bytes(array)), array.shape, array.dtype)
