"""Networks, with torch.

train, NetworkModel              training, and its result
PRESETS, Recipe, Augmentation    what to train and how; these need no torch
Checkpoint                       where a run keeps its progress
export                           a network as ONNX
TorchDataset                     any source, for a training loop of your own
"""

import lazy_loader

from idxkit.base.extras import require

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    try:
        return _load(name)
    except ModuleNotFoundError:
        require("torch", "torch")
        raise
