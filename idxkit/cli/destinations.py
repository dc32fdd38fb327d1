"""Where an output goes when no path is given."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from idxkit.base import suffixes
from idxkit.cli.overwriting import Overwriting
from idxkit.cli.receipts import Job
from idxkit.formats.idx_names import spelling_key
from idxkit.sources import catalog
from idxkit.sources.loading import Loader, is_pipe

_ENDINGS = {"images": "-pictures", "idx": "-converted"}  # any other format's is its suffix


def source_stem(source: str) -> str:
    """A source's name without what only gives its format: `scan.2023.csv.gz` gives `scan.2023`."""
    if is_pipe(source):
        return "input"
    path = Path(suffixes.unpacked_name(os.path.abspath(source)))
    has_format_suffix = path.suffix.lower() in suffixes.MEANINGFUL | {".txt"}
    name = re.sub(r"-images$|(-images)?[-.]idx\d+(-[a-z]+)?$", "", path.stem if has_format_suffix else path.name)
    return name.strip(".-") or "input"


def _is_the_datasets_own(stem: str, entry: catalog.Entry) -> bool:
    """Whether IDX files of this name would be taken for those of a split."""
    files = [name for split in entry.splits.values() for name in (split.images, split.labels)]
    return stem in (*entry.splits, *catalog.SPLIT_ALIASES) or spelling_key(stem) in map(spelling_key, files)


def conversion_path(format: str, source: str, loader: Loader) -> Path:
    """`<data dir>/<dataset>/train.csv` and so on."""
    stem = loader.split_name(source) or source_stem(source)
    if (
        format == "idx"
        and not _is_the_datasets_own(stem, loader.entry)
        and Path(stem).suffix.lower() not in suffixes.MEANINGFUL
    ):
        return loader.folder / stem
    return loader.folder / (stem + _ENDINGS.get(format, f".{format}"))


def model_path(train_source: str | None, kind: suffixes.FileKind, loader: Loader) -> Path:
    """`<data dir>/<dataset>/<dataset>.pkl`, or named after the user's own training source."""
    if train_source is None or loader.split_name(train_source):
        return loader.folder / (loader.entry.name + kind.suffixes[0])
    return loader.folder / (source_stem(train_source) + kind.suffixes[0])


class Destination(NamedTuple):
    path: Path
    rules: Overwriting

    @classmethod
    def choose(
        cls,
        given: str | None,
        default: Path | None,
        kind: suffixes.FileKind,
        force: bool,
        inputs: tuple[Path, ...],
        *,
        ignoring: str | None = None,
        made_from: Iterable[Path] = (),
    ) -> Self:
        """`given`, else `default`. The default path keeps its rules even where the user types it out.

        `ignoring` and `made_from` are as for `Job.running`.
        """
        chosen = default if given is None else given
        assert chosen is not None
        is_default = default is not None and os.path.realpath(chosen) == os.path.realpath(default)
        rules = Overwriting(force, inputs, Job.running(ignoring, made_from) if is_default else None)
        return cls(rules.path(chosen, kind), rules)
