"""Where a conversion goes when no path is given."""

from collections.abc import Sequence
from pathlib import Path

from idxkit.base.streams import PathLike
from idxkit.dataset import Dataset
from idxkit.errors import UsageError
from idxkit.outputs import Output
from idxkit.sources import catalog
from idxkit.sources.loading import split_name

_SUFFIXES = {"csv": ".csv", "npz": ".npz", "parquet": ".parquet", "images": "-pictures", "idx": "-converted"}


def source_stem(source: PathLike) -> str:
    """A source's name without its suffixes: `a/b-images-idx3-ubyte.gz` gives `b`."""
    name = Path(source).resolve().name.lstrip(".").split(".")[0]
    return name.removesuffix("-images").split("-images-idx")[0].strip("-") or "input"


def destination(
    format: str,
    sources: Sequence[str],
    data: Dataset,
    entry: catalog.Entry,
    data_dir: PathLike | None,
    path: PathLike | None,
    force: bool,
    changed: bool,
) -> Output:
    """`path`, else `<data dir>/<dataset>/<split>.csv` and so on.

    Training reads the splits' default files, so these may hold only the split or its first rows:
    nothing `changed` otherwise, and no other source that happens to have the name.
    """
    split = split_name(sources[0], entry)
    stem = split or source_stem(sources[0])
    suffix = "" if format == "idx" and stem not in (*entry.splits, *catalog.SPLIT_ALIASES) else _SUFFIXES[format]
    default = entry.folder(data_dir) / f"{stem}{suffix}"
    allowed = len(sources) == 1 and not changed and (split or format != "csv" or stem not in entry.splits)
    if path is None and not allowed:
        raise UsageError(
            f"name the output with -o. The default path, {default}, takes one source as it is, or its first "
            "rows (--max), since training reads the splits' files from there."
        )
    return Output(
        path or default, force, bool(allowed) and Path(path or default).resolve() == default.resolve(), data.files
    )
