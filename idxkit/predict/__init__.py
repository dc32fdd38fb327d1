"""A model's answers for pictures and datasets."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from idxkit import formats
from idxkit.base.arrays import Array
from idxkit.base.parallel import cores
from idxkit.base.streams import PathLike
from idxkit.errors import DataError, shape_text
from idxkit.images.framing import Framing
from idxkit.images.prepare import Prepared, prepare
from idxkit.images.subject import Steps
from idxkit.models.model import Model
from idxkit.predict.answers import Answer, Prediction
from idxkit.sources import catalog

BATCH = 256
TIMED_PICTURES = 9
LONG_JOB_SECONDS = 1.0

Attempt = tuple[str, Prepared | str]  # a path, with its prepared picture or the reason why there is none


def _answers(model: Model, labels: Array, chances: Array | None) -> Iterator[Answer]:
    names = dict(zip(model.info.classes, model.class_names, strict=True))
    for row, label in enumerate(labels.tolist()):
        shares = None if chances is None else dict(zip(model.info.class_names, chances[row].tolist(), strict=True))
        yield Answer(names[label], label, shares)


def _attempt(framing: Framing, plain: bool, multi: bool, path: str, steps: Steps | None = None) -> Attempt:
    try:
        return path, prepare(sys.stdin.buffer if path == "-" else path, framing, path, plain, multi, steps)
    except DataError as error:
        return path, str(error)


def _attempt_all(attempt: Callable[[str], Attempt], paths: list[str]) -> Iterator[Attempt]:
    """Preparation holds the GIL for much of its time, so a long job is spread over processes."""
    sample, rest, seconds = paths[:TIMED_PICTURES], paths[TIMED_PICTURES:], []
    for path in sample:
        start = time.perf_counter()
        result = attempt(path)
        seconds.append(time.perf_counter() - start)
        yield result
    if not rest or "-" in rest or cores() == 1 or sorted(seconds)[len(seconds) // 2] * len(rest) < LONG_JOB_SECONDS:
        yield from map(attempt, rest)
        return
    from joblib import Parallel, delayed

    # Workers outlive this call, and with it the working folder that relative paths mean.
    yield from Parallel(min(cores(), 8), return_as="generator")(
        delayed(_from_folder)(os.getcwd(), attempt, path) for path in rest
    )


def _from_folder(folder: str, attempt: Callable[[str], Attempt], path: str) -> Attempt:
    with contextlib.chdir(folder):
        return attempt(path)


def _answer_pictures(model: Model, batch: list[Attempt], multi: bool = False) -> Iterator[Prediction]:
    images = [image for _, result in batch if isinstance(result, Prepared) for image in result.images]
    answers = _answers(model, *model.classify(np.array(images, np.uint8).reshape(-1, *model.shape)))
    for path, result in batch:
        if isinstance(result, Prepared):
            boxes = tuple(result.boxes) if multi else None
            yield Prediction(path, tuple(islice(answers, len(result.images))), boxes=boxes, glyphs=result.glyphs)
        else:
            yield Prediction(path, error=result)


def predict_pictures(
    model: Model, paths: Iterable[str], plain: bool = False, multi: bool = False
) -> Iterator[Prediction]:
    """A picture that is blank or unreadable gets an `error`, and the others go on."""
    results = _attempt_all(partial(_attempt, model.info.framing, plain, multi), list(paths))
    while batch := list(islice(results, BATCH)):
        yield from _answer_pictures(model, batch, multi)


def explain(model: Model, path: str, plain: bool = False, multi: bool = False) -> tuple[Prediction, Steps]:
    """One picture's prediction, and the picture after each step that it reached."""
    steps: Steps = {}
    _, result = attempt = _attempt(model.info.framing, plain, multi, path, steps)
    if isinstance(result, Prepared):
        steps[f"{shape_text(model.shape)} input"] = np.hstack(result.images)
    return next(_answer_pictures(model, [attempt], multi)), steps


def located(path: str, dataset: str = "mnist", data_dir: PathLike | None = None) -> str:
    """A bare picture name that is not in the working folder is looked for in the data dir, where the sample is."""
    if (
        os.path.splitext(path)[1].lower() in formats.PICTURE_SUFFIXES
        and not os.path.dirname(path)
        and not os.path.exists(path)
    ):
        sample = catalog.entry(dataset).folder(data_dir).parent / path
        return str(sample) if sample.is_file() else path
    return path


def _is_dataset(path: str, entry: catalog.Entry) -> bool:
    if catalog.SPLIT_ALIASES.get(path, path) in entry.splits:
        return True
    if os.path.splitext(path)[1].lower() in formats.PICTURE_SUFFIXES or not os.path.isfile(path):
        return False
    try:
        kind = formats.detect(Path(path))
    except DataError:
        return False
    # Whatever is not recognised counts as CSV, including the rarer picture formats.
    return kind != "images" and (kind != "csv" or any(mark in path.lower() for mark in (".csv", ".tsv", ".txt")))


def _pictures(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        if os.path.isdir(path):
            from idxkit.formats.pictures import pictures_under

            yield from list(pictures_under(path)) or [path]
        else:
            yield path


def predict(
    model: Model,
    paths: Iterable[str],
    dataset: str = "mnist",
    data_dir: PathLike | None = None,
    *,
    plain: bool = False,
    multi: bool = False,
    **options: Any,
) -> Iterator[Prediction]:
    """For pictures, folders of them, "-" (a picture on standard input) and dataset sources, in order."""
    entry = catalog.entry(dataset)
    for are_datasets, group in groupby(paths, lambda path: _is_dataset(path, entry)):
        if not are_datasets:
            yield from predict_pictures(model, _pictures(group), plain, multi)
            continue
        from idxkit.metrics import classify_dataset
        from idxkit.sources.loading import load

        for path in group:
            try:
                results = classify_dataset(model, load(path, dataset, data_dir, **options))
            except DataError as error:
                yield Prediction(path, error=str(error))
            else:
                yield from (Prediction(path, (answer,), row) for row, answer in enumerate(_answers(model, *results)))
