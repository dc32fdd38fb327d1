"""How a dataset frames its subjects, and putting new ink into that frame."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from idxkit.base.arrays import Array
from idxkit.dataset.units import raw_floats

KINDS = ("strokes", "object", "whole")
MOST_VALUES = 1 << 24  # in one image of a model file
MEASURED_IMAGES = 500  # about this many are sampled
BLACK_CORNERS = 0.85  # the share of corners that are black, where subjects lie on black
SOLID_WIDTH = 4.5  # pixels; an object's "strokes" are wider than this,
SOLID_WIDTHS_IN_BOX = 5.5  # and fewer than this many fit in its box


class Framing(NamedTuple):
    """The defaults are MNIST's. `kind` is light strokes on black, a solid object on black, or a whole picture."""

    shape: tuple[int, ...] = (28, 28)
    kind: str = "strokes"
    box: float = 20  # the longer side of the subject, in pixels
    by_mass: bool = True  # centred by its mass, else by its bounding box
    stroke: float = 2.2  # width in pixels
    peak: float = 255  # the value of full ink

    @classmethod
    def parse(cls, facts: dict[str, Any]) -> Self:
        shape = tuple(map(int, facts["shape"]))
        box, stroke, peak = (float(facts[key]) for key in ("box", "stroke", "peak"))
        is_shape = bool(shape) and min(shape) > 0 and math.prod(shape) <= MOST_VALUES
        lengths_fit = is_shape and 0 < box <= max(shape) and 0 < stroke <= max(shape)
        if not (lengths_fit and facts["kind"] in KINDS and 0 < peak < math.inf):
            raise ValueError("its framing is not valid")
        return cls(shape, facts["kind"], box, bool(facts["by_mass"]), stroke, peak)

    def resized(self, shape: tuple[int, ...]) -> Self:
        factor = min(shape) / min(self.shape)
        return self._replace(shape=shape, box=self.box * factor, stroke=self.stroke * factor)


def stroke_width(ink: Array) -> Array:
    """Twice the area over the outline, for ink from 0 to 1 in the last two axes."""
    padded = np.zeros((*ink.shape[:-2], ink.shape[-2] + 2, ink.shape[-1] + 2), np.float32)
    padded[..., 1:-1, 1:-1] = ink
    down = padded[..., 1:, :-1] - padded[..., :-1, :-1]
    across = padded[..., :-1, 1:] - padded[..., :-1, :-1]
    outline = np.sqrt(down * down + across * across).sum(axis=(-2, -1))
    return np.asarray(2 * padded.sum(axis=(-2, -1)) / np.maximum(outline, 1e-6))


def extents(mask: Array) -> tuple[Array, Array]:
    """The first and one past the last row and column that hold something, for masks in the last two axes."""
    lines = [np.asarray(mask.any(axis=axis)) for axis in (-1, -2)]
    starts = np.stack([line.argmax(axis=-1) for line in lines], axis=-1)
    stops = np.stack([line.shape[-1] - line[..., ::-1].argmax(axis=-1) for line in lines], axis=-1)
    return starts, stops


def _mean_place(masses: Array) -> Array:
    moment = (masses * np.arange(masses.shape[-1])).sum(-1)
    return np.asarray(moment / np.maximum(masses.sum(-1), 1e-9))


def mass_centre(ink: Array) -> Array:
    """Row and column, for ink in the last two axes."""
    rows, columns = ink.sum(axis=-1, dtype=np.float64), ink.sum(axis=-2, dtype=np.float64)
    return np.stack([_mean_place(rows), _mean_place(columns)], axis=-1)


def _lie_on_black(images: Array, black: float) -> bool:
    shape = images.shape[1:]
    if len(shape) != 2 or min(shape) < 4 or black <= 0:
        return False
    corners = images[:, :: shape[0] - 1, :: shape[1] - 1]
    return bool(np.mean(np.abs(corners) <= black) >= BLACK_CORNERS)


def measure_framing(images: Array) -> Framing:
    """The framing of training images, so that a model's pictures can be made to look like them."""
    shape = tuple(map(int, images.shape[1:]))
    sample = raw_floats(images[:: max(1, len(images) // MEASURED_IMAGES)])
    peak = float(np.median(sample.reshape(len(sample), -1).max(axis=1)))
    black = peak / 20
    if not _lie_on_black(sample, black):
        return Framing(shape, "whole", box=1, by_mass=False, stroke=1, peak=255)
    mask = sample > black
    starts, stops = extents(mask)
    box = float(np.median((stops - starts).max(axis=1)))
    is_solid = np.median(stroke_width(mask)) > max(SOLID_WIDTH, box / SOLID_WIDTHS_IN_BOX)
    # The centre that was put in the middle is the one that varies less.
    mass_spread = mass_centre(sample).std(axis=0).sum()
    box_spread = ((starts + stops) / 2).std(axis=0).sum()
    stroke = float(np.median(stroke_width(np.clip(sample / peak, 0, 1))))
    return Framing(
        shape,
        kind="object" if is_solid else "strokes",
        box=box,
        by_mass=bool(mass_spread < box_spread),
        stroke=max(stroke, 0.5),
        peak=255 if peak > 128 else peak,
    )


def crop(ink: Array, level: float = 0) -> Array:
    (top, left), (bottom, right) = extents(ink > level)
    return ink[top:bottom, left:right]


def fit(ink: Array, longer_side: float) -> Array:
    """Ink resized so that its longer side has this many pixels."""
    from PIL import Image

    factor = longer_side / max(ink.shape)
    height, width = (max(1, round(side * factor)) for side in ink.shape)
    method = Image.Resampling.BOX if factor < 1 else Image.Resampling.BILINEAR
    return np.asarray(Image.fromarray(np.ascontiguousarray(ink, np.float32)).resize((width, height), method))


def place(ink: Array, framing: Framing) -> Array:
    """Cropped ink from 0 to 1, fitted to the box and centred with a whole-pixel shift, as uint8."""
    room = min(side / length for side, length in zip(framing.shape, ink.shape, strict=True)) * max(ink.shape)
    small = fit(ink, min(framing.box, room))
    spare = np.subtract(framing.shape, small.shape)
    wanted = np.rint(np.divide(framing.shape, 2) - mass_centre(small)) if framing.by_mass else spare // 2
    top, left = np.clip(wanted, 0, spare).astype(int)
    framed = np.zeros(framing.shape, np.uint8)
    levels = small * (min(framing.peak, 255) / max(float(small.max()), 1e-6))
    framed[top : top + small.shape[0], left : left + small.shape[1]] = np.rint(levels)
    return framed
