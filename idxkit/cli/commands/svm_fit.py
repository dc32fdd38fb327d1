"""svm-fit."""

import time
from typing import TYPE_CHECKING

import click

from idxkit.cli import options
from idxkit.cli.learning import Learning, after_saving, announce, learning_options, shared_facts
from idxkit.cli.printing import progress, remark, report, result, table
from idxkit.svm.defaults import CACHE_MB, SEARCH_ROWS

if TYPE_CHECKING:
    from idxkit.svm.tuning import Trial


def _gamma(ctx: click.Context, param: click.Parameter, value: str | None) -> float | None:
    return None if value in (None, "scale") else float(options.POSITIVE.convert(value, param, ctx))


def _search_report(trials: list["Trial"]) -> list[str]:
    rows = [[f"{trial.C:g}", f"{trial.gamma:.4g}", f"{trial.accuracy:.2%}", f"{trial.spread:.2%}"] for trial in trials]
    lines = table([["C", "gamma", "accuracy", "spread"], *rows], left=0)
    return [*lines, f"Chose C={trials[0].C:g}, gamma={trials[0].gamma:.4g}", ""]


@click.command("svm-fit")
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
    default=SEARCH_ROWS,
    show_default=True,
    metavar="N",
    help="The most rows that the search uses.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the search on this Dask cluster.")
@click.option(
    "--cache-mb",
    type=click.IntRange(10),
    default=CACHE_MB,
    show_default=True,
    metavar="MB",
    help="Memory to use beyond the data.",
)
@learning_options("DATASET.pkl")
def svm_fit(
    learning: Learning,
    preset: str,
    cost: float | None,
    gamma: float | None,
    search: bool,
    search_rows: int,
    scheduler: str | None,
    cache_mb: int,
) -> None:
    """Fit a support vector classifier, score it and save it.

    \b
    Examples:
      idxkit svm-fit
      idxkit svm-fit --preset best --train drawings.csv
    """
    from idxkit import svm
    from idxkit.base import suffixes
    from idxkit.metrics import evaluate
    from idxkit.svm import fit  # loaded before the clock starts

    if not search:
        options.refuse_idle("without --search", "scheduler", "search_rows")
    experiment = learning.plan()
    announce(experiment)
    path, rules = learning.destination(suffixes.SVC_MODEL, experiment)
    rules.check_early(path)
    facts, lines = shared_facts(experiment, path), []
    if search:
        remark("Searching for C and gamma")
        trials = svm.search(experiment.train, preset, C=cost, gamma=gamma, rows=search_rows, scheduler=scheduler)
        cost, gamma = trials[0].C, trials[0].gamma
        facts |= {"search": [trial._asdict() for trial in trials], "C": cost, "gamma": gamma}
        lines += _search_report(trials)
    with progress("Fitting") as update:
        start = time.perf_counter()
        model = fit(
            experiment.train,
            preset,
            C=cost,
            gamma=gamma,
            latin_digits=experiment.latin_digits,
            cache_mb=cache_mb,
            report=update,
        )
        seconds = time.perf_counter() - start
    with rules.applied():
        model.save(path)
    model.name = str(path)
    with after_saving(path):
        scored = evaluate(model, experiment.test, strict=False)
    vectors = len(model.machine.vectors)
    facts |= {"fit_seconds": seconds, "support_vectors": vectors, "preset": preset}
    lines += [
        *report(scored),
        f"Fitted {facts['rows']:,} rows of {facts['train']} in {seconds:.1f} s: {vectors:,} support vectors",
        f"Saved {path}",
    ]
    if preset == "baseline":
        lines.append("For higher accuracy, try `idxkit svm-fit --preset best`.")
    result(learning.as_json, scored.summary() | facts, *lines)
