"""What every trained model knows about its data, and the one way in which all of them are called."""

import json
import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from idxkit.base.arrays import Array
from idxkit.base.streams import reading
from idxkit.dataset import Dataset, class_name
from idxkit.dataset.units import UNIT, as_pictures, in_units
from idxkit.errors import DataError, shape_text
from idxkit.images.framing import Framing, measure_framing


class ModelInfo(NamedTuple):
    framing: Framing  # includes the input shape
    classes: tuple[int, ...]
    class_names: tuple[str, ...]  # of `classes`, in their order
    low: float  # the range of the training pixels, in units
    high: float

    @classmethod
    def of(cls, data: Dataset, images: Array) -> Self:
        classes = tuple(data.class_counts())
        if len(classes) < 2:
            data.require_labels("training")
            raise DataError(f"{data.name}: training needs at least two classes, and it has {len(classes)}.")
        names = tuple(class_name(label, data.class_names) for label in classes)
        low, high = (0.0, 1.0) if images.dtype == np.uint8 else (float(images.min()), float(images.max()))
        return cls(measure_framing(images), classes, names, min(low, 0), max(high, 1))

    def to_json(self) -> str:
        return json.dumps({**self._asdict(), "framing": self.framing._asdict()})

    @classmethod
    def from_json(cls, text: str, name: object) -> Self:
        with reading(name, "model file"):
            facts = json.loads(text)
            classes = tuple(np.array(facts["classes"], np.int64).tolist())
            names = tuple(map(str, facts["class_names"]))
            if not 2 <= len(set(classes)) == len(classes) == len(names):
                raise ValueError("its classes and their names do not match")
            return cls(Framing.parse(facts["framing"]), classes, names, float(facts["low"]), float(facts["high"]))


def check_version(found: Any, known: int | str, name: object) -> None:
    if found != known:
        raise DataError(f"{name}: has format version {found}, and this idxkit reads {known}. Upgrade idxkit.")


class Model(ABC):
    """Takes integers as raw pixels and floats as pixels already divided by 256."""

    info: ModelInfo
    name = "the model"

    @abstractmethod
    def _classify(self, images: Array) -> tuple[Array, Array | None]:
        """For uint8 or float32 images: each one's place in `classes_`, and the probabilities if known."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.info.framing.shape

    @property
    def classes_(self) -> Array:
        return np.array(self.info.classes)

    @property
    def class_names(self) -> list[str]:
        """The names of `classes_`, in their order."""
        return list(self.info.class_names)

    def fits(self, shape: tuple[int, ...]) -> bool:
        given = shape if len(shape) < 3 else as_pictures(np.empty((0, *shape))).shape[1:]
        squeezed = [size for size in given if size != 1]
        return squeezed in ([size for size in self.shape if size != 1], [math.prod(self.shape)])

    def _checked(self, x: ArrayLike) -> Array:
        images = np.asarray(x)
        if images.dtype.kind not in "biuf":
            raise DataError(f"{self.name}: takes numbers, not {images.dtype}. Pass only the pixel columns.")
        if not (self.fits(images.shape[1:]) or self.fits(images.shape)):
            raise DataError(
                f"{self.name}: takes {shape_text(self.shape)} images (or rows of {math.prod(self.shape)}), "
                f"but was given {shape_text(images.shape)}. For a picture, use idxkit.prepare_image first."
            )
        images = as_pictures(images if self.fits(images.shape[1:]) else images[None]).reshape(-1, *self.shape)
        if images.dtype.kind == "f" and images.size:
            low, high, span = images.min(), images.max(), self.info.high - self.info.low
            if not self.info.low - span / 4 <= low <= high <= self.info.high + span:
                raise DataError(
                    f"{self.name}: takes integers as raw pixels and floats as pixels already divided by "
                    f"{UNIT}, but these floats run from {low:g} to {high:g}. Pass x / {UNIT}, or integers."
                )
        return images if images.dtype == np.uint8 else in_units(images)

    def classify(self, x: ArrayLike) -> tuple[Array, Array | None]:
        """Labels, and probabilities in the order of `classes_` (None from an uncalibrated model)."""
        images = self._checked(x)
        if not len(images):
            return self.classes_[:0], np.empty((0, len(self.info.classes)), np.float32)
        places, probabilities = self._classify(images)
        return self.classes_[places], probabilities

    def predict(self, x: ArrayLike) -> Array:
        return self.classify(x)[0]

    def predict_proba(self, x: ArrayLike) -> Array:
        probabilities = self.classify(x)[1]
        if probabilities is None:
            raise DataError(f"{self.name}: is not calibrated, so it has no probabilities. Use `predict`.")
        return probabilities

    def score(self, x: ArrayLike, y: ArrayLike) -> float:
        return float(np.mean(self.predict(x) == np.asarray(y)))
