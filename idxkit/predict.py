"""Any saved model, and its answers for pictures and datasets."""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from idxkit import catalog, formats
from idxkit.arrays import Array
from idxkit.errors import DataError, require, shape_text
from idxkit.images.prepare import Prepared, Steps, prepare
from idxkit.model import Model
from idxkit.parallel import ordered_map
from idxkit.streams import ZIP, PathLike, open_stream

BUNDLED = Path(__file__).with_name("digits.onnx")
DOUBTFUL_BELOW = 0.8
BATCH = 256


def trained_last(dataset: str, data_dir: PathLike | None, suffixes: Iterable[str] = ("pkl", "pt")) -> Path | None:
    folder = catalog.entry(dataset).folder(data_dir)
    trained = [path for suffix in suffixes for path in folder.glob(f"[!.]*.{suffix}") if path.is_file()]
    return max(trained, key=lambda path: path.stat().st_mtime_ns, default=None)


def _default_model(dataset: str, data_dir: PathLike | None) -> Path:
    entry, path = catalog.entry(dataset), trained_last(dataset, data_dir)
    if path is None and not (entry.latin_digits or entry.embedded):
        raise DataError(
            f"{entry.folder(data_dir)}: holds no model. Run `idxkit svm-fit --dataset {entry.name}`, or pass --model."
        )
    return path or BUNDLED


def load_model(path: PathLike | None = None, dataset: str = "mnist", data_dir: PathLike | None = None) -> Model:
    """An SVC (.pkl), a network (.pt or .onnx) or "bundled". Opening one runs no code from it.

    The default is the model trained last in the dataset's folder, else the bundled one.
    """
    file = _default_model(dataset, data_dir) if path is None else BUNDLED if path == "bundled" else Path(path)
    with open_stream(file) as stream:
        head = stream.peek(4)
    model: Model
    if head == ZIP:
        require("torch", "torch")
        from idxkit.nn.model import NetworkModel

        model = NetworkModel.load(file)
    elif head.startswith(b"\x08"):  # an ONNX file's first field
        from idxkit.onnx_model import OnnxModel

        model = OnnxModel(file)
    elif head.startswith((b"\x80", b"x", b"c", b"(")):
        from idxkit.svm.loading import load_svm

        model = load_svm(file)
    else:
        raise DataError(f"{file}: is not a model file. Make one with `idxkit svm-fit` or `idxkit train`.")
    model.name = "the bundled model" if file == BUNDLED else str(file)
    return model


class Answer(NamedTuple):
    name: str
    class_id: int
    probabilities: dict[str, float] | None

    @property
    def confidence(self) -> float | None:
        return self.probabilities[self.name] if self.probabilities else None

    def as_json(self) -> dict[str, Any]:
        label = self.class_id if self.name == str(self.class_id) else self.name
        return {
            "label": label,
            "class_id": self.class_id,
            "confidence": self.confidence,
            "probabilities": self.probabilities,
        }


class Prediction(NamedTuple):
    """For one picture or one row of a dataset. A row of digits has an answer and a box for each."""

    path: str
    answers: tuple[Answer, ...] = ()
    row: int | None = None
    boxes: tuple[tuple[int, int, int, int], ...] | None = None
    error: str | None = None
    glyphs: int = 1

    @property
    def label(self) -> str:
        return "".join(answer.name for answer in self.answers)

    @property
    def confidence(self) -> float | None:
        return min((answer.confidence for answer in self.answers if answer.confidence is not None), default=None)

    @property
    def doubtful(self) -> bool:
        return self.glyphs > len(self.answers) > 0 or (self.confidence or 1) < DOUBTFUL_BELOW

    def as_json(self) -> dict[str, Any]:
        if self.error:
            return {"path": self.path, "label": None, "probabilities": None, "error": self.error}
        facts = self.answers[0].as_json()
        if self.boxes is not None:
            digits = [
                answer.as_json() | {"box": list(box)} for answer, box in zip(self.answers, self.boxes, strict=True)
            ]
            facts = {"label": self.label, "confidence": self.confidence, "probabilities": None, "digits": digits}
        return {
            "path": self.path,
            **({} if self.row is None else {"row": self.row}),
            **facts,
            "doubtful": self.doubtful,
        }


def _answers(model: Model, labels: Array, chances: Array | None) -> Iterator[Answer]:
    names = dict(zip(model.info.classes, model.class_names, strict=True))
    for row, label in enumerate(labels.tolist()):
        shares = None if chances is None else dict(zip(model.info.class_names, chances[row].tolist(), strict=True))
        yield Answer(names[label], label, shares)


def _attempt(
    model: Model, path: str, plain: bool, multi: bool, steps: Steps | None = None
) -> tuple[str, Prepared | str]:
    try:
        return path, prepare(sys.stdin.buffer if path == "-" else path, model.info.framing, path, plain, multi, steps)
    except DataError as error:
        return path, str(error)


def _answer_pictures(
    model: Model, batch: list[tuple[str, Prepared | str]], multi: bool = False
) -> Iterator[Prediction]:
    """For paths, each with its prepared picture or with the reason why there is none."""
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
    results = ordered_map(lambda path: _attempt(model, path, plain, multi), paths)
    while batch := list(islice(results, BATCH)):
        yield from _answer_pictures(model, batch, multi)


def explain(model: Model, path: str, plain: bool = False, multi: bool = False) -> tuple[Prediction, Steps]:
    """One picture's prediction, and the picture after each step that it reached."""
    steps: Steps = {}
    _, result = attempt = _attempt(model, path, plain, multi, steps)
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
        from idxkit.sources import load

        for path in group:
            try:
                results = classify_dataset(model, load(path, dataset, data_dir, **options))
            except DataError as error:
                yield Prediction(path, error=str(error))
            else:
                yield from (Prediction(path, (answer,), row) for row, answer in enumerate(_answers(model, *results)))


def write_submission(predictions: Iterable[Prediction], path: Path) -> int:
    """Kaggle's `ImageId,Label` file. A name that a spreadsheet would run as a formula gets a leading quote."""
    import csv

    number = 0
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["ImageId", "Label"])
        for number, prediction in enumerate(predictions, 1):
            if prediction.error:
                raise DataError(f"{prediction.error} No submission was written.")
            label = prediction.label
            formula = label.lstrip().startswith(("=", "+", "-", "@")) and not label.removeprefix("-").isdecimal()
            writer.writerow([number, "'" * formula + label])
    return number
