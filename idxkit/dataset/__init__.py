"""Images with their labels and class names."""

from idxkit.dataset.classes import MAX_NAMED_LABEL, class_name, natural_key, number_classes
from idxkit.dataset.dataset import Dataset
from idxkit.dataset.shapes import square_shape

__all__ = ["MAX_NAMED_LABEL", "Dataset", "class_name", "natural_key", "number_classes", "square_shape"]
