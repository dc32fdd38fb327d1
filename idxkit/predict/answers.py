"""What `predict` finds, as records, as JSON and as a Kaggle submission."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from idxkit.errors import DataError

DOUBTFUL_BELOW = 0.8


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
