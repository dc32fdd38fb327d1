"""Parquet files: a column of images beside plain columns, or a table with a column for each pixel."""

from idxkit.base.extras import require

require("pyarrow", "parquet")

from idxkit.formats.parquet.opener import open_contents  # noqa: E402
from idxkit.formats.parquet.reader import read  # noqa: E402
from idxkit.formats.parquet.writer import write  # noqa: E402

__all__ = ["open_contents", "read", "write"]
