"""Opening a saved SVC: ours, or scikit-learn's own, which is converted and so needs no scikit-learn."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import spans
from idxkit.base.streams import reading
from idxkit.dataset import Dataset, class_name
from idxkit.dataset.units import RAW_FLOATS_ABOVE, UNIT, as_pictures, in_units
from idxkit.errors import DataError
from idxkit.images.framing import measure_framing
from idxkit.models.model import ModelInfo
from idxkit.svm.byte_kernel import as_bytes
from idxkit.svm.machine import BLOCK_ROWS, Machine
from idxkit.svm.model import SvmModel
from idxkit.svm.unpickle import read_record


class _DotProductMachine(Machine):
    """scikit-learn's linear, polynomial and sigmoid kernels."""

    kernel: tuple[str, float, int]  # the name, coef0 and degree

    def _values(self, products: Array) -> Array:
        name, offset, degree = self.kernel
        shifted = self.gamma * products + offset
        return products if name == "linear" else shifted**degree if name == "poly" else np.tanh(shifted)

    def decision_blocks(self, x: Array, step: float = 1) -> Iterator[Array]:
        for span in spans(len(x), BLOCK_ROWS):
            rows = x[span].astype(np.float64) * (step / self.step)
            yield self._decide(len(rows), (self._values(rows @ self.vectors[part].T) for _, part in self._blocks))


def _from_stock(state: dict[str, Any], path: Path) -> SvmModel:
    vectors, kernel = state["support_vectors_"], state["kernel"]
    if kernel not in ("rbf", "linear", "poly", "sigmoid") or not vectors.min() >= 0:
        raise DataError(
            f"{path}: this SVC was not fitted on plain pixels, so their scaling is unknown. Use `idxkit svm-fit`."
        )
    # The vectors show how their pixels were scaled; `step` turns them into pixels over 256.
    levels = as_bytes(vectors, (1,) if vectors.max() > 1 else (1 / 256, 1 / 255))
    step = 1 / UNIT / levels[1] if levels else 1 / UNIT if vectors.max() > RAW_FLOATS_ABOVE else 1
    arrays = state["_n_support"], state["_dual_coef_"], state["_intercept_"]
    if kernel != "rbf":
        machine: Machine = _DotProductMachine(vectors, *arrays, float(state["_gamma"]) or 1, step)
        machine.kernel = kernel, float(state["coef0"]), int(state["degree"])  # type: ignore[attr-defined]
    elif levels:
        machine = Machine(levels[0], *arrays, float(state["_gamma"]) * levels[1] ** 2, 1 / UNIT)
    else:
        machine = Machine(vectors, *arrays, float(state["_gamma"]), step)
    named = Dataset(np.zeros(len(state["classes_"])), state["classes_"], name=str(path))
    classes = tuple(named.require_labels("").tolist())
    pictures = as_pictures(levels[0] if levels else in_units(vectors * step))
    names = tuple(class_name(label, named.class_names) for label in classes)
    return SvmModel(machine, ModelInfo(measure_framing(pictures), classes, names, 0, 1))


def load_svm(path: Path) -> SvmModel:
    with reading(path, "model file"):
        record = read_record(path)
        if record.kind == "stock":
            return _from_stock(record.state, path)
        model = SvmModel.__new__(SvmModel)
        model.name = str(path)
        model.__setstate__(record.state)
        return model
