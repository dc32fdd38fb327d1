"""Values with no header at all."""

import numpy as np

from idxkit.base.nodes import Node
from idxkit.base.streams import CHUNK
from idxkit.dataset.rows import FileRows, Rows, collect
from idxkit.errors import DataError
from idxkit.formats.contents import Contents, Stored


def open_contents(node: Node, dtype: str | None = None) -> Contents:
    """One run of bytes, or of little-endian values of `dtype`."""
    stored, plain = np.dtype(dtype or np.uint8).newbyteorder("<"), node.unpacked
    count, rest = divmod(plain.size or 0, stored.itemsize)
    if rest or not count:
        raise DataError(f"{node}: its {plain.size:,} bytes are no whole number of {stored.name}. Correct `dtype=`.")

    def read() -> Rows:
        if plain.path:
            return FileRows(plain.path, 0, stored, (count,))
        with plain.stream() as stream:
            blocks = iter(lambda: stream.read(CHUNK), b"")
            return collect(np.frombuffer(block, stored).astype(stored.name) for block in blocks)

    return Contents({"": Stored((count,), stored.newbyteorder("="), read)})
