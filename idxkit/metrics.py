"""How well a model does on a labelled dataset."""

from typing import Any, NamedTuple

import numpy as np

from idxkit.base.arrays import Array
from idxkit.dataset import Dataset, class_name
from idxkit.dataset.units import model_blocks
from idxkit.errors import DataError, list_text, shape_text
from idxkit.models.model import Model

CALIBRATION_BINS = 15


class Evaluation(NamedTuple):
    names: list[str]
    truth: Array  # places in `names`
    answers: Array
    confidence: Array | None

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.truth == self.answers))

    @property
    def confusion(self) -> Array:
        """A row for each true class, a column for each answer."""
        size = len(self.names)
        return np.bincount(self.truth * size + self.answers, minlength=size * size).reshape(size, size)

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between confidence and accuracy, over bins of confidence."""
        if self.confidence is None:
            return None
        bins = np.minimum(self.confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        return float(np.abs(np.bincount(bins, self.confidence - (self.truth == self.answers))).sum() / len(bins))

    @property
    def near_chance(self) -> bool:
        return self.accuracy < 1.25 / len(self.names)

    def per_class(self) -> dict[str, dict[str, float]]:
        confusion = self.confusion
        right, true, answered = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        precision, recall, f1 = (right / np.maximum(total, 0.5) for total in (answered, true, (answered + true) / 2))
        columns = zip(self.names, precision.tolist(), recall.tolist(), f1.tolist(), true.tolist(), strict=True)
        return {name: dict(zip(("precision", "recall", "f1", "support"), row, strict=True)) for name, *row in columns}

    def summary(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "test_rows": len(self.truth),
            "calibration_error": self.calibration_error,
            "classes": self.per_class(),
            "confusion_matrix": self.confusion.tolist(),
        }


def check_shape(model: Model, data: Dataset) -> None:
    if not model.fits(data.image_shape):
        raise DataError(
            f"{model.name}: this model takes {shape_text(model.shape)} images, but {data.name} holds "
            f"{shape_text(data.image_shape)}. Train one for them, or choose another `model=`."
        )


def classify_dataset(model: Model, data: Dataset) -> tuple[Array, Array | None]:
    """Labels and probabilities, read a block at a time."""
    check_shape(model, data)
    if not len(data):
        raise DataError(f"{data.name}: holds no images. Choose another source.")
    results = [model.classify(images) for images in model_blocks(data)]
    chances = [block for _, block in results if block is not None]
    return np.concatenate([labels for labels, _ in results]), np.concatenate(chances) if chances else None


def evaluate(model: Model, data: Dataset, strict: bool = True) -> Evaluation:
    """Classes are matched by name if the data has names. `strict` refuses data with a class that the model lacks."""
    check_shape(model, data)
    present, places = np.unique(data.require_labels("scoring"), return_inverse=True)
    by_number = dict(zip(model.info.classes, model.class_names, strict=True))
    texts = [
        class_name(n, data.class_names) if data.class_names else by_number.get(n, f"{n}") for n in present.tolist()
    ]
    unknown = [text for text in texts if text not in model.class_names]
    if unknown and (strict or len(unknown) == len(texts)):
        raise DataError(
            f"{model.name}: this model knows the classes {list_text(model.class_names)}, but {data.name} has "
            f"{list_text(unknown)}. Choose another `model=` or `dataset=`."
        )
    names = model.class_names + unknown
    labels, chances = classify_dataset(model, data)
    order = np.argsort(model.classes_)
    answers = order[np.searchsorted(model.classes_, labels, sorter=order)]
    truth = np.array([names.index(text) for text in texts])[places]
    return Evaluation(names, truth, answers, None if chances is None else chances.max(axis=1))
