"""Networks, with torch. Only `recipes` loads without it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from idxkit.base.extras import require
from idxkit.nn.recipes import PRESETS, Augmentation, Recipe

if TYPE_CHECKING:
    from idxkit.nn.data import TorchDataset
    from idxkit.nn.model import NetworkModel
    from idxkit.nn.onnx_export import export
    from idxkit.nn.training import train

__all__ = ["PRESETS", "Augmentation", "NetworkModel", "Recipe", "TorchDataset", "export", "train"]
_HOMES = {"NetworkModel": "model", "TorchDataset": "data", "export": "onnx_export", "train": "training"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'idxkit.nn' has no attribute {name!r}")
    require("torch", "torch")
    return getattr(import_module(f"idxkit.nn.{_HOMES[name]}"), name)
