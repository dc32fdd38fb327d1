"""Arrays that are stored with their axes in reverse order, as MATLAB and Fortran store them."""

from functools import cached_property

from idxkit.base.arrays import Array
from idxkit.dataset.rows import Index, LazyRows, MappedRows, Rows


def _each_transposed(block: Array) -> Array:
    return block.transpose(0, *range(block.ndim - 1, 0, -1))


class TransposedRows(LazyRows):
    """`rows.T`. Each of its rows is spread over all that is stored, so the first look reads it into memory."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.shape, self.dtype = rows, tuple(rows.shape[::-1]), rows.dtype

    @cached_property
    def _whole(self) -> Array:
        return self.rows[slice(0, len(self.rows))].T

    def __getitem__(self, index: Index) -> Array:
        return self._whole[index]

    def last_axis_first(self) -> Rows:
        """`np.moveaxis(self, -1, 0)`, which stays on disk."""
        return MappedRows(self.rows, _each_transposed)
