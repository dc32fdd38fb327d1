"""download."""

import click

from idxkit.cli import options
from idxkit.cli.printing import progress, remark, result, table


def _list(data_dir: str | None, as_json: bool) -> None:
    from idxkit.sources import catalog
    from idxkit.sources.finding import is_on_disk

    known = [
        {
            "name": entry.name,
            "on_disk": is_on_disk(entry, data_dir),
            "train": entry.splits["train"].rows,
            "test": entry.splits["t10k"].rows,
            "title": entry.title,
            "licence": entry.licence,
            "citation": entry.citation,
        }
        for entry in catalog.entries().values()
    ]
    rows = [
        [row["name"], row["title"], "yes" if row["on_disk"] else "no", f"{row['train']:,}", f"{row['test']:,}"]
        for row in known
    ]
    result(as_json, known, *table([["dataset", "what it holds", "on disk", "train", "test"], *rows], left=3))


@click.command()
@click.argument("name", metavar="[DATASET]", required=False)
@click.option(
    "--mirror", "mirrors", metavar="URL", multiple=True, help="Use this in place of the built-in URLs; may be repeated."
)
@click.option("--from", "source", type=click.Path(), help="Import from a folder or archive on disk.")
@click.option("--list", "listing", is_flag=True, help="Show the known datasets, and which are on disk.")
@click.option("--all-splits", is_flag=True, help="Also get optional splits (qmnist's nist).")
@click.option(
    "--timeout", type=options.POSITIVE, metavar="SECONDS", help="How long a mirror may stay silent.  [default: 15]"
)
@options.shared
def download(
    name: str | None,
    mirrors: tuple[str, ...],
    source: str | None,
    listing: bool,
    all_splits: bool,
    timeout: float | None,
    dataset: str,
    data_dir: str | None,
    as_json: bool,
) -> None:
    """Fetch, verify and unpack a dataset.

    \b
    Examples:
      idxkit download fashion-mnist
      idxkit download --from ~/Downloads/archive.zip
    """
    if listing:
        return _list(data_dir, as_json)
    if source and mirrors:
        raise click.UsageError("--from and --mirror cannot go together.")
    from idxkit import download as library
    from idxkit.sources import catalog

    entry = catalog.entry(name or dataset)
    with progress("Downloading") as update:
        outcome = library.download(
            entry.name,
            data_dir,
            mirrors=mirrors,
            source=source,
            all_splits=all_splits,
            timeout=timeout or library.TIMEOUT,
            progress=lambda file, have, size: update(have / size, file),
        )
    for file in outcome.unverified:
        remark(f"{file}: no checksum of its content is published, so only its header and counts were checked.")
    facts = {
        "dataset": entry.name,
        "folder": str(outcome.folder),
        "files": outcome.files,
        "unverified": outcome.unverified,
    }
    lines = table([[outcome.folder / file, state] for file, state in outcome.files.items()], left=2)
    result(
        as_json,
        facts | {"licence": entry.licence, "citation": entry.citation},
        *lines,
        f"Licence: {entry.licence}",
        f"Cite: {entry.citation}",
    )
