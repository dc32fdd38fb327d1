"""A Parquet file's schema, and its rows in batches. The file is open only while they are read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from idxkit.base.arrays import Array
from idxkit.base.limits import check_unpacked_size
from idxkit.base.nodes import MAX_WHOLE_FILE_BYTES, Node
from idxkit.base.streams import reading
from idxkit.errors import DataError
from idxkit.formats.parquet import cells, metadata

BATCH_BYTES = 32 << 20
MAX_BATCH_ROWS = 1 << 16
READ_BYTES = 1 << 16  # for each column


class ParquetFile:
    """`types` has its columns, without the index that pandas adds."""

    def __init__(self, node: Node) -> None:
        self.name, self._node = str(node), node.unpacked
        self.lies_on_disk = node.path is not None
        self._metadata: Any = None
        with self.opened() as file:
            self._metadata, schema = file.metadata, file.schema_arrow
            self.count: int = file.metadata.num_rows
            groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
            check_unpacked_size(node, sum(group.total_byte_size for group in groups) - (self._node.size or 0))
            check_unpacked_size(node, self.count * len(schema))  # a run of equal cells takes a few bytes to declare
            if self.count != sum(group.num_rows for group in groups):
                raise ValueError("its counts of rows disagree")
            fields = [field for field in schema if not metadata.is_unnamed_index(field.name)]
            self.types: dict[str, Any] = {field.name: field.type for field in fields}
            self.class_labels, self.class_names = set(metadata.class_labels(schema)), metadata.class_names(schema)
            repeated = [name for name, times in Counter(schema.names).items() if times > 1]
        if repeated:
            raise DataError(f"{node}: has two columns named {repeated[0]!r}. Rename one of them.")
        if self.count < 1 or not self.types:
            raise DataError(f"{node}: holds no rows. Name a file with images in it.")

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """pyarrow's reader."""
        with reading(self.name, "Parquet file"), self._node.open() as file:
            yield pq.ParquetFile(
                file, metadata=self._metadata, buffer_size=READ_BYTES, pre_buffer=False, page_checksum_verification=True
            )

    def batches(self, reader: Any, names: Sequence[str], row_bytes: int) -> Iterator[Any]:
        """Every row of these columns, of which one takes about `row_bytes` in memory."""
        rows = min(max(BATCH_BYTES // max(row_bytes, 1), 1), MAX_BATCH_ROWS)
        count = 0
        for batch in reader.iter_batches(rows, columns=names, use_threads=False):
            count += len(batch)
            if len(batch):
                yield batch
        if count != self.count:
            raise EOFError(f"it has {count:,} of its {self.count:,} rows")

    def longest_lists(self) -> int:
        """The values in a row of a list column, on average over the row group and column that have most."""
        schema = self._metadata.schema
        leaves = [leaf for leaf in range(len(schema)) if schema.column(leaf).max_repetition_level]
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        lengths = (group.column(leaf).num_values // max(group.num_rows, 1) for group in groups for leaf in leaves)
        return int(max(lengths, default=0))

    def first_cells(self, name: str, count: int) -> Any:
        with self.opened() as file:
            return next(file.iter_batches(count, columns=[name], use_threads=False)).column(name)

    def column(self, name: str, row_bytes: int = 0) -> Iterator[Any]:
        """Its cells, some at a time."""
        with self.opened() as reader:
            for batch in self.batches(reader, [name], row_bytes):
                yield batch.column(name)

    def text(self, name: str) -> Array:
        """A missing value is ""."""
        parts, longest = [], 0
        with reading(self.name, "Parquet file"):
            for part in self.column(name, self.first_cells(name, 1).nbytes):
                words = cells.texts(part, name in self.class_labels)
                longest = max(longest, *map(len, words))
                size = self.count * np.dtype((str, longest)).itemsize
                check_unpacked_size(f"{self.name}, column {name}", size, MAX_WHOLE_FILE_BYTES)
                parts.append(np.array(words, str))
            return np.concatenate(parts)
