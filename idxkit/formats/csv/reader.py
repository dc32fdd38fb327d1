"""A CSV file as a dataset."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from idxkit.base.arrays import Array, changed_by, smallest_integer
from idxkit.base.parallel import ordered_map
from idxkit.base.streams import reading
from idxkit.dataset import Dataset
from idxkit.dataset.rows import Rows, collect
from idxkit.errors import DataError
from idxkit.formats import sidecar
from idxkit.formats.assembly import assemble, is_one_hot
from idxkit.formats.csv.decode import QUOTED_CHARACTERS, Decoder
from idxkit.formats.csv.layout import Layout, find_layout, find_scale, rounding_slack
from idxkit.formats.csv.lines import MAX_EXACT_INTEGER, NUMBER, Block, Dialect, data_blocks, sniff
from idxkit.formats.options import ReadOptions

ROUNDING_SAMPLE_ROWS = 8  # of a block, to see how many decimals its fractions have


class _Plan(NamedTuple):
    """All that is decided about a file before its rows are read."""

    decoder: Decoder
    layout: Layout
    dtype: np.dtype[Any]
    scale: int
    scale_is_guessed: bool


class _Words(NamedTuple):
    """The labels of one block that are not numbers."""

    block_number: int
    first_row: int
    first_word: str
    total: int


def _as_slice(columns: list[int]) -> slice | list[int]:
    """Neighbouring columns as a slice, which takes them without a copy."""
    first, last = columns[0], columns[-1]
    return slice(first, last + 1) if columns == list(range(first, last + 1)) else columns


class _Converter:
    """A block of lines to images of one dtype, and their labels."""

    def __init__(self, plan: _Plan) -> None:
        self.plan = plan
        self.pixel_columns = _as_slice(plan.layout.pixels)
        self.words: list[_Words] = []

    def __call__(self, block: Block) -> tuple[Array, Array | None]:
        layout = self.plan.layout
        table, texts = self.plan.decoder(block)
        images = self._pixels(block, table[:, self.pixel_columns]).reshape(len(table), *layout.shape)
        if not layout.labels:
            return images, None
        if layout.is_one_hot:
            return images, self._one_hot_labels(block, table[:, layout.labels])
        return images, self._labels(block, texts[layout.labels[0]])

    def _pixels(self, block: Block, cells: Array) -> Array:
        dtype, scale = self.plan.dtype, self.plan.scale
        if scale == 1 and cells.dtype == dtype:
            return cells
        values = cells * float(scale)
        if dtype.kind == "f":
            return values.astype(dtype)
        whole = values if scale == 1 else values.round()
        with np.errstate(invalid="ignore"):
            pixels = whole.astype(dtype)
        wrong = changed_by(whole, pixels) | (np.abs(whole) > MAX_EXACT_INTEGER)
        if self.plan.scale_is_guessed and scale != 1:
            wrong |= np.abs(values - whole) > rounding_slack(cells[:ROUNDING_SAMPLE_ROWS])
        if wrong.any():
            row, column = map(int, np.argwhere(wrong)[0])
            self._refuse_pixel(block, row, self.plan.layout.pixels[column], float(cells[row, column]))
        return pixels

    def _refuse_pixel(self, block: Block, row: int, column: int, value: float) -> NoReturn:
        dtype, scale = self.plan.dtype, self.plan.scale
        shown = f"{value:.10g}"
        if scale != 1:
            shown += f" times {scale}"
        limits = np.iinfo(dtype)
        problem = f"{shown} does not fit {dtype} ({limits.min} to {limits.max})"
        # With 256 beside the value, the type that is advised holds ordinary pixels too.
        wider = smallest_integer(np.array([value, 256])) if value.is_integer() else "float32"
        advice = f'Correct the value, or pass `dtype="{wider}"` to keep it.'
        self.plan.decoder.refuse(block, row, column, problem, advice)

    def _refuse_label(self, block: Block, row: int, problem: str, advice: str) -> NoReturn:
        self.plan.decoder.refuse(block, row, self.plan.layout.labels[0], problem, advice)

    def _one_hot_labels(self, block: Block, flags: Array) -> Array:
        if not is_one_hot(flags):
            row = next(at for at in range(len(flags)) if not is_one_hot(flags[at : at + 1]))
            self._refuse_label(block, row, "the one-hot flags are not a single 1", "Correct them.")
        return np.asarray(flags.argmax(axis=1), np.uint8)

    def _labels(self, block: Block, labels: Array) -> Array:
        """Integers if every label of the block is a number, else text."""
        if labels.dtype.kind != "U":
            return labels
        cells = labels.tolist()
        if "" in cells:
            self._refuse_label(block, cells.index(""), "the label is empty", "Fill it in.")
        if rows := [row for row, cell in enumerate(cells) if not NUMBER.fullmatch(cell)]:
            self.words.append(_Words(block.number, rows[0], cells[rows[0]], len(rows)))
            return labels
        numbers = [float(cell.replace(",", ".")) for cell in cells]
        for row, number in enumerate(numbers):
            if not number.is_integer() or abs(number) > MAX_EXACT_INTEGER:
                problem = f"the label {cells[row][:QUOTED_CHARACTERS]} is not a whole number"
                self._refuse_label(block, row, problem, "Correct it, or set `label_column=`.")
        values = np.array(numbers)
        return values.astype(smallest_integer(values))

    def refuse_stray_words(self, rows: int) -> None:
        """A few words among numbers are mistakes; taken as class names, they would renumber every class."""
        are_class_names = sum(words.total for words in self.words) > rows / 3
        if not self.words or are_class_names:
            return
        earliest = min(self.words)  # threads finish their blocks in any order
        blocks = data_blocks(self.plan.decoder.path, self.plan.decoder.dialect)
        block = next(block for block in blocks if block.number == earliest.block_number)
        problem = f"the label {earliest.first_word[:QUOTED_CHARACTERS]!r} is not a number"
        advice = "Correct it, or if it is a class name, confirm the column with `label_column=`."
        self._refuse_label(block, earliest.first_row, problem, advice)


def _facts_that_hold(facts: dict[str, Any], dialect: Dialect) -> dict[str, Any]:
    """A sidecar may describe an earlier file of this name."""
    if not dialect.sample:
        return facts
    if dialect.width != facts.get("columns"):
        return {}
    if dialect.header and not facts.get("header"):  # a header was added, and may have moved the label
        return {key: facts[key] for key in ("class_names", "shape") if key in facts}
    return facts


def _without_rows(path: Path, options: ReadOptions, facts: dict[str, Any], dtype: np.dtype[Any]) -> Dataset:
    """Only its sidecar can show that a file was meant to be empty."""
    if "shape" not in facts or path.stat().st_size != facts.get("empty_size"):
        raise DataError(f"{path}: holds no rows of numbers. A CSV dataset has one image on each line.")
    labels = np.empty(0, np.uint8) if facts.get("label_column") == "first" else None
    return assemble(path, np.empty((0, *facts["shape"]), dtype), options, facts, labels)


def _stated_scale(options: ReadOptions, facts: dict[str, Any]) -> int | None:
    if options.scale:
        return options.scale
    if options.dtype:  # asks for the values as they stand
        return 1
    return facts.get("scale")


def _plan(path: Path, dialect: Dialect, options: ReadOptions, facts: dict[str, Any], dtype: np.dtype[Any]) -> _Plan:
    """The options come first, then the sidecar, then what the file's own cells show."""
    finite = dtype.kind != "f"
    label_column = facts.get("label_column") if options.label_column is None else str(options.label_column)
    shape = options.shape
    if not shape:
        shape = tuple(facts["shape"]) if "shape" in facts else None
    layout = find_layout(path, dialect, label_column, shape, Decoder(path, dialect, [], finite).tables)
    decoder = Decoder(path, dialect, layout.text_columns(dialect.width), finite)
    if scale := _stated_scale(options, facts):
        return _Plan(decoder, layout, dtype, scale, scale_is_guessed=False)
    scale = find_scale(path, (table[:, layout.pixels] for table in decoder.tables()))
    return _Plan(decoder, layout, dtype, scale, scale_is_guessed=True)


def _read_rows(plan: _Plan, labels_are_confirmed: bool) -> tuple[Rows, Array | None]:
    convert = _Converter(plan)
    label_blocks: list[Array] = []

    def image_blocks() -> Iterator[Array]:
        for images, labels in ordered_map(convert, data_blocks(plan.decoder.path, plan.decoder.dialect)):
            if not len(images):
                continue
            if labels is not None:
                label_blocks.append(labels)
            yield images

    rows = collect(image_blocks())
    if not labels_are_confirmed:
        convert.refuse_stray_words(len(rows))
    return rows, np.concatenate(label_blocks) if label_blocks else None


def read(path: Path, options: ReadOptions) -> Dataset:
    facts = sidecar.read_beside(path)
    dialect = sniff(path, headerless=facts.get("header") is False)
    facts = _facts_that_hold(facts, dialect)
    with reading(path, "file's dtype"):
        dtype = np.dtype(options.dtype or facts.get("dtype", "uint8")).newbyteorder("=")
    if not dialect.sample or dtype.kind not in "iuf":
        return _without_rows(path, options, facts, dtype)
    plan = _plan(path, dialect, options, facts, dtype)
    rows, labels = _read_rows(plan, labels_are_confirmed=options.label_column is not None)
    notes = []
    if labels is None and not facts and not options.labels:
        notes.append("found no label column")
    if plan.scale_is_guessed and plan.scale != 1:
        notes.append(f"multiplied its fractions by {plan.scale} to restore the pixels")
    return assemble(path, rows, options._replace(shape=None), facts, labels, notes=notes)
