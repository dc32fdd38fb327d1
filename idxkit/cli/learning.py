"""What svm-fit and train have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from idxkit.cli import options
from idxkit.cli.printing import remark, remark_on

if TYPE_CHECKING:
    from idxkit.base.suffixes import FileKind
    from idxkit.cli.destinations import Destination
    from idxkit.models.experiment import Experiment
    from idxkit.sources.loading import Loader


class Learning(NamedTuple):
    """The shared options of these commands."""

    train_source: str | None
    test_source: str | None
    limit: int | None
    seed: int
    output: str | None
    force: bool
    loader: "Loader"
    as_json: bool

    def plan(self) -> "Experiment":
        """With the training images in memory, where the clock starts."""
        from idxkit.models.experiment import plan

        experiment = plan(self.loader, self.train_source, self.test_source, limit=self.limit, seed=self.seed)
        experiment.train.images  # noqa: B018
        return experiment

    def destination(self, kind: "FileKind", experiment: "Experiment") -> "Destination":
        from idxkit.cli.destinations import Destination, model_path

        default = model_path(self.train_source, kind, self.loader)
        return Destination.choose(
            self.output, default, kind, self.force, experiment.files, made_from=experiment.train.files
        )


def learning_options(default_output: str) -> options.Decorator:
    return options.stacked(
        click.option(
            "--train", "train_source", metavar="SOURCE", help="[default: train.csv if to-csv wrote it, else the split]"
        ),
        click.option(
            "--test", "test_source", metavar="SOURCE", help="[default: likewise; for your own --train, a hold-out]"
        ),
        click.option("--max", "limit", type=click.IntRange(1), metavar="N", help="Learn from the first N rows only."),
        options.seed,
        options.output(f"[default: {default_output} in the dataset's folder]"),
        options.reading,
        options.gathered("learning", Learning, Learning._fields),
    )


def announce(experiment: "Experiment") -> None:
    for verb, data in (("Training", experiment.train), ("Testing", experiment.test)):
        remark(f"{verb} on {data.name}: {len(data):,} rows")
        remark_on(data)


@contextmanager
def after_saving(path: Path) -> Iterator[None]:
    """Whatever fails from here on, the user is told that the training was not for nothing."""
    try:
        yield
    except BaseException as error:
        error.add_note(f"The model was saved as {path}")
        raise


def shared_facts(experiment: "Experiment", path: Path) -> dict[str, Any]:
    return {
        "rows": len(experiment.train),
        "model": str(path),
        "train": experiment.train.name,
        "test": experiment.test.name,
    }
