"""What the pickle of a model may hold."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from idxkit.base.limits import MAX_UNPACKED_MODEL
from idxkit.base.streams import open_stream
from idxkit.errors import DataError
from idxkit.formats.unpickle import Record, Rules, unpickle, value_of

MAX_OPCODES = 1_000_000  # our own models take a few hundred; a stock one takes two more for each named column
MAX_LINE = 1 << 16  # in a model, a line holds the name of a module or a class

_MODELS = {"idxkit.svm.model.SvmModel": "ours", "sklearn.svm._classes.SVC": "stock"}


def _unknown_name(name: str) -> str:
    return (
        f"refers to {name!r}, which idxkit does not load, since a pickle can run code. "
        "It loads its own models and a plain sklearn.svm.SVC."
    )


def _attribute(item: Any) -> Any:
    value = value_of(item)
    if isinstance(item, Record) and isinstance(value, list):  # an array of objects: names of classes or columns
        return np.array([text for text in value if isinstance(text, str)], str).reshape(len(value))
    return value


def read_record(path: Path) -> Record:
    """The object in a file, with its attributes in `state`. The caller reports any other exception as damage."""
    rules = Rules(
        kinds=_MODELS,
        unknown_name=_unknown_name,
        max_opcodes=MAX_OPCODES,
        too_many_opcodes="past the limit for a model. Make one with `idxkit svm-fit`.",
        max_line=MAX_LINE,
        max_unpacked=MAX_UNPACKED_MODEL,
        max_held=MAX_UNPACKED_MODEL,
        on_disk_above=math.inf,
    )
    with open_stream(path, limit=MAX_UNPACKED_MODEL) as stream:
        record = unpickle(stream, rules)
    if not isinstance(record, Record) or record.kind not in _MODELS.values():
        raise DataError(f"{path}: is a pickle, but holds no model. Make one with `idxkit svm-fit`.")
    record.state = {key: _attribute(item) for key, item in record.state.items()}
    return record
