"""svm-fit."""

import time
from typing import Any

import click

from idxkit.cli import options
from idxkit.cli.learning import announced_plan, shared_facts
from idxkit.cli.printing import progress, remark, report, result, table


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
    experiment = announced_plan(**how)
    target = experiment.output(".pkl", output, force)
    target.check_writable()
    facts, lines = shared_facts(experiment, target.path), []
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
