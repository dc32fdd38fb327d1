"""Read, convert and learn from MNIST-family datasets. Every name loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from idxkit import nn, svm
    from idxkit.dataset import Dataset
    from idxkit.errors import IdxkitError
    from idxkit.formats import save
    from idxkit.idx import Writer, memmap, read, read_header, write
    from idxkit.images.prepare import prepare_image
    from idxkit.predict.model_files import load_model
    from idxkit.sources.loading import load

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "IdxkitError",
    "Writer",
    "load",
    "load_model",
    "memmap",
    "nn",
    "prepare_image",
    "read",
    "read_header",
    "save",
    "svm",
    "write",
]

_HOMES = {
    "Dataset": "dataset",
    "IdxkitError": "errors",
    "Writer": "idx",
    "load": "sources.loading",
    "load_model": "predict.model_files",
    "memmap": "idx",
    "prepare_image": "images.prepare",
    "read": "idx",
    "read_header": "idx",
    "save": "formats",
    "write": "idx",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"idxkit.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"idxkit.{name}")
    raise AttributeError(f"module 'idxkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
