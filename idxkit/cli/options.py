"""Options that several commands share."""

import math
import os
import re
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from idxkit.outputs import Output

Command = TypeVar("Command", bound=Callable[..., Any])


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda decorated, decorator: decorator(decorated), reversed(decorators), command)


class Sizes(click.ParamType):  # type: ignore[type-arg]
    """Positive whole numbers with x or commas between them."""

    name = "sizes"

    def __init__(self, example: str, fewest: int = 1, most: int = 32) -> None:
        self.example, self.counts = example, range(fewest, most + 1)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, ...]:
        words = re.split(r"\s*[xX,\u00d7]\s*", str(value).strip())
        words *= 2 if len(words) == 1 < self.counts.start else 1
        if len(words) not in self.counts or not all(re.fullmatch(r"[1-9][0-9]{0,5}", word) for word in words):
            self.fail(f"{value!r} is not of the form {self.example}.", param, ctx)
        return tuple(map(int, words))


class Number(click.FloatRange):
    """A range that also keeps out NaN and infinity."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


POSITIVE = Number(min=0, min_open=True)
SHARE = Number(0, 1, max_open=True)
COUNT = click.IntRange(min=0)


def _inherited(default: Any) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """Lets an option stand before the command's name as well as after it."""
    return lambda ctx, param, value: value or (ctx.parent and ctx.parent.params.get(str(param.name))) or default


shared = _together(
    click.option(
        "--dataset",
        metavar="NAME",
        callback=_inherited("mnist"),
        help="A name from `download --list`.  [default: mnist]",
    ),
    click.option(
        "--data-dir", type=click.Path(), callback=_inherited(None), help="[default: $IDXKIT_DATA, else ./data]"
    ),
    click.option("--json", "as_json", is_flag=True, callback=_inherited(False), help="Print one JSON value."),
)
force = click.option("--force", is_flag=True, help="Replace an existing file.")
seed = click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), default=0, show_default=True, help="For everything random."
)
model = click.option(
    "--model",
    "model_path",
    metavar="PATH",
    help="A .pkl, .pt or .onnx file, or `bundled`.  [default: the one trained last]",
)
plots = click.option("--plots", type=click.Path(file_okay=False), help="Write figures to this folder.")


def output(help: str) -> Callable[[Command], Command]:
    return _together(click.option("-o", "--output", type=click.Path(allow_dash=True), help=help), force)


# The names of these are the fields of ReadOptions.
table_reading = _together(
    click.option("--label-column", metavar="WHICH", help="first, last, none, one-hot, a name, or a number from 0."),
    click.option("--shape", type=Sizes("28x28 or 32x32x3"), metavar="HxW", help="The shape of one image."),
    click.option("--scale", type=click.IntRange(1), metavar="N", help="CSV cells are pixels divided by N."),
    click.option(
        "--dtype",
        type=click.Choice(["uint8", "int8", "uint16", "int16", "int32", "int64", "float32", "float64"]),
        metavar="TYPE",
        help="Keep CSV cells as int16, float32 and so on.",
    ),
    click.option("--key", help="In an npz file: a split, IMAGES or IMAGES,LABELS."),
)
reading = _together(
    click.option("--labels", type=click.Path(), help="The labels file of the images."),
    table_reading,
    click.option("--grey", "--gray", "grey", is_flag=True, help="Make pictures grey."),
    click.option("--size", type=Sizes("28x28", 2, 2), metavar="HxW", help="Resize pictures."),
    click.option("--prepare", is_flag=True, help="Make pictures of handwriting look like MNIST."),
)
learning = _together(
    click.option(
        "--train", "train_source", metavar="SOURCE", help="[default: train.csv if to-csv wrote it, else the split]"
    ),
    click.option(
        "--test", "test_source", metavar="SOURCE", help="[default: likewise; for your own --train, a hold-out]"
    ),
    click.option("--max", "limit", type=click.IntRange(1), metavar="N", help="Learn from the first N rows only."),
    seed,
)


def plot_output(folder: str | None, force: bool) -> "Output | None":
    """The --plots folder, checked before the work. Figures that idxkit wrote there earlier are replaced."""
    if folder is None:
        return None
    from idxkit.outputs import Output
    from idxkit.plots import RESULT_FILES

    figures = Output(os.path.join(folder, RESULT_FILES[0]), force, default=True)
    figures.check(RESULT_FILES)
    return figures
