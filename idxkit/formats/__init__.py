"""Files to a `Dataset`, and back. `registry` lists the formats."""

from idxkit.formats.options import ReadOptions, WriteOptions
from idxkit.formats.registry import FORMATS, detect
from idxkit.formats.saving import save, save_all

__all__ = ["FORMATS", "ReadOptions", "WriteOptions", "detect", "save", "save_all"]
