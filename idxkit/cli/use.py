"""evaluate, predict and export: the commands that take a saved model."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from idxkit.cli import options
from idxkit.cli.printing import printable, remark, remark_on, report, result

if TYPE_CHECKING:
    from idxkit.models.model import Model
    from idxkit.predict.answers import Prediction


def _model(path: str | None, dataset: str, data_dir: str | None) -> "Model":
    from idxkit.predict.model_files import load_model

    model = load_model(path, dataset, data_dir)
    remark(f"Using {model.name}")
    return model


@click.command()
@click.argument("source", default="t10k")
@options.model
@options.plots
@options.force
@options.reading
@options.shared
def evaluate(source: str, model_path: str | None, plots: str | None, force: bool, as_json: bool, **how: Any) -> None:
    """Score a model. Prints accuracy, the per-class report and the confusion matrix.

    \b
    Example:
      idxkit evaluate test --plots figures
    """
    from idxkit import metrics
    from idxkit.sources.loading import load

    figures = options.plot_output(plots, force)
    model = _model(model_path, how["dataset"], how["data_dir"])
    data = load(source, **how)
    remark(f"Testing on {data.name}: {len(data):,} rows")
    remark_on(data)
    scored = metrics.evaluate(model, data)
    if figures:
        from idxkit.plots import write_results

        write_results(figures, data, scored, getattr(model, "history", ()))
    result(as_json, scored.summary() | {"model": model.name, "rows": len(data)}, *report(scored, matrix=True))


def _explain(model: "Model", path: str, target: str, force: bool, plain: bool, multi: bool) -> "Prediction":
    from idxkit import plots
    from idxkit.outputs import Output
    from idxkit.predict import explain

    output = Output(target, force, inputs=[Path(path), Path(model.name)])
    output.check()
    prediction, steps = explain(model, path, plain, multi)
    if steps:
        chances = prediction.answers[0].probabilities if len(prediction.answers) == 1 else None
        with output.file() as new:
            plots.save(plots.explanation(steps, chances, f"{Path(path).name}: {prediction.label or 'blank'}"), new)
    return prediction


def _line(prediction: "Prediction", top: int) -> str:
    place = prediction.path if prediction.row is None else f"{prediction.path}:{prediction.row}"
    cells = [place, prediction.label, "-" if prediction.confidence is None else f"{prediction.confidence:.3f}"]
    for answer in prediction.answers if top else ():
        ranked = sorted((answer.probabilities or {}).items(), key=lambda item: -item[1])[:top]
        cells += [f"{name}={chance:.3f}" for name, chance in ranked]
    return "\t".join(map(printable, cells + ["doubtful"] * prediction.doubtful))


def _print(predictions: Iterable["Prediction"], top: int, as_json: bool) -> bool:
    """Whether every picture could be read."""
    objects, sound = [], True
    for prediction in predictions:
        if prediction.error:
            remark(f"Error: {prediction.error}")
            sound = False
        elif prediction.glyphs > len(prediction.answers):
            remark(f"{prediction.path}: seems to hold {prediction.glyphs} digits; --multi reads them all.")
        if as_json:
            objects.append(prediction.as_json())
        elif not prediction.error:
            sys.stdout.write(_line(prediction, top) + "\n")
    if as_json:
        result(True, objects)
    return sound


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True))
@options.model
@click.option(
    "--prep",
    type=click.Choice(["auto", "plain"]),
    default="auto",
    show_default=True,
    help="plain is only grey, invert and resize.",
)
@click.option("--top", type=options.COUNT, default=0, metavar="N", help="Also show the N likeliest classes.")
@click.option("--multi", is_flag=True, help="Read a row of separate digits, left to right.")
@click.option(
    "--explain", type=click.Path(dir_okay=False), metavar="OUT.png", help="Draw each step of one picture's preparation."
)
@options.output("Write Kaggle's ImageId,Label file.")
@options.table_reading
@options.shared
def predict(
    paths: tuple[str, ...],
    model_path: str | None,
    prep: str,
    top: int,
    multi: bool,
    explain: str | None,
    output: str | None,
    force: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Read the digit in a picture, or label a dataset.

    A PATH is a picture, a folder of them, standard input (-) or a SOURCE.
    Prints the path, label and confidence, separated by tabs.

    \b
    Examples:
      idxkit predict photo.jpg --top 3
      idxkit predict test.csv -o submission.csv
    """
    from idxkit import predict as library

    if explain and len(paths) > 1:
        raise click.UsageError("--explain takes one picture.")
    model = _model(model_path, how["dataset"], how["data_dir"])
    paths = tuple(library.located(path, how["dataset"], how["data_dir"]) for path in paths)
    predictions: Iterable[Prediction] = library.predict(model, paths, plain=prep == "plain", multi=multi, **how)
    if explain:
        predictions = [_explain(model, paths[0], explain, force, prep == "plain", multi)]
    if output:
        from idxkit.outputs import Output
        from idxkit.predict.answers import write_submission

        with Output(output, force, inputs=map(Path, [*paths, model.name])).file() as new:
            rows = write_submission(predictions, new)
        result(as_json, {"path": output, "rows": rows}, f"Wrote {rows:,} answers to {output}")
    elif not _print(predictions, top, as_json):
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("network", metavar="[MODEL]", required=False)
@options.model
@options.output("[default: the model's path, ending in .onnx]")
@options.shared
def export(
    network: str | None,
    model_path: str | None,
    output: str | None,
    force: bool,
    dataset: str,
    data_dir: str | None,
    as_json: bool,
) -> None:
    """Write a network as ONNX. Its scaling and class names are inside.

    \b
    Example:
      idxkit export -o digits.onnx
    """
    from idxkit import nn
    from idxkit.outputs import Output
    from idxkit.predict.model_files import trained_last

    path = network or model_path or trained_last(dataset, data_dir, ["pt"])
    if path is None:
        raise click.ClickException("there is no network in the dataset's folder. Run `idxkit train`, or pass --model.")
    target = Output(output or Path(path).with_suffix(".onnx"), force, default=not output, inputs=[Path(path)])
    nn.export(_model(str(path), dataset, data_dir), target)
    result(as_json, {"path": str(target.path), "model": str(path)}, f"Wrote {target.path}")
