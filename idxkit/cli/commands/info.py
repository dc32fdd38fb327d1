"""info."""

from typing import TYPE_CHECKING

import click

from idxkit.cli import options
from idxkit.cli.printing import result, table
from idxkit.cli.spelling import respelled
from idxkit.errors import shape_text

if TYPE_CHECKING:
    from idxkit.sources.loading import Loader


@click.command()
@click.argument("source", default="train")
@options.reading
def info(source: str, loader: "Loader", as_json: bool) -> None:
    """Describe a source: format, shape, range and class counts.

    \b
    Example:
      idxkit info test
    """
    from idxkit.sources.describe import describe

    facts = describe(source, loader)
    facts["notes"] = list(map(respelled, facts["notes"]))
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
