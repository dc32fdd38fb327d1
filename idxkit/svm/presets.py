"""What `svm-fit --preset` chooses, as data."""

from typing import NamedTuple

from idxkit.errors import UsageError
from idxkit.svm.strokes import StrokeFeatures
from idxkit.svm.warps import Warp


class Preset(NamedTuple):
    C: float = 1
    gamma_factor: float = 1  # times scikit-learn's "scale"
    features: StrokeFeatures | None = None
    warps: tuple[Warp, ...] = ()  # support vectors are also learnt with each of these changes
    drawn: int = 0  # digits drawn from pen paths, for data that is known to be Latin digits


_SMALL_CHANGES = (
    *(Warp(rotate=degrees) for degrees in (10, -10)),
    *(Warp(wider=factor) for factor in (1.2, 0.82)),
    *(Warp(bulge=amount) for amount in (0.2, -0.2)),
    *(Warp(down, right) for down, right in ((1.5, 0), (-1.5, 0), (0, 1.5), (0, -1.5))),
)
# Chosen by cross-validation on the training rows of MNIST and of Fashion-MNIST.
_BEST = {
    "strokes": Preset(
        C=1, gamma_factor=2.2, features=StrokeFeatures(grid=7, blur=0.5, deskew=1), warps=_SMALL_CHANGES, drawn=1000
    ),
    "other": Preset(C=5, gamma_factor=2, features=StrokeFeatures(grid=11, blur=0.65, shade=0.3)),
}


def preset(name: str, kind: str) -> Preset:
    """The preset of this name, for images with this kind of framing."""
    if name == "baseline":
        return Preset()
    if name == "best":
        return _BEST.get(kind, _BEST["other"])
    raise UsageError(f"there is no preset {name!r}. Choose baseline or best.")
