"""Files to a `Dataset`, and back. `registry` lists the formats."""

from idxkit.formats.options import ReadOptions, WriteOptions
from idxkit.formats.registry import WRITERS
from idxkit.formats.saving import save, save_all

__all__ = ["WRITERS", "ReadOptions", "WriteOptions", "save", "save_all"]
