"""demo."""

import json
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import click

from idxkit.cli import options
from idxkit.cli.printing import remark, result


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
    from idxkit.sources.loading import is_on_disk

    entry, group = catalog.entry(dataset), ctx.find_root()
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
        source = ["--from", str(entry.folder(data_dir))] * found
        for command, *arguments in (["download", *source], ["to-csv", "train"], ["svm-fit"], ["predict", str(picture)]):
            remark("")
            remark(f"$ idxkit {' '.join([command, *arguments])}")
            assert isinstance(group.command, click.Group)
            step = group.command.commands[command]
            arguments += ["--dataset", name, "--data-dir", folder] + ["--json"] * as_json
            with step.make_context(command, arguments, group) as context, redirect_stdout(StringIO()) as printed:
                step.invoke(context)
            if as_json:
                facts[command] = json.loads(printed.getvalue())
            else:
                click.echo(printed.getvalue(), nl=False)
    if as_json:
        result(True, facts | {"accuracy": facts["svm-fit"]["accuracy"]})
