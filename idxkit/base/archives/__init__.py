"""Zip and tar archives as folders, read where they lie."""

from idxkit.base.archives.opening import open_archive

__all__ = ["open_archive"]
