"""What a saved model is."""

from typing import Any

from idxkit.base.streams import PathLike
from idxkit.predict.model_files import load_model

# By the name of the class, since importing a class loads its library.
_KINDS = {"SvmModel": "SVC", "NetworkModel": "torch network", "OnnxModel": "ONNX network"}


def describe_model(path: PathLike) -> dict[str, Any]:
    """The kind, input shape and classes of a model file, or of "bundled"."""
    model = load_model(path)
    return {
        "model": model.name,
        "format": "model",
        "kind": _KINDS[type(model).__name__],
        "input_shape": list(model.shape),
        "classes": list(model.info.classes),
        "class_names": model.class_names,
    }
