"""An image in the terminal."""

import math

import numpy as np

from idxkit.base.arrays import Array
from idxkit.cli.printing import table

SHADES = " .:-=+*#%@"
MAX_COLUMNS = 60  # of pixels; each is two characters wide, which makes it about square


def as_values(image: Array) -> list[str]:
    """The shortest texts that give the values back. More than two axes make a table for each leading index."""
    texts = np.atleast_2d(image).astype(str)
    lines = []
    for index in np.ndindex(texts.shape[:-2]):
        if index:
            lines.append(str(list(index)))
        lines += table(texts[index].tolist(), left=0)
    return lines


def as_shades(image: Array) -> list[str]:
    values = np.atleast_2d(np.nan_to_num(image.astype(float), posinf=0, neginf=0))
    grey = values.reshape(*values.shape[:2], -1).mean(axis=2)
    stride = math.ceil(grey.shape[1] / MAX_COLUMNS)
    grey = grey[::stride, ::stride] - min(grey.min(), 0)
    levels = np.rint(grey * (len(SHADES) - 1) / (grey.max() or 1)).astype(int)
    return ["".join(SHADES[level] * 2 for level in line).rstrip() for line in levels]
