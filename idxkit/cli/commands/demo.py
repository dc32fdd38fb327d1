"""demo."""

import json
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import click

from idxkit.cli import options
from idxkit.cli.printing import remark, result, standard_output


def _run(ctx: click.Context, name: str, arguments: list[str]) -> str:
    """What another command prints."""
    root = ctx.find_root()
    assert isinstance(root.command, click.Group)
    command = root.command.commands[name]
    with command.make_context(name, arguments, root) as context, redirect_stdout(StringIO()) as printed:
        command.invoke(context)
    return printed.getvalue()


@click.command()
@options.shared
@click.pass_context
def demo(ctx: click.Context, dataset: str, data_dir: str | None, as_json: bool) -> None:
    """Run download, to-csv, svm-fit and predict, with no network.

    It uses MNIST if that is in the data dir, else scikit-learn's 8 x 8 digits. Its CSV file and its
    model go in a temporary folder, so none of yours is replaced.

    \b
    Example:
      idxkit demo
    """
    import tempfile

    from idxkit.images.handwriting import sample_picture
    from idxkit.sources import catalog
    from idxkit.sources.finding import is_on_disk

    entry = catalog.entry(dataset)
    found = is_on_disk(entry, data_dir) and not entry.embedded
    name = entry.name if found else "digits"
    if found:
        remark(f"Using {name} from {entry.folder(data_dir)}")
    else:
        remark(f"Using digits, scikit-learn's 8 x 8 set, since {entry.name} is not in {entry.folder(data_dir)}")
    facts: dict[str, Any] = {"dataset": name}
    with tempfile.TemporaryDirectory(prefix="idxkit-demo-") as folder:
        picture = Path(folder, "seven.png")
        sample_picture().save(picture)
        steps = {
            "download": ["--from", str(entry.folder(data_dir))] if found else [],
            "to-csv": ["train"],
            "svm-fit": [],
            "predict": [str(picture)],
        }
        setting = ["--dataset", name, "--data-dir", folder]
        for command, arguments in steps.items():
            remark("", " ".join(["$ idxkit", command, *arguments]))
            if as_json:
                facts[command] = json.loads(_run(ctx, command, [*arguments, *setting, "--json"]))
            else:
                printed = _run(ctx, command, [*arguments, *setting])
                with standard_output() as stdout:
                    stdout.write(printed)
    if as_json:
        result(True, facts | {"accuracy": facts["svm-fit"]["accuracy"]})
