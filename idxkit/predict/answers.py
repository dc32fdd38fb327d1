"""What `predict` finds, as records and as JSON."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from idxkit.base.arrays import Array
from idxkit.models.model import Model

DOUBTFUL_BELOW = 0.8


class Answer(NamedTuple):
    name: str
    class_id: int
    probabilities: dict[str, float] | None

    @property
    def confidence(self) -> float | None:
        return self.probabilities[self.name] if self.probabilities else None

    def likeliest(self, count: int) -> list[tuple[str, float]]:
        """The names and probabilities of the `count` likeliest classes, best first."""
        return sorted((self.probabilities or {}).items(), key=lambda item: -item[1])[:count]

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


def answers_of(model: Model, labels: Array, chances: Array | None) -> Iterator[Answer]:
    names = dict(zip(model.info.classes, model.class_names, strict=True))
    for row, label in enumerate(labels.tolist()):
        shares = None if chances is None else dict(zip(model.info.class_names, chances[row].tolist(), strict=True))
        yield Answer(names[label], label, shares)
