"""Zip and tar archives as folders, read where they lie."""

from idxkit.base.archives.opening import is_archive, open_archive
from idxkit.base.archives.tar import is_tar
from idxkit.base.archives.zip import is_zip

__all__ = ["is_archive", "is_tar", "is_zip", "open_archive"]
