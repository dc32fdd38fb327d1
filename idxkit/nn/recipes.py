"""Presets: everything that one training run differs in from another, as data."""

from typing import Any, NamedTuple

SCALINGS = ("none", "256", "255", "min-max", "standard", "robust")


class Conv(NamedTuple):
    width: int
    kernel: int = 3
    stride: int = 1
    padding: int = 0
    pool: bool = False


class Augmentation(NamedTuple):
    """The largest change of each kind; every image draws its own."""

    rotate: float = 0  # degrees
    shear: float = 0  # degrees
    scale: float = 0  # share of the size
    shift: float = 0  # share of the side
    elastic: float = 0  # share of the side
    thickness: float = 0  # 1 is a pixel on each side of a stroke
    flip: bool = False


class Recipe(NamedTuple):
    convs: tuple[Conv, ...] = ()
    hidden: tuple[int, ...] = ()
    dropout: float = 0
    batch_norm: bool = False
    xavier: bool = False  # for the last layer
    scaling: str = "255"
    epochs: float = 1
    min_steps: int = 0  # small datasets get more epochs, up to this many steps
    batch_size: int = 256
    learning_rate: float = 0.01  # Adam's
    betas: tuple[float, float] = (0.9, 0.999)
    muon_rate: float = 0  # if set, Muon trains the inner weights, at this multiple of the learning rate
    weight_decay: float = 0
    one_cycle: bool = False
    smoothing: float = 0
    validation: float = 0
    augmentation: Augmentation = Augmentation()
    gentle: bool = False  # use GENTLE where `min_steps` would show a small dataset many times unchanged
    drawn: float = 0  # digits drawn from pen paths, as a share of the training rows

    def adapted(self, mirror_safe: bool = False, **changes: Any) -> "Recipe":
        """With `changes` taken literally. Where a mirrored image keeps its class, flips replace warps."""
        recipe = self._replace(augmentation=MIRRORED) if mirror_safe and any(self.augmentation) else self
        return recipe._replace(
            min_steps=0 if "epochs" in changes else recipe.min_steps,
            gentle=recipe.gentle and "augmentation" not in changes,
            **changes,
        )


_OURS = Recipe(batch_norm=True, one_cycle=True, smoothing=0.1, min_steps=230, gentle=True)
_LONG = _OURS._replace(betas=(0.85, 0.99), muon_rate=6, weight_decay=0.03, min_steps=600)
# For datasets whose classes look the same in a mirror: photographs of things rather than writing.
MIRRORED = Augmentation(shift=0.055, flip=True)
GENTLE = Augmentation(rotate=8, scale=0.08, shift=0.05)

PRESETS = {
    "fast": _OURS._replace(
        convs=(Conv(32, 6, stride=2), Conv(32, pool=True), Conv(64)),
        hidden=(128,),
        epochs=1.25,
        learning_rate=0.02,
        betas=(0.7, 0.9),
        muon_rate=7.5,
    ),
    "best": _LONG._replace(
        convs=(
            Conv(32, padding=1),
            Conv(64, padding=1, pool=True),
            Conv(64, padding=1),
            Conv(128, padding=1, pool=True),
            Conv(128, padding=1),
            Conv(128, padding=1, pool=True),
        ),
        epochs=8,
        augmentation=Augmentation(rotate=12, shear=8, scale=0.12, shift=0.07, elastic=0.03),
    ),
    "handwriting": _LONG._replace(
        convs=(Conv(32, 5, pool=True), Conv(64, padding=1), Conv(64, pool=True), Conv(96)),
        hidden=(96,),
        epochs=14,
        augmentation=Augmentation(rotate=14, shear=18, scale=0.16, shift=0.07, elastic=0.04, thickness=0.7),
        drawn=0.25,
    ),
    "linear": Recipe(scaling="none", epochs=50, batch_size=64),
    "mlp": Recipe(hidden=(64, 32), epochs=30, batch_size=128, learning_rate=1e-3, validation=0.3),
    "deep-mlp": Recipe(hidden=(512, 256, 128, 64), dropout=0.2, epochs=25, learning_rate=1e-4, validation=0.2),
    "cnn": Recipe(
        convs=(Conv(16, 5, padding=2, pool=True), Conv(32, 5, padding=2, pool=True)),
        xavier=True,
        epochs=10,
        batch_size=100,
    ),
}
