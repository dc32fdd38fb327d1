"""The exception family. A message says which file, what happened and what to do."""

from collections.abc import Iterable
from importlib.util import find_spec


class IdxkitError(Exception):
    """Base of every error that idxkit raises."""


class DataError(IdxkitError, ValueError):
    """An input is missing, damaged, ambiguous or past a limit."""


class BlankPicture(DataError):
    """A picture holds no strokes."""


class UsageError(IdxkitError, ValueError):
    """Options that are invalid or cannot go together."""


class OutputError(IdxkitError):
    """An output could not be written, or would destroy something."""


class DownloadError(IdxkitError):
    """A dataset could not be fetched."""


class MissingExtra(IdxkitError, ImportError):
    """An optional package is not installed."""


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise MissingExtra(
            f'this needs {module}, which is not installed. Run `pip install ".[{extra}]"` in your clone of idxkit.'
        )


def shape_text(shape: Iterable[int]) -> str:
    return " x ".join(map(str, shape)) or "one"


def list_text(items: Iterable[object], most: int = 12) -> str:
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")
