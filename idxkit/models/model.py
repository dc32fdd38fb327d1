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

# How far floats may lie outside the range of the training pixels, in widths of that range.
SLACK_BELOW, SLACK_ABOVE = 0.25, 1.0


class ModelInfo(NamedTuple):
    """What a model keeps of its training data, and stores in its file."""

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
            has_repeats = len(set(classes)) < len(classes)
            if len(classes) < 2 or has_repeats or len(names) != len(classes):
                raise ValueError("its classes and their names do not match")
            return cls(Framing.parse(facts["framing"]), classes, names, float(facts["low"]), float(facts["high"]))


def check_version(found: Any, known: int | str, name: object) -> None:
    if found != known:
        raise DataError(f"{name}: has format version {found}, and this idxkit reads {known}. Upgrade idxkit.")


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


class Model(ABC):
    """A trained classifier: what `idxkit.svm.fit`, `idxkit.nn.train` and `idxkit.load_model` return.

    Every kind takes one image or many, flat or not, as an array or a DataFrame. Integers are raw pixels
    and floats are pixels already divided by 256; floats far outside the training range are refused.

    Examples
    --------
    >>> model = idxkit.load_model("bundled")
    >>> model.shape, model.class_names[:3]
    ((28, 28), ['0', '1', '2'])
    """

    info: ModelInfo
    name = "the model"

    @abstractmethod
    def _classify(self, images: Array) -> tuple[Array, Array | None]:
        """For uint8 or float32 images: each one's place in `classes_`, and the probabilities if known."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the images that it takes."""
        return self.info.framing.shape

    @property
    def classes_(self) -> Array:
        """The labels that it can give."""
        return np.array(self.info.classes)

    @property
    def class_names(self) -> list[str]:
        """The names of `classes_`, in their order."""
        return list(self.info.class_names)

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether an image of this shape is one that it takes, flat or not, with its channels first or last."""
        if len(shape) >= 3:
            shape = as_pictures(np.empty((0, *shape))).shape[1:]
        return _squeezed(shape) in (_squeezed(self.shape), [math.prod(self.shape)])

    def _stacked(self, images: Array) -> Array:
        """One image or many, as a stack of images of `shape`."""
        if self.fits(images.shape[1:]):
            stack = images
        elif self.fits(images.shape):
            stack = images[None]
        else:
            raise DataError(
                f"{self.name}: takes {shape_text(self.shape)} images (or rows of {math.prod(self.shape)}), "
                f"but was given {shape_text(images.shape)}. For a picture, use idxkit.prepare_image first."
            )
        return as_pictures(stack).reshape(-1, *self.shape)

    def _check_range(self, floats: Array) -> None:
        low, high = floats.min(), floats.max()
        width = self.info.high - self.info.low
        lowest, highest = self.info.low - SLACK_BELOW * width, self.info.high + SLACK_ABOVE * width
        if not lowest <= low <= high <= highest:  # NaN fails too
            raise DataError(
                f"{self.name}: takes integers as raw pixels and floats as pixels already divided by "
                f"{UNIT}, but these floats run from {low:g} to {high:g}. Pass x / {UNIT}, or integers."
            )

    def _checked(self, x: ArrayLike) -> Array:
        images = np.asarray(x)
        if images.dtype.kind not in "biuf":
            raise DataError(f"{self.name}: takes numbers, not {images.dtype}. Pass only the pixel columns.")
        images = self._stacked(images)
        if images.dtype.kind == "f" and images.size:
            self._check_range(images)
        return images if images.dtype == np.uint8 else in_units(images)

    def classify(self, x: ArrayLike) -> tuple[Array, Array | None]:
        """Find labels and probabilities in one pass.

        Parameters
        ----------
        x : array_like
            As for `predict`.

        Returns
        -------
        labels : ndarray
            As from `predict`.
        probabilities : ndarray or None
            As from `predict_proba`, or None from an uncalibrated model.

        Examples
        --------
        >>> labels, probabilities = idxkit.load_model("bundled").classify(idxkit.load("test").images[:3])
        >>> labels.shape, probabilities.shape
        ((3,), (3, 10))
        """
        images = self._checked(x)
        if not len(images):
            return self.classes_[:0], np.empty((0, len(self.info.classes)), np.float32)
        places, probabilities = self._classify(images)
        return self.classes_[places], probabilities

    def predict(self, x: ArrayLike) -> Array:
        """Find the label of each image.

        Parameters
        ----------
        x : array_like
            One image or many, flat or not: integer pixels, or floats that are pixels divided by 256.

        Returns
        -------
        ndarray
            One of `classes_` for each image; an array of one for a single image.

        Examples
        --------
        >>> idxkit.load_model("bundled").predict(idxkit.load("test").images[:3])
        array([7, 2, 1])
        """
        labels, _ = self.classify(x)
        return labels

    def predict_proba(self, x: ArrayLike) -> Array:
        """Find the probability of each class. An uncalibrated model, such as a stock SVC, raises an error.

        Parameters
        ----------
        x : array_like
            As for `predict`.

        Returns
        -------
        ndarray
            A row for each image, which sums to 1, and a column for each of `classes_`.

        Examples
        --------
        >>> idxkit.load_model("bundled").predict_proba(idxkit.load("test").images[:3]).shape
        (3, 10)
        """
        _, probabilities = self.classify(x)
        if probabilities is None:
            raise DataError(f"{self.name}: is not calibrated, so it has no probabilities. Use `predict`.")
        return probabilities

    def score(self, x: ArrayLike, y: ArrayLike) -> float:
        """Measure accuracy. `idxkit.metrics.evaluate` gives more scores, and matches classes by name.

        Parameters
        ----------
        x : array_like
            As for `predict`.
        y : array_like
            The true label of each image, as a number.

        Returns
        -------
        float
            The share of right answers, from 0 to 1.

        Examples
        --------
        >>> idxkit.load_model("bundled").score(idxkit.load("test").images[:3], [7, 2, 1])
        1.0
        """
        return float(np.mean(self.predict(x) == np.asarray(y)))
