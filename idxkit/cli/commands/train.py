"""train."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from idxkit.base.extras import require
from idxkit.cli import options
from idxkit.cli.learning import Learning, after_saving, announce, learning_options, shared_facts
from idxkit.cli.printing import progress, remark, report, result
from idxkit.nn.recipes import PRESETS, SCALINGS, Augmentation


@contextmanager
def _resume_hint(checkpoint: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if checkpoint.exists():
            remark(f"Run the same command with --resume to go on from {checkpoint}.")
        raise


def _augmentation(ctx: click.Context, param: click.Parameter, value: str | None) -> Augmentation | None:
    if value is None:
        return None
    changes: dict[str, Any] = {}
    for part in value.lower().replace(" ", "").split(",") if value != "none" else ():
        name, _, amount = part.partition("=")
        if name not in Augmentation._fields or (name == "flip") == bool(amount):
            raise click.BadParameter(
                f"{part!r} is none of rotate=N, shear=N, scale=N, shift=N, elastic=N, thickness=N, flip."
            )
        limits = options.Number(0, {"rotate": 180, "shear": 60}.get(name, 1))
        changes[name] = name == "flip" or limits.convert(amount, param, ctx)
    return Augmentation(**changes)


@click.command()
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    default="fast",
    show_default=True,
    help="The recipe; the options below change it.",
)
@click.option("--epochs", type=options.POSITIVE, metavar="N", help="May be a fraction.")
@click.option("--batch-size", type=click.IntRange(1), metavar="N", help="Over all processes together.")
@click.option(
    "--lr",
    "--learning-rate",
    "learning_rate",
    type=options.POSITIVE,
    metavar="RATE",
    help="Its peak, where there is a schedule.",
)
@click.option("--hidden", type=options.Sizes("128,64"), metavar="N,N", help="The sizes of the hidden linear layers.")
@click.option("--dropout", type=options.SHARE, metavar="SHARE", help="After each hidden layer.")
@click.option(
    "--validation",
    type=options.SHARE,
    metavar="SHARE",
    help="Hold this share of each class out, and score it every epoch.",
)
@click.option(
    "--scaling", type=click.Choice(SCALINGS), help="Of pixels; fitted on the training rows and saved with the model."
)
@click.option(
    "--augment",
    "augmentation",
    callback=_augmentation,
    metavar="LIST",
    help="none, or such as rotate=10,shear=10,scale=0.1,shift=0.1,elastic=0.03,flip.",
)
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or mps.")
@click.option("--resume", is_flag=True, help="Go on from the checkpoint of an interrupted run.")
@options.plots
@learning_options("DATASET.pt")
def train(learning: Learning, preset: str, device: str, resume: bool, plots: str | None, **how: Any) -> None:
    """Train a network with torch, score it and save it.

    \b
    Examples:
      idxkit train
      idxkit train --preset mlp --epochs 5 --plots figures
    """
    require("torch", "torch")
    from idxkit import nn
    from idxkit.base import suffixes
    from idxkit.metrics import evaluate

    changes = {key: value for key in PRESETS[preset]._fields if (value := how.pop(key, None)) is not None}
    leads = os.environ.get("RANK", "0") == "0"  # under torchrun, one process speaks and writes
    experiment = learning.plan()
    recipe = PRESETS[preset].adapted(mirror_safe=experiment.mirror_safe, **changes)
    target = learning.destination(suffixes.NETWORK, experiment)
    checkpoint = target.path.with_name(f"{target.path.name}.checkpoint")
    if leads:
        announce(experiment)
        target.rules.check_early(target.path)
        figures = None
        if plots:
            from idxkit.cli.figures import Figures

            figures = Figures(plots, learning.force, experiment.files)
        if resume and not checkpoint.exists():
            remark(f"{checkpoint} is not there, so training starts from the beginning.")
    train_network = nn.train
    with progress("Training", leads) as update, _resume_hint(checkpoint):
        start = time.perf_counter()
        model = train_network(
            experiment.train,
            recipe,
            seed=learning.seed,
            device=device,
            checkpoint=checkpoint,
            resume=resume,
            report=lambda share, last: update(
                share, "epoch {epoch:.1f}  loss {loss:.3f}  accuracy {accuracy:.2%}".format(**last)
            ),
        )
        seconds = time.perf_counter() - start
    if not leads:
        return
    with target.rules.applied():
        model.save(target.path)
    model.name = str(target.path)
    checkpoint.unlink(missing_ok=True)
    with after_saving(target.path):
        scored = evaluate(model, experiment.test, strict=False)
        if figures:
            figures.write(experiment.test, scored, model.history)
    validation = model.history[-1].get("validation_accuracy")
    facts = shared_facts(experiment, target.path) | {
        "train_seconds": seconds,
        "preset": preset,
        "epochs": model.recipe.epochs,
        "validation_accuracy": validation,
    }
    lines = report(scored) + ([] if validation is None else [f"Validation accuracy: {validation:.2%}"])
    lines += [
        f"Trained for {model.recipe.epochs:.3g} epochs on {facts['train']} in {seconds:.1f} s",
        f"Saved {target.path}",
    ]
    result(learning.as_json, scored.summary() | facts, *lines)
