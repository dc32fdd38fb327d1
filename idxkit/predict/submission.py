"""Answers as Kaggle's `ImageId,Label` file."""

import codecs
import csv
from collections.abc import Iterable
from typing import IO

from idxkit.base import suffixes
from idxkit.base.staging import atomic
from idxkit.base.streams import PathLike
from idxkit.errors import DataError
from idxkit.predict.answers import Prediction


def _as_text(label: str) -> str:
    """A name that a spreadsheet would run as a formula gets a leading quote."""
    is_number = label.removeprefix("-").isdecimal()
    if label.lstrip().startswith(("=", "+", "-", "@")) and not is_number:
        return f"'{label}"
    return label


def stream_submission(predictions: Iterable[Prediction], file: IO[bytes]) -> int:
    """Returns the number of answers."""
    writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"), lineterminator="\n")
    writer.writerow(["ImageId", "Label"])
    number = 0
    for number, prediction in enumerate(predictions, 1):
        if prediction.error:
            raise DataError(f"{prediction.error} A submission needs an answer for every picture.")
        writer.writerow([number, _as_text(prediction.label)])
    return number


def write_submission(predictions: Iterable[Prediction], path: PathLike) -> int:
    """Returns the number of answers."""
    suffixes.CSV.check_name(path)
    with atomic(path) as file:
        return stream_submission(predictions, file)
