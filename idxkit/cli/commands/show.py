"""show."""

from typing import TYPE_CHECKING

import click

from idxkit.cli import options
from idxkit.cli.printing import remark_on, result

if TYPE_CHECKING:
    from idxkit.dataset import Dataset
    from idxkit.selection import Example
    from idxkit.sources.loading import Loader

MOST_IMAGES = 400
GRID_IMAGES = 40


def _write_grid(data: "Dataset", shown: list["Example"], output: str, force: bool, as_json: bool) -> None:
    from idxkit import plots
    from idxkit.base import suffixes
    from idxkit.cli.overwriting import Overwriting

    rules = Overwriting(force, data.files)
    with rules.applied():
        plots.save(plots.example_grid(shown), rules.path(output, suffixes.FIGURE))
    rows = [example.row for example in shown]
    result(as_json, {"path": output, "rows": rows}, f"Wrote {len(rows)} images to {output}")


def _print(shown: list["Example"], values: bool, as_json: bool) -> None:
    from idxkit.cli.drawing import as_shades, as_values

    facts, lines = [], []
    for row, name, image in shown:
        facts.append({"row": row, "label": name, "pixels": image.tolist()})
        lines.append(f"Row {row}: {name or 'no label'}")
        lines += as_values(image) if values else as_shades(image)
    result(as_json, facts, *lines)


@click.command()
@click.argument("source", default="train")
@click.argument("rows", metavar="[ROW]...", nargs=-1, type=options.COUNT)
@click.option(
    "--max",
    "limit",
    type=click.IntRange(1, MOST_IMAGES),
    metavar="N",
    help=f"The first N images.  [default: 1; {GRID_IMAGES} with -o]",
)
@click.option("--per-class", is_flag=True, help="The first image of each class.")
@click.option("--values", is_flag=True, help="Print the pixel values.")
@options.output("Write a labelled grid: .png, .jpg, .svg or .pdf.")
@options.reading
def show(
    source: str,
    rows: tuple[int, ...],
    limit: int | None,
    per_class: bool,
    values: bool,
    output: str | None,
    force: bool,
    loader: "Loader",
    as_json: bool,
) -> None:
    """Look at images, in the terminal or as a grid in a picture. Rows count from 0.

    \b
    Examples:
      idxkit show test 0 1
      idxkit show train --per-class -o classes.png
    """
    from idxkit.selection import examples, first_of_each_class

    data = loader.load(source)
    remark_on(data)
    if rows:
        chosen = list(rows)
    elif per_class:
        chosen = first_of_each_class(data)[:MOST_IMAGES]
    else:
        chosen = list(range(len(data))[: limit or (GRID_IMAGES if output else 1)])
    shown = examples(data, chosen)
    if output:
        _write_grid(data, shown, output, force, as_json)
    else:
        _print(shown, values, as_json)
