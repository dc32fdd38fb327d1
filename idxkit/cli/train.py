"""svm-fit and train."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from idxkit.cli import options
from idxkit.cli.printing import progress, remark, remark_on, report, result, table
from idxkit.errors import require
from idxkit.nn.recipes import PRESETS, SCALINGS, Augmentation

if TYPE_CHECKING:
    from idxkit.experiment import Experiment


def _plan(train_source: str | None, test_source: str | None, shown: bool = True, **how: Any) -> "Experiment":
    from idxkit.experiment import plan

    experiment = plan(train_source, test_source, **how)
    for verb, data in (("Training", experiment.train), ("Testing", experiment.test)) if shown else ():
        remark(f"{verb} on {data.name}: {len(data):,} rows")
        remark_on(data)
    experiment.train.images  # noqa: B018 (read now, since the clock starts with the data in memory)
    return experiment


def _facts(experiment: "Experiment", path: Path) -> dict[str, Any]:
    return {
        "rows": len(experiment.train),
        "model": str(path),
        "train": experiment.train.name,
        "test": experiment.test.name,
    }


def _gamma(ctx: click.Context, param: click.Parameter, value: str | None) -> float | None:
    return None if value in (None, "scale") else float(options.POSITIVE.convert(value, param, ctx))


@click.command("svm-fit")
@options.learning
@click.option(
    "--preset",
    type=click.Choice(["baseline", "best"]),
    default="baseline",
    show_default=True,
    help="best uses stroke-direction features.",
)
@click.option("-C", "cost", type=options.POSITIVE, metavar="C", help="The cost of a margin violation.  [baseline: 1]")
@click.option("--gamma", callback=_gamma, metavar="GAMMA", help="For pixels over 256.  [baseline: scale]")
@click.option("--search", is_flag=True, help="Choose C and gamma by cross-validation on the training rows.")
@click.option(
    "--search-rows",
    type=click.IntRange(10),
    default=12_000,
    show_default=True,
    metavar="N",
    help="The most rows that the search uses.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the search on this Dask cluster.")
@click.option(
    "--cache-mb",
    type=click.IntRange(10),
    default=1000,
    show_default=True,
    metavar="MB",
    help="Memory to use beyond the data.",
)
@options.output("[default: DATASET.pkl in the dataset's folder]")
@options.reading
@options.shared
def svm_fit(
    preset: str,
    cost: float | None,
    gamma: float | None,
    search: bool,
    search_rows: int,
    scheduler: str | None,
    cache_mb: int,
    output: str | None,
    force: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Fit a support vector classifier, score it and save it.

    \b
    Examples:
      idxkit svm-fit
      idxkit svm-fit --preset best --train drawings.csv
    """
    from idxkit import svm
    from idxkit.metrics import evaluate

    if scheduler and not search:
        raise click.UsageError("--scheduler goes with --search.")
    experiment = _plan(**how)
    target = experiment.output(".pkl", output, force)
    target.check_writable()
    facts, lines = _facts(experiment, target.path), []
    if search:
        remark("Searching for C and gamma")
        trials = svm.search(experiment.train, preset, C=cost, gamma=gamma, rows=search_rows, scheduler=scheduler)
        cost, gamma = trials[0][:2]
        facts |= {"search": [trial._asdict() for trial in trials], "C": cost, "gamma": gamma}
        rows = [
            [f"{trial.C:g}", f"{trial.gamma:.4g}", f"{trial.accuracy:.2%}", f"{trial.spread:.2%}"] for trial in trials
        ]
        lines += [
            *table([["C", "gamma", "accuracy", "spread"], *rows], left=0),
            f"Chose C={cost:g}, gamma={gamma:.4g}",
            "",
        ]
    latin_digits, fit = bool(experiment.entry and experiment.entry.latin_digits), svm.fit
    with progress("Fitting") as update:
        start = time.perf_counter()
        model = fit(
            experiment.train, preset, C=cost, gamma=gamma, latin_digits=latin_digits, cache_mb=cache_mb, report=update
        )
        seconds = time.perf_counter() - start
    model.save(target)
    model.name = str(target.path)
    scored = evaluate(model, experiment.test, strict=False)
    vectors = len(model.machine.vectors)
    lines += [
        *report(scored),
        f"Fitted {facts['rows']:,} rows of {facts['train']} in {seconds:.1f} s: {vectors:,} support vectors",
        f"Saved {target.path}",
    ]
    lines += ["For higher accuracy, try `idxkit svm-fit --preset best`."] * (preset == "baseline")
    result(
        as_json,
        scored.summary() | facts | {"fit_seconds": seconds, "support_vectors": vectors, "preset": preset},
        *lines,
    )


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
@options.learning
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
@options.output("[default: DATASET.pt in the dataset's folder]")
@options.reading
@options.shared
def train(
    preset: str,
    device: str,
    resume: bool,
    plots: str | None,
    output: str | None,
    force: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Train a network with torch, score it and save it.

    \b
    Examples:
      idxkit train
      idxkit train --preset mlp --epochs 5 --plots figures
    """
    require("torch", "torch")
    from idxkit import nn
    from idxkit.metrics import evaluate

    changes = {key: value for key in PRESETS[preset]._fields if (value := how.pop(key, None)) is not None}
    leads = os.environ.get("RANK", "0") == "0"  # under torchrun, one process speaks and writes
    experiment = _plan(shown=leads, **how)
    recipe = PRESETS[preset].adapted(mirror_safe=bool(experiment.entry and experiment.entry.mirror_safe), **changes)
    target = experiment.output(".pt", output, force)
    checkpoint = target.path.with_name(f"{target.path.name}.checkpoint")
    if leads:
        target.check_writable()
        figures = options.plot_output(plots, force)
        if resume and not checkpoint.exists():
            remark(f"{checkpoint} is not there, so training starts from the beginning.")
    train_network = nn.train
    with progress("Training", leads) as update:
        start = time.perf_counter()
        model = train_network(
            experiment.train,
            recipe,
            seed=how["seed"],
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
    model.save(target)
    model.name = str(target.path)
    checkpoint.unlink(missing_ok=True)
    scored = evaluate(model, experiment.test, strict=False)
    if figures:
        from idxkit.plots import write_results

        write_results(figures, experiment.test, scored, model.history)
    validation = model.history[-1].get("validation_accuracy")
    facts = _facts(experiment, target.path) | {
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
    result(as_json, scored.summary() | facts, *lines)
