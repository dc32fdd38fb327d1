from .checkpoints import Checkpoint as Checkpoint
from .data import TorchDataset as TorchDataset
from .model import NetworkModel as NetworkModel
from .onnx_export import export as export
from .recipes import PRESETS as PRESETS
from .recipes import Augmentation as Augmentation
from .recipes import Recipe as Recipe
from .training import train as train
