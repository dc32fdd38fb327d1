"""A CSV file as a dataset."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from idxkit.base.arrays import Array, changed_by, smallest_integer
from idxkit.base.parallel import ordered_map
from idxkit.base.streams import reading
from idxkit.dataset import Dataset
from idxkit.dataset.rows import collect
from idxkit.errors import DataError
from idxkit.formats import sidecar
from idxkit.formats.assembly import assemble, is_one_hot
from idxkit.formats.csv.decode import Decoder
from idxkit.formats.csv.layout import Layout, find_layout, find_scale, rounding_slack
from idxkit.formats.csv.lines import NUMBER, Block, data_blocks, sniff
from idxkit.formats.options import ReadOptions


class _Converter:
    """A block of lines to images of one dtype, and their labels."""

    def __init__(self, decoder: Decoder, layout: Layout, dtype: np.dtype[Any], scale: int, guessed: bool) -> None:
        self.decoder, self.layout, self.dtype, self.scale, self.guessed = (decoder, layout, dtype, scale, guessed)
        self.words: list[tuple[int, int, int, str]] = []  # for each block with text labels: where, how many, the first
        first, last = layout.pixels[0], layout.pixels[-1]
        self.columns = slice(first, last + 1) if layout.pixels == list(range(first, last + 1)) else layout.pixels

    def __call__(self, block: Block) -> tuple[Array, Array | None]:
        table, texts = self.decoder(block)
        images = self._pixels(block, table[:, self.columns]).reshape(len(table), *self.layout.shape)
        return images, self._labels(block, table, texts) if self.layout.labels else None

    def _pixels(self, block: Block, cells: Array) -> Array:
        if self.scale == 1 and cells.dtype == self.dtype:
            return cells
        values = cells * float(self.scale)
        if self.dtype.kind == "f":
            return values.astype(self.dtype)
        whole = values if self.scale == 1 else values.round()
        with np.errstate(invalid="ignore"):
            pixels = whole.astype(self.dtype)
        wrong = changed_by(whole, pixels) | (np.abs(whole) > 2**53)
        if self.guessed and self.scale != 1:
            wrong |= np.abs(values - whole) > rounding_slack(cells[:8])
        if wrong.any():
            row, column = map(int, np.argwhere(wrong)[0])
            value, limits = float(cells[row, column]), np.iinfo(self.dtype)
            wider = smallest_integer(np.array([value, 256])) if value.is_integer() else "float32"
            times = f" times {self.scale}" * (self.scale != 1)
            problem = f"{value:.10g}{times} does not fit {self.dtype} ({limits.min} to {limits.max})"
            advice = f'Correct the value, or pass `dtype="{wider}"` to keep it.'
            self.decoder.refuse(block, row, self.layout.pixels[column], problem, advice)
        return pixels

    def _labels(self, block: Block, table: Array, texts: dict[int, Array]) -> Array:
        column, *others = self.layout.labels
        if others:
            flags = table[:, self.layout.labels]
            if not is_one_hot(flags):
                row = next(at for at in range(len(flags)) if not is_one_hot(flags[at : at + 1]))
                self.decoder.refuse(block, row, column, "the one-hot flags are not a single 1", "Correct them.")
            return np.asarray(flags.argmax(axis=1), np.uint8)
        labels = texts[column]
        if labels.dtype.kind != "U":
            return labels
        cells = labels.tolist()
        if "" in cells:
            self.decoder.refuse(block, cells.index(""), column, "the label is empty", "Fill it in.")
        if words := [row for row, cell in enumerate(cells) if not NUMBER.fullmatch(cell)]:
            self.words.append((block.number, words[0], len(words), cells[words[0]]))
            return labels
        numbers = [float(cell.replace(",", ".")) for cell in cells]
        for row, number in enumerate(numbers):
            if not number.is_integer() or abs(number) > 2**53:
                problem = f"the label {cells[row][:40]} is not a whole number"
                self.decoder.refuse(block, row, column, problem, "Correct it, or set `label_column=`.")
        return np.array(numbers).astype(smallest_integer(np.array(numbers)))

    def refuse_stray_words(self, rows: int) -> None:
        """A few words among numbers are mistakes; taken as class names, they would renumber every class."""
        if self.words and sum(count for _, _, count, _ in self.words) <= rows / 3:
            number, row, _, word = min(self.words)
            block = next(b for b in data_blocks(self.decoder.path, self.decoder.dialect) if b.number == number)
            advice = "Correct it, or if it is a class name, confirm the column with `label_column=`."
            self.decoder.refuse(block, row, self.layout.labels[0], f"the label {word[:40]!r} is not a number", advice)


def read(path: Path, options: ReadOptions) -> Dataset:
    facts = sidecar.read_beside(path)
    dialect = sniff(path, headerless=facts.get("header") is False)
    if dialect.sample and (dialect.width != facts.get("columns") or (dialect.header and not facts.get("header"))):
        # The layout is that of an earlier file; if only a header was added, the class names still hold.
        same_width = dialect.width == facts.get("columns")
        facts = {key: facts[key] for key in ("class_names", "shape") if same_width and key in facts}
    with reading(path, "file's dtype"):
        dtype = np.dtype(options.dtype or facts.get("dtype", "uint8")).newbyteorder("=")
    if not dialect.sample or dtype.kind not in "iuf":
        if "shape" in facts and path.stat().st_size == facts.get("empty_size"):
            labels = np.empty(0, "u1") if facts.get("label_column") == "first" else None
            return assemble(path, np.empty((0, *facts["shape"]), dtype), options, facts, labels)
        raise DataError(f"{path}: holds no rows of numbers. A CSV dataset has one image on each line.")

    def tables(text_columns: list[int]) -> Iterator[Array]:
        decoder = Decoder(path, dialect, text_columns, finite=dtype.kind != "f")
        return (decoder(block)[0] for block in data_blocks(path, dialect))

    stated = facts.get("label_column") if options.label_column is None else str(options.label_column)
    shape = options.shape or (tuple(facts["shape"]) if "shape" in facts else None)
    layout = find_layout(path, dialect, stated, shape, lambda: tables([]))
    flags = layout.labels if len(layout.labels) > 1 else []
    text_columns = sorted(set(range(dialect.width)).difference(layout.pixels, flags))
    scale = options.scale or (1 if options.dtype else facts.get("scale"))
    decoder = Decoder(path, dialect, text_columns, finite=dtype.kind != "f")
    found = scale or find_scale(path, (table[:, layout.pixels] for table in tables(text_columns)))
    convert = _Converter(decoder, layout, dtype, found, guessed=not scale)
    label_blocks = []

    def images() -> Iterator[Array]:
        for block, block_labels in ordered_map(convert, data_blocks(path, dialect)):
            if len(block):
                label_blocks.append(block_labels)
                yield block

    rows = collect(images())
    if options.label_column is None:
        convert.refuse_stray_words(len(rows))
    labels = np.concatenate(label_blocks) if layout.labels else None  # type: ignore[arg-type]
    notes = [] if layout.labels or facts or options.labels else ["found no label column"]
    if not scale and found != 1:
        notes.append(f"multiplied its fractions by {found} to restore the pixels")
    return assemble(path, rows, options._replace(shape=None), facts, labels, notes=notes)
