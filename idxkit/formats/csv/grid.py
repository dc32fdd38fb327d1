"""Where the cells of some lines lie, and which of them have the same text, with no Python work for each cell."""

from collections import Counter
from typing import NamedTuple, Self

import numpy as np

from idxkit.base.arrays import Array
from idxkit.formats.csv.lines import NEWLINE

WORD_BYTES = 8
KEY_BYTES = 32  # holds any float64, as Python or numpy.savetxt writes it
SLOT_BITS = 18
SAMPLED_CELLS = 64
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, as in Fibonacci hashing
_KEPT_BYTES = np.tri(KEY_BYTES + 1, KEY_BYTES, -1, np.uint8) * np.uint8(255)  # row n masks all but n bytes


class Distinct(NamedTuple):
    """A cell for each text, and for every cell the place of its text among those. A text may be listed twice."""

    cells: Array
    codes: Array


def _twins(keys: Array) -> Array:
    """For each row of `keys`, one row that equals it: the same for all equal rows, unless another took their slot."""
    own = np.arange(len(keys), dtype=np.int32)
    hashes = keys[:, 0] * _MIXER
    for word in keys.T[1:]:
        hashes ^= word
        hashes *= _MIXER
    hashes >>= np.uint64(64 - SLOT_BITS)
    slots = hashes.view(np.int64)
    holders = np.empty(1 << SLOT_BITS, np.int32)
    holders[slots] = own
    twins = holders.take(slots)
    displaced = np.flatnonzero(keys.take(twins, axis=0) != keys) // keys.shape[1]
    twins[displaced] = displaced
    return twins


class Grid:
    """Cells are numbered row by row. The text must hold no zero byte, which keys are padded with."""

    def __init__(self, data: bytes, ends: Array, width: int) -> None:
        self.data, self.ends, self.width = data, ends, width
        self.starts = np.empty_like(ends)
        self.starts[0] = 0
        np.add(ends[:-1], 1, out=self.starts[1:])
        self._padded = np.concatenate([np.frombuffer(data, np.uint8), np.zeros(KEY_BYTES, np.uint8)])

    @classmethod
    def of(cls, data: bytes, separator: int, width: int) -> Self | None:
        """None unless every line has `width` cells."""
        text = np.frombuffer(data, np.uint8)
        is_end = text == NEWLINE
        rows = np.count_nonzero(is_end)
        is_end |= text == separator
        ends = np.flatnonzero(is_end)
        if not rows or len(ends) != rows * width or not (text[ends[width - 1 :: width]] == NEWLINE).all():
            return None
        return cls(data, ends, width)

    def __len__(self) -> int:
        return len(self.ends)

    def column(self, column: int) -> slice:
        return slice(column, None, self.width)

    def texts(self, cells: Array | slice) -> list[bytes]:
        data = self.data
        return [data[start:end] for start, end in zip(self.starts[cells].tolist(), self.ends[cells].tolist())]  # noqa: B905

    def first_bytes(self) -> bytes:
        """The first of every row."""
        return self._padded[self.starts[:: self.width]].tobytes()

    def commonest(self) -> bytes | None:
        """The commonest text in a sample; None if no text comes twice in it."""
        sample = self.texts(slice(None, None, len(self) // SAMPLED_CELLS | 1))
        text, count = Counter(sample).most_common(1)[0]
        return text if count > 1 else None

    def _words_at(self, starts: Array, size: int) -> Array:
        """At least `size` bytes from each of the `starts`, as rows of 64-bit words."""
        words = max(-(-size // WORD_BYTES), 1)
        windows: Array = np.ndarray(len(self.data), f"V{words * WORD_BYTES}", self._padded.data, strides=(1,))
        return windows[starts].view(np.uint64).reshape(-1, words)

    def _differ_from(self, prefix: bytes) -> Array:
        """Which cells do not start with these bytes."""
        if len(prefix) <= WORD_BYTES:  # a few passes over the text cost less than fetching every cell
            differs = self._padded[: len(self.data)] != prefix[0]
            for at in range(1, len(prefix)):
                differs |= self._padded[at : at + len(self.data)] != prefix[at]
            return np.asarray(differs.take(self.starts, mode="clip"))
        words = self._words_at(self.starts, len(prefix))
        wanted = np.frombuffer(prefix.ljust(KEY_BYTES, b"\0"), np.uint64)
        words[:, -1] &= _KEPT_BYTES[len(prefix)].view(np.uint64)[words.shape[1] - 1]
        differs = words[:, 0] != wanted[0]
        for at in range(1, words.shape[1]):
            differs |= words[:, at] != wanted[at]
        return np.asarray(differs)

    def _twins_among(self, cells: Array) -> Array:
        starts = self.starts.take(cells)
        lengths = np.minimum(self.ends.take(cells) - starts, KEY_BYTES)
        longest = int(lengths.max())
        keys = self._words_at(starts, longest)
        masks = np.ascontiguousarray(_KEPT_BYTES.view(np.uint64)[:, : keys.shape[1]])
        keys &= masks.take(lengths, axis=0)
        twins = _twins(keys)
        if longest == KEY_BYTES:  # such a key may be only the start of its cell
            too_long = np.flatnonzero(lengths == KEY_BYTES)
            twins[too_long] = too_long
        return twins

    def distinct(self, common: bytes, most: int) -> Distinct | None:
        """None if there are more than `most` texts. `common` is a text that many cells have, with its separator."""
        if 0 < len(common) <= KEY_BYTES:
            is_rare = self._differ_from(common)
            a_common_cell = int(is_rare.argmin())
        else:
            is_rare, a_common_cell = np.ones(len(self), bool), 0
        rare = np.flatnonzero(is_rare)  # never empty, as the last cell of a row has no separator
        twins = self._twins_among(rare)
        leaders = np.flatnonzero(twins == np.arange(len(rare), dtype=np.int32))
        if len(leaders) >= most:
            return None
        dtype = np.min_scalar_type(len(leaders))
        code_of_leader = np.empty(len(rare), dtype)
        code_of_leader[leaders] = np.arange(1, len(leaders) + 1)
        codes = np.zeros(len(self), dtype)
        codes[rare] = code_of_leader.take(twins)
        return Distinct(np.concatenate([[a_common_cell], rare[leaders]]), codes.reshape(-1, self.width))
