"""Packages that not every installation has."""

from importlib.util import find_spec

from idxkit.errors import MissingExtra


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise MissingExtra(
            f'this needs {module}, which is not installed. Run `pip install ".[{extra}]"` in your clone of idxkit.'
        )
