"""A fitted SVC for images: its features, machine and calibration, and the plain state that is saved."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from idxkit.base import suffixes
from idxkit.base.arrays import Array
from idxkit.base.limits import MAX_UNPACKED_MODEL
from idxkit.base.staging import atomic
from idxkit.base.streams import PathLike
from idxkit.dataset.units import UNIT
from idxkit.errors import OutputError
from idxkit.models.model import Model, ModelInfo, check_version
from idxkit.svm.dot_product import DotProductKernel, DotProductMachine
from idxkit.svm.machine import Machine
from idxkit.svm.strokes import StrokeFeatures

RBF_VERSION = 1
# Adds "kernel". Only a model with another kernel has it, so that a reader of version 1 never takes one for RBF.
KERNEL_VERSION = 2


def machine_input(images: Array, features: StrokeFeatures | None) -> tuple[Array, float]:
    """Rows for the machine, and the size of their step, so that no float copy of bytes is made."""
    rows = features(images) if features else images.reshape(len(images), -1)
    return rows, 1 / UNIT if rows.dtype == np.uint8 else 1


def softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def _saved_machine(state: dict[str, Any]) -> Machine:
    vectors, counts, weights, biases = state["vectors"], state["counts"], state["weights"], state["biases"]
    gamma, step = float(state["gamma"]), float(state["step"])
    if state["version"] == RBF_VERSION:
        return Machine(vectors, counts, weights, biases, gamma, step)
    return DotProductMachine(vectors, counts, weights, biases, gamma, step, DotProductKernel(**state["kernel"]))


class SvmModel(Model):
    """`sharpness` turns each class's worst margin into a logit; it is None if the model is not calibrated."""

    def __init__(
        self, machine: Machine, info: ModelInfo, features: StrokeFeatures | None = None, sharpness: float | None = None
    ) -> None:
        self.machine, self.info, self.features, self.sharpness = machine, info, features, sharpness
        classes, (count, width) = len(info.classes), machine.vectors.shape
        numbers = [machine.gamma, machine.step, sharpness or 1]
        sound = (
            width == (features.width(self.shape) if features else math.prod(self.shape))
            and (
                not features
                or (0 < features.grid <= 64 and 0 < features.blur < 10 and 0 <= features.deskew + features.shade < 1e3)
            )
            and machine.vectors.dtype.kind in "uf"
            and machine.counts.dtype.kind in "iu"
            and machine.counts.shape == (classes,)
            and 0 <= machine.counts.min() <= machine.counts.max() <= machine.counts.sum() == count > 0
            and machine.weights.shape == (classes - 1, count)
            and machine.biases.shape == (classes * (classes - 1) // 2,)
            and all(array.dtype.kind == "f" and np.isfinite(array).all() for array in (machine.weights, machine.biases))
            and all(1e-100 < number < 1e100 for number in numbers)
        )
        if not sound:
            raise ValueError("its parts do not fit together")

    def _classify(self, images: Array) -> tuple[Array, Array | None]:
        winners, scores = self.machine.classify(*machine_input(images, self.features))
        return winners, softmax(scores * self.sharpness) if self.sharpness else None

    def __getstate__(self) -> dict[str, Any]:
        machine = self.machine
        state = {
            "version": RBF_VERSION,
            "info": self.info.to_json(),
            "features": self.features._asdict() if self.features else None,
            "gamma": float(machine.gamma),
            "step": float(machine.step),
            "sharpness": self.sharpness,
            "vectors": machine.vectors,
            "counts": machine.counts,
            "weights": machine.weights,
            "biases": machine.biases,
        }
        if isinstance(machine, DotProductMachine):
            state |= {"version": KERNEL_VERSION, "kernel": machine.kernel._asdict()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] != RBF_VERSION:
            check_version(state["version"], KERNEL_VERSION, self.name)
        info = ModelInfo.from_json(state["info"], self.name)
        features = StrokeFeatures(**state["features"]) if state["features"] else None
        SvmModel.__init__(self, _saved_machine(state), info, features, state["sharpness"])

    def save(self, path: PathLike) -> None:
        """Write the model as plain arrays, for `idxkit.load_model` or `joblib.load`.

        An existing file is replaced, but only once the new one is whole.

        Parameters
        ----------
        path : str or path
            Usually ends in .pkl. With .gz or .xz after that, the file is compressed.

        Examples
        --------
        >>> model.save("digits.pkl")
        >>> again = idxkit.load_model("digits.pkl")
        """
        import joblib

        suffixes.SVC_MODEL.check_name(path)
        is_packed = Path(path).suffix.lower() in suffixes.PACKED
        with atomic(path, durable=True) as file:
            joblib.dump(self, file, protocol=4)
            if is_packed and file.tell() > MAX_UNPACKED_MODEL:
                raise OutputError(
                    f"{os.fspath(path)}: would unpack to {file.tell():,} bytes, past the limit of "
                    f"{MAX_UNPACKED_MODEL:,} for a compressed model, so it was not written. Save it uncompressed."
                )
