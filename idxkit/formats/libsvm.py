"""libsvm's sparse text, also called SVMlight's: a line for each row, "LABEL INDEX:VALUE INDEX:VALUE ... # comment".

Zeros are left out. The file says neither how long a row is nor whether indices start at 0 or 1.
"""

import codecs
import math
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from idxkit.base.arrays import Array, is_whole
from idxkit.base.limits import MAX_LINE_BYTES, MAX_UNPACKED
from idxkit.base.lookalikes import LIBSVM
from idxkit.base.nodes import Node
from idxkit.base.parallel import spans
from idxkit.base.spool import Spool
from idxkit.base.streams import CHUNK, Stream, reading
from idxkit.dataset.rows import Rows, collect
from idxkit.errors import DataError
from idxkit.formats.compact import narrowest
from idxkit.formats.contents import Contents, Stored
from idxkit.formats.shelf import Shelved, shelve

TEXT_BLOCK_BYTES = 1 << 18
MAX_INDEX = 4096 * 4096  # the pixels of the largest `size=`
MAX_SHOWN = 40  # characters of a word, in a message

_COMMENT = re.compile(rb"#[^\n]*")
_QUERY = re.compile(rb"qid:-?\d+(?=\s)")
_INTEGER_TEXT, _REST_OF_DECIMALS = b"0123456789: \t\n", b"+-.eE"
_TO_SPACES = bytes.maketrans(b":\t\n", b"   ")
_COLON, _NEWLINE, _SPACE = b":\n "


def recognises(head: bytes) -> bool:
    """Whether a file that starts with these bytes is libsvm text."""
    return re.match(LIBSVM, head) is not None


class _Block(NamedTuple):
    """Some rows. `lengths` says how many of the indices and values belong to each."""

    labels: Array
    lengths: Array
    indices: Array
    values: Array


def _texts(stream: Stream) -> Iterator[tuple[int, bytes]]:
    """Whole lines that end in "\\n" and have no comments, with the number of the first."""
    line, rest = 1, stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    while (more := stream.read(TEXT_BLOCK_BYTES)) or rest:
        text = rest + (more or b"\n")
        end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1  # a last "\r" may be half of "\r\n"
        text, rest = text[:end], text[end:]
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if b"#" in text:
            text = _COMMENT.sub(b"", text)
        if b"q" in text:
            text = _QUERY.sub(b"", text)
        if text.strip(b" \t\n"):
            yield line, text
        line += text.count(b"\n")
        if len(rest) > MAX_LINE_BYTES:
            raise DataError(
                f"{stream.name}, line {line:,}: is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                "Check that this is the right file."
            )


def _numbers(text: bytes) -> Array:
    others = text.translate(None, _INTEGER_TEXT)
    if others.translate(None, _REST_OF_DECIMALS):
        raise ValueError("it has words")
    numbers = np.loadtxt([text.translate(_TO_SPACES).decode()], np.float64 if others else np.int64, ndmin=1)
    # Some versions of numpy give an end of the range for an integer that is past it.
    are_in_range = np.isfinite(numbers) if others else (numbers > -(2**63)) & (numbers < 2**63 - 1)
    if not are_in_range.all():
        raise ValueError("a number is too large")
    return numbers


def _has_repeats(lengths: Array, indices: Array) -> bool:
    places = np.repeat(np.arange(len(lengths)) * (MAX_INDEX + 1), lengths) + indices
    is_sorted = (places[1:] > places[:-1]).all()
    return not is_sorted and len(np.unique(places)) < len(places)


def _parse(text: bytes) -> _Block:
    """Raises ValueError at any fault; `_fault` then finds it."""
    numbers = _numbers(text)
    characters = np.frombuffer(text, np.uint8)
    is_colon = characters == _COLON
    is_gap = is_colon | (characters <= _SPACE)
    ends = np.flatnonzero(is_gap[1:] > is_gap[:-1]) + 1  # just after each number
    index_places = np.flatnonzero(is_colon[ends])
    if len(index_places) != np.count_nonzero(is_colon) or (is_colon[:-1] & is_gap[1:]).any():
        raise ValueError("a colon lacks a number")

    line_starts = np.searchsorted(ends, np.flatnonzero(characters == _NEWLINE), side="right")
    bounds = np.unique(np.append(0, line_starts))  # in `numbers`; blank lines fall away
    label_places = bounds[:-1]
    uses = np.zeros(len(numbers), np.uint8)
    for places in (label_places, index_places, index_places + 1):
        uses[places] += 1
    if (uses != 1).any():
        raise ValueError("a number is not just one of label, index and value")

    lengths, indices = np.diff(bounds) // 2, numbers[index_places]
    if not is_whole(indices) or indices.min(initial=0) < 0 or indices.max(initial=0) > MAX_INDEX:
        raise ValueError("an index is out of range")
    if _has_repeats(lengths, indices):
        raise ValueError("an index comes twice")
    return _Block(*map(narrowest, (numbers[label_places], lengths, indices, numbers[index_places + 1])))


def _is_number(word: bytes) -> bool:
    try:
        return not word.translate(None, _INTEGER_TEXT + _REST_OF_DECIMALS) and math.isfinite(float(word))
    except ValueError:
        return False


def _shown(word: bytes) -> str:
    return repr(word[:MAX_SHOWN].decode(errors="replace"))


def _fault(line: bytes) -> str:
    label, *pairs = re.split(rb"[ \t]+", line.strip(b" \t"))
    if all(map(_is_number, label.split(b","))) and b"," in label:
        return f"{_shown(label)} gives the row several labels. Keep one for each row."
    if not _is_number(label):
        return f"starts with {_shown(label)}, where a label should be. Start each line with a number."
    seen = set()
    for pair in pairs:
        index, _, value = pair.partition(b":")
        if not index.isdigit() or not _is_number(value):
            return f"{_shown(pair)} is not INDEX:VALUE, as in 153:255. Correct it, or copy the file again if it is cut."
        if float(index) > MAX_INDEX:
            return f"the index in {_shown(pair)} is past the limit of {MAX_INDEX:,}. Check that the rows are images."
        if float(index) in seen:
            return f"the index in {_shown(pair)} comes twice. Keep one value for it."
        seen.add(float(index))
    return "has a number that is too large. Correct it."


def _blocks(stream: Stream) -> Iterator[_Block]:
    for first_line, text in _texts(stream):
        try:
            yield _parse(text)
        except ValueError:
            for number, line in enumerate(text.split(b"\n"), first_line):
                try:
                    if line.strip(b" \t"):
                        _parse(line + b"\n")
                except ValueError:
                    raise DataError(f"{stream.name}, line {number:,}: {_fault(line)}") from None
            raise


class _Sparse:
    """The rows, kept in a temporary file until the last of them has shown how wide they are."""

    def __init__(self, blocks: Iterator[_Block]) -> None:
        self.count, self.lowest, self.highest, self.dtype = 0, 1, -1, np.dtype(np.uint8)
        self._kept: list[list[Shelved]] = []
        spool = Spool()
        for block in blocks:
            self._kept.append([shelve(spool, part) for part in block])
            self.count += len(block.labels)
            self.dtype = np.promote_types(self.dtype, block.values.dtype)
            if len(block.indices):
                self.lowest = min(self.lowest, int(block.indices.min()))
                self.highest = max(self.highest, int(block.indices.max()))
        self.width = self.highest - self.lowest + 1

    def labels(self) -> Array:
        return np.concatenate([labels.read() for labels, *_ in self._kept])

    def dense_blocks(self) -> Iterator[Array]:
        for parts in self._kept:
            _, lengths, indices, values = (part.read() for part in parts)
            bounds = np.append(0, np.cumsum(lengths, dtype=np.int64))
            for rows in spans(len(lengths), CHUNK // self.width):
                pairs = slice(bounds[rows.start], bounds[rows.stop])
                dense = np.zeros((rows.stop - rows.start, self.width), self.dtype)
                row_starts = np.arange(len(dense)) * self.width - self.lowest
                dense.ravel()[np.repeat(row_starts, lengths[rows]) + indices[pairs]] = values[pairs]
                yield dense


def _dense(name: str, rows: _Sparse) -> Rows:
    with reading(name, "libsvm file"):
        return collect(rows.dense_blocks())


def open_contents(node: Node) -> Contents:
    """Its "labels", and its "features" up to the highest index that occurs."""
    with node.stream() as stream, reading(node, "libsvm file"):
        rows = _Sparse(_blocks(stream))
        if rows.width < 1:
            raise DataError(
                f"{node}: has no INDEX:VALUE pairs, so it holds no pixels. Check that it is the right file."
            )
        labels = rows.labels()
    if rows.count * rows.width * rows.dtype.itemsize > MAX_UNPACKED:
        raise DataError(
            f"{node}: its {rows.count:,} rows with indices up to {rows.highest:,} would fill more than the limit of "
            f"{MAX_UNPACKED:,} bytes. Check that the rows are images."
        )
    features = Stored(
        (rows.count, rows.width),
        rows.dtype,
        partial(_dense, str(node), rows),
        open_ended=True,
        may_lack_first_column=rows.lowest > 0,
    )
    return Contents({"labels": Stored.of(labels), "features": features})
