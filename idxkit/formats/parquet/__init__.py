"""Parquet files: a column of images beside plain columns, or a table with a column for each pixel."""

from idxkit.base.extras import require

require("pyarrow", "parquet")
