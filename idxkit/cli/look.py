"""info, verify and show."""

from typing import Any

import click

from idxkit.cli import options
from idxkit.cli.printing import remark_on, result, table
from idxkit.errors import DataError, shape_text

SHADES = " .:-=+*#%@"


@click.command()
@click.argument("source", default="train")
@options.reading
@options.shared
def info(source: str, as_json: bool, **how: Any) -> None:
    """Describe a source: format, shape, range and class counts.

    \b
    Example:
      idxkit info test
    """
    from idxkit.sources.describe import describe

    facts = describe(source, **how)
    magic = f" (magic {facts['magic']})" if facts["magic"] else ""
    rows = [["File", file] for file in facts["files"]] + [["Note", note] for note in facts["notes"]]
    rows += [
        ["Format", f"{facts['format'] or 'in memory'}{magic}"],
        ["Shape", f"{shape_text(facts['shape'])} {facts['dtype']}"],
        ["Range", "no values" if facts["min"] is None else f"{facts['min']} to {facts['max']}"],
        ["Classes", len(facts["classes"]) if facts["classes"] else "no labels"],
    ]
    counts = table([[f"  {name}", f"{count:,}"] for name, count in (facts["classes"] or {}).items()])
    result(as_json, facts, *table(rows, left=2), *counts)


@click.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--repair", is_flag=True, help="Copy an IDX file to -o with its count corrected.")
@options.output("Where --repair writes.")
@options.reading
@options.shared
def verify(sources: tuple[str, ...], repair: bool, output: str | None, force: bool, as_json: bool, **how: Any) -> None:
    """Check structure, labels and checksums. A fault gets its likely cause.

    \b
    Examples:
      idxkit verify
      idxkit verify own-images-idx3-ubyte --repair -o fixed-images-idx3-ubyte
    """
    from pathlib import Path

    from idxkit.outputs import Output
    from idxkit.sources import verify as library

    if repair or output:
        if not (repair and output and len(sources) == 1):
            raise click.UsageError("--repair takes one IDX file and -o PATH.")
        header = library.repair(sources[0], Output(output, force, inputs=[Path(sources[0])]))
        return result(as_json, {"path": output, "shape": header.shape}, f"Wrote {header} to {output}")
    findings = [finding for source in sources or ("train", "t10k") for finding in library.verify(source, **how)]
    if as_json or any(finding.ok for finding in findings):
        facts = {"ok": all(finding.ok for finding in findings), "findings": [finding._asdict() for finding in findings]}
        result(as_json, facts, *(f"{finding.path}: OK; {finding.message}" for finding in findings if finding.ok))
    if faults := [f"{finding.path}: {finding.message}" for finding in findings if not finding.ok]:
        raise DataError("\n".join(faults))


def _as_text(image: Any, values: bool) -> list[str]:
    import numpy as np

    if values:
        return table(np.atleast_2d(image).reshape(len(image) if image.ndim > 1 else 1, -1).tolist(), left=0)
    grey = np.atleast_2d(np.nan_to_num(image.astype(float), posinf=0, neginf=0))
    grey = grey.reshape(*grey.shape[:2], -1).mean(axis=2)
    grey = grey[:: (stride := -(-grey.shape[1] // 60)), ::stride] - min(grey.min(), 0)
    return [
        "".join(SHADES[level] * 2 for level in row).rstrip()
        for row in np.rint(grey * 9 / (grey.max() or 1)).astype(int)
    ]


@click.command()
@click.argument("source", default="train")
@click.argument("rows", metavar="[ROW]...", nargs=-1, type=options.COUNT)
@click.option(
    "--max", "limit", type=click.IntRange(1, 400), metavar="N", help="The first N images.  [default: 1; 40 with -o]"
)
@click.option("--per-class", is_flag=True, help="The first image of each class.")
@click.option("--values", is_flag=True, help="Print the pixel values.")
@options.output("Write a labelled grid as PNG.")
@options.reading
@options.shared
def show(
    source: str,
    rows: tuple[int, ...],
    limit: int | None,
    per_class: bool,
    values: bool,
    output: str | None,
    force: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Look at images, in the terminal or as a PNG grid. Rows count from 0.

    \b
    Examples:
      idxkit show test 0 1
      idxkit show train --per-class -o classes.png
    """
    from idxkit.dataset import class_name
    from idxkit.dataset.units import as_pictures
    from idxkit.selection import first_of_each_class
    from idxkit.sources.loading import load

    data = load(source, **how)
    remark_on(data)
    chosen = list(rows) or (
        first_of_each_class(data)[:400] if per_class else list(range(min(limit or (40 if output else 1), len(data))))
    )
    if max(chosen, default=0) >= len(data):
        raise DataError(
            f"{data.name}: has {len(data):,} rows, counted from 0, so there is no row {max(chosen, default=0)}."
        )
    images = as_pictures(data[chosen].images)
    names = [None if data.labels is None else class_name(int(data.labels[row]), data.class_names) for row in chosen]
    if output:
        from idxkit import plots
        from idxkit.outputs import Output

        with Output(output, force, inputs=data.files).file() as path:
            plots.save(
                plots.grid(
                    images, [f"{(name or '')[:14]}\nrow {row}" for row, name in zip(chosen, names, strict=True)]
                ),
                path,
            )
        return result(as_json, {"path": output, "rows": chosen}, f"Wrote {len(chosen)} images to {output}")
    shown = list(zip(chosen, names, images, strict=True))
    facts = [{"row": row, "label": name, "pixels": image.tolist()} for row, name, image in shown]
    result(
        as_json,
        facts,
        *(
            line
            for row, name, image in shown
            for line in [f"Row {row}: {name or 'no label'}", *_as_text(image, values)]
        ),
    )
