"""What a model learns from, and what it is scored on."""

from pathlib import Path
from typing import NamedTuple

from idxkit.base.streams import PathLike, reading
from idxkit.base.workfolder import refuse_half_finished
from idxkit.dataset import Dataset
from idxkit.dataset.units import as_pictures
from idxkit.errors import DataError, shape_text
from idxkit.formats import ReadOptions
from idxkit.selection import split
from idxkit.sources import catalog
from idxkit.sources.loading import Loader

HOLD_OUT = 0.2


class Experiment(NamedTuple):
    train: Dataset
    test: Dataset
    entry: catalog.Entry | None  # the known dataset that the training rows are from

    @property
    def files(self) -> tuple[Path, ...]:
        return self.train.files + self.test.files

    @property
    def latin_digits(self) -> bool:
        return self.entry is not None and self.entry.latin_digits

    @property
    def mirror_safe(self) -> bool:
        return self.entry is not None and self.entry.mirror_safe


def _converted_or_split(name: str, loader: Loader) -> Dataset:
    """The split's CSV file where there is one in the dataset's folder, else the split itself."""
    csv = loader.folder / f"{name}.csv"
    with reading(csv):
        refuse_half_finished(csv.parent, rf"{name}\.csv")
        source = csv if csv.is_file() else name
    data = loader.load(source)
    if data.class_names or loader.options.label_column:
        return data
    return data.replace(class_names=loader.entry.class_names)


def _test_rows(source: PathLike, train: Dataset, loader: Loader) -> Dataset:
    if loader.split_name(source):  # the options describe the user's own files
        return loader._replace(options=ReadOptions()).load(source)
    return loader.for_test(train).load(source)


def _check_scorable(train: Dataset, test: Dataset) -> None:
    if not len(test):
        raise DataError(f"{train.name}: has too few rows to score on. Add more, or name a source with `test=`.")
    test.require_labels("scoring")
    if len(train) and as_pictures(train[:1].images).shape != as_pictures(test[:1].images).shape:
        raise DataError(
            f"{train.name} holds {shape_text(train.image_shape)} images, but {test.name} holds "
            f"{shape_text(test.image_shape)}. Name a matching source with `test=`."
        )


def plan(
    loader: Loader,
    train: PathLike | None = None,
    test: PathLike | None = None,
    *,
    limit: int | None = None,
    seed: int = 0,
) -> Experiment:
    """Any `train` but the training split, with no `test`, is scored on a seeded stratified hold-out.

    `limit` caps the training rows.
    """
    train_split = "train" if train is None else loader.split_name(train)
    learn = _converted_or_split("train", loader) if train is None else loader.load(train)
    learn.require_labels("training")
    if test is not None:
        score = _test_rows(test, learn, loader)
    elif train_split == "train":
        score = _converted_or_split("t10k", loader.for_test(learn))
    else:
        learn, score = split(learn, HOLD_OUT, seed)
        score.name = f"{HOLD_OUT:.0%} of {learn.name}, held out"
    _check_scorable(learn, score)
    if limit is not None:
        learn = learn[:limit]
    return Experiment(learn, score, loader.entry if train_split else None)
