"""What a training command learns from, what it is scored on, and where its model goes."""

from pathlib import Path
from typing import Any, NamedTuple

from idxkit.base.streams import PathLike
from idxkit.dataset import Dataset
from idxkit.dataset.units import as_pictures
from idxkit.destinations import source_stem
from idxkit.errors import DataError, shape_text
from idxkit.outputs import Output
from idxkit.selection import split
from idxkit.sources import catalog
from idxkit.sources.loading import load, split_name

HOLD_OUT = 0.2


class Experiment(NamedTuple):
    train: Dataset
    test: Dataset
    entry: catalog.Entry | None  # the known dataset that the training rows are from
    model_stem: Path

    def output(self, suffix: str, path: PathLike | None = None, force: bool = False) -> Output:
        default = self.model_stem.with_name(self.model_stem.name + suffix)
        is_default = path is None or Path(path).resolve() == default.resolve()
        return Output(path or default, force, is_default, self.train.files + self.test.files)


def _converted_or_split(name: str, entry: catalog.Entry, data_dir: PathLike | None, options: dict[str, Any]) -> Dataset:
    """The split's CSV file where there is one at its default path, else the split itself."""
    csv = entry.folder(data_dir) / f"{name}.csv"
    data = load(csv if csv.is_file() else name, entry.name, data_dir, **options)
    return data if data.class_names or options.get("label_column") else data.replace(class_names=entry.class_names)


def plan(
    train: PathLike | None = None,
    test: PathLike | None = None,
    dataset: str = "mnist",
    data_dir: PathLike | None = None,
    *,
    limit: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Experiment:
    """A `train` path with no `test` is scored on a seeded stratified hold-out. `limit` caps the training rows."""
    entry = catalog.entry(dataset)
    own_data = train is not None and not split_name(train, entry)
    learn = (
        _converted_or_split("train", entry, data_dir, options)
        if train is None
        else load(train, dataset, data_dir, **options)
    )
    learn.require_labels("training")
    for_test = options | {"labels": None, "class_names": learn.class_names}
    if test is not None:
        score = load(test, dataset, data_dir, **(for_test if not split_name(test, entry) else {}))
    elif own_data or split_name(train or "train", entry) != "train":
        learn, score = split(learn, HOLD_OUT, seed)
        score.name = f"{HOLD_OUT:.0%} of {learn.name}, held out"
    else:
        score = _converted_or_split("t10k", entry, data_dir, for_test)
    if not len(score):
        raise DataError(f"{learn.name}: has too few rows to score on. Add more, or name a source with --test.")
    score.require_labels("scoring")
    if len(learn) and as_pictures(learn[:1].images).shape != as_pictures(score[:1].images).shape:
        raise DataError(
            f"{learn.name} holds {shape_text(learn.image_shape)} images, but {score.name} holds "
            f"{shape_text(score.image_shape)}. Name a matching source with --test."
        )
    stem = source_stem(str(train)) if own_data else entry.name
    return Experiment(
        learn if limit is None else learn[:limit], score, None if own_data else entry, entry.folder(data_dir) / stem
    )
