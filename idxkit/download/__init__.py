"""Getting a known dataset into its folder: from mirrors, or from files already on disk."""

from idxkit.download.getting import TIMEOUT, Outcome, download

__all__ = ["TIMEOUT", "Outcome", "download"]
