"""What `svm-fit --preset` chooses, as data."""

from typing import NamedTuple

from idxkit.errors import UsageError
from idxkit.svm.strokes import StrokeFeatures


class Preset(NamedTuple):
    C: float = 1
    gamma_factor: float = 1  # times scikit-learn's "scale"
    features: StrokeFeatures | None = None
    shifts: tuple[tuple[int, int], ...] = ()  # support vectors are also learnt moved by these many pixels
    drawn: int = 0  # digits drawn from pen paths, for data that is known to be Latin digits


_BEST = {
    "strokes": Preset(10, 1, StrokeFeatures(), ((0, 1), (0, -1), (1, 0), (-1, 0)), 1000),
    "other": Preset(5, 1, StrokeFeatures(shade=1)),
}


def preset(name: str, kind: str) -> Preset:
    """The preset of this name, for images with this kind of framing."""
    if name not in ("baseline", "best"):
        raise UsageError(f"there is no preset {name!r}. Choose baseline or best.")
    return _BEST.get(kind, _BEST["other"]) if name == "best" else Preset()
