"""The RBF support vector classifier. Predicting with a saved model imports no scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from idxkit.svm.estimator import SVC
    from idxkit.svm.model import SvmModel
    from idxkit.svm.training import fit
    from idxkit.svm.tuning import search

__all__ = ["SVC", "SvmModel", "fit", "search"]
_HOMES = {"SVC": "estimator", "SvmModel": "model", "fit": "training", "search": "tuning"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'idxkit.svm' has no attribute {name!r}")
    return getattr(import_module(f"idxkit.svm.{_HOMES[name]}"), name)
