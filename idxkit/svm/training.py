"""Fitting an SVC to a dataset, with its probabilities calibrated on held-out rows."""

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import ordered_map
from idxkit.dataset import Dataset
from idxkit.dataset.units import model_input
from idxkit.errors import DataError
from idxkit.models.model import ModelInfo
from idxkit.selection import held_out
from idxkit.svm import presets
from idxkit.svm.defaults import CACHE_MB
from idxkit.svm.kernel import moments, scale_gamma
from idxkit.svm.model import SvmModel, machine_input, softmax
from idxkit.svm.solver import Report, fit_machines

CALIBRATION_ROWS = 2000
FEWEST_CALIBRATION_ROWS = 10
VIRTUAL_ROWS = 80_000  # data with many support vectors gets fewer copies of each


def _sharpness(scores: Array, targets: Array) -> float:
    """The factor whose softmax best explains the held-out rows. As in Platt's method, one is presumed wrong."""
    doubt = 1 / (len(targets) + 2)
    wanted = (1 - doubt) * scores[np.arange(len(targets)), targets].mean() + doubt * np.sort(scores)[:, -2].mean()
    low, high = 1e-2, 1e3
    for _ in range(25):  # the expected score rises with the factor, and the likelihood peaks where they meet
        middle = (low * high) ** 0.5
        expected = (softmax(scores * middle) * scores).sum(axis=1).mean()
        low, high = (middle, high) if expected < wanted else (low, middle)
    return float(low)


def _warped(images: Array, warp: presets.Warp) -> Array:
    """Every image through the same small change, with its edge pixels continued outside."""
    count, height, width = images.shape[:3]
    middle, angle = np.array([[height - 1], [width - 1]]) / 2, np.radians(warp.rotate)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / [warp.taller, warp.wider]
    places = np.indices((height, width)).reshape(2, -1) - middle
    places[0] += warp.bulge * (places[0] ** 2 / middle[0] - middle[0] / 4)
    sources = np.clip(turn @ places + middle - [[warp.down], [warp.right]], 0, 2 * middle)
    corner = np.minimum(sources.astype(int), [[height - 2], [width - 2]])
    lower, further = (sources - corner).astype(np.float32)[..., None, None]
    pixels, first = images.reshape(count, height * width, -1).transpose(1, 0, 2).copy(), corner[0] * width + corner[1]
    top, bottom = (pixels[start] * (1 - further) + pixels[start + 1] * further for start in (first, first + width))
    return np.asarray((top + (bottom - top) * lower).transpose(1, 0, 2).reshape(images.shape))


def prepared(data: Dataset, name: str) -> tuple[Array, Array, ModelInfo, presets.Preset]:
    """A dataset's images, their classes as 0, 1, ..., and what the preset of this name means for them."""
    images = model_input(data)
    info = ModelInfo.of(data, images)
    preset = presets.preset(name, info.framing.kind)
    if preset.features and images.ndim not in (3, 4):
        raise DataError(f"{data.name}: the preset {name} needs pictures, and these rows are flat. Pass `shape=(H, W)`.")
    return images, np.searchsorted(info.classes, data.require_labels("fitting")), info, preset


def input_gamma(rows: Array, step: float) -> float:
    """gamma="scale", in the units of `rows * step`."""
    return scale_gamma(moments(rows).variance, rows.shape[1], step) / step**2


def fit(
    data: Dataset,
    preset: str = "baseline",
    *,
    C: float | None = None,
    gamma: float | None = None,
    latin_digits: bool = False,
    calibrate: bool = True,
    cache_mb: float = CACHE_MB,
    report: Report | None = None,
) -> SvmModel:
    """The baseline is scikit-learn's `SVC()` on pixels over 256. `C` and `gamma` override the preset's."""
    images, targets, info, settings = prepared(data, preset)
    rows, step = machine_input(images, settings.features)
    cost = C or settings.C
    if gamma is None and settings.features:
        gamma = settings.gamma_factor * input_gamma(rows, step)
    held = held_out(targets, min(0.2, CALIBRATION_ROWS / len(targets)))
    held &= calibrate and held.sum() >= FEWEST_CALIBRATION_ROWS

    if settings.warps and min(info.framing.shape[:2]) >= 16:
        # Virtual support vectors: a rough fit finds the rows that matter, and only those are copied.
        (rough,) = fit_machines(rows, targets, [cost * ~held], gamma, step=step, tolerance=0.1, cache_mb=cache_mb)
        warps = settings.warps[: max(2, VIRTUAL_ROWS // len(rough.support))]
        vectors = images[rough.support]
        copies = ordered_map(lambda warp: _warped(vectors, warp), warps)
        extra = [(machine_input(copy, settings.features)[0], targets[rough.support]) for copy in copies]
        if latin_digits and settings.drawn and info.classes == tuple(range(10)) and images.dtype == np.uint8:
            from idxkit.images.handwriting import drawn_digits

            drawn, digits = drawn_digits(min(settings.drawn, len(images) // 10 + 1), info.framing)
            extra.append((machine_input(drawn, settings.features)[0], digits))
        kept = np.concatenate([rough.support, np.flatnonzero(held)])
        rows = np.concatenate([rows[kept], *(more for more, _ in extra)])
        targets = np.concatenate([targets[kept], *(labels for _, labels in extra)])
        held = np.pad(held[kept], (0, len(targets) - len(kept)))

    # The held-out rows join in a second stage, so the final model has learnt from every row.
    stages = [cost * ~held] * bool(held.any()) + [np.full(len(rows), cost)]
    *earlier, final = fit_machines(
        rows, targets, [costs.astype(float) for costs in stages], gamma, step=step, cache_mb=cache_mb, report=report
    )
    sharpness = _sharpness(earlier[0].machine.classify(rows[held], step)[1], targets[held]) if earlier else None
    return SvmModel(final.machine, info, settings.features, sharpness)
