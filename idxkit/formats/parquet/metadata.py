"""What Hugging Face's `datasets`, pandas and idxkit note in a Parquet schema's metadata."""

import json
import re
from collections.abc import Sequence
from typing import Any

from idxkit.dataset import Dataset

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def _noted(schema: Any, key: bytes) -> Any:
    return json.loads((schema.metadata or {}).get(key, "{}"))


def _distinct(names: Sequence[str]) -> list[str]:
    """`datasets` refuses a name that comes twice, so gaps are told apart by their numbers."""
    taken = set(names)
    result = []
    for label, name in enumerate(names):
        if not name:
            name = str(label)
            while name in taken:
                name += "_"
            taken.add(name)
        result.append(name)
    return result


def class_labels(schema: Any) -> dict[str, list[str]]:
    """The names in each ClassLabel column. In those columns alone, -1 means no label."""
    features = _noted(schema, b"huggingface").get("info", {}).get("features") or {}
    return {
        column: [str(name) for name in feature["names"]]
        for column, feature in features.items()
        if isinstance(feature, dict) and isinstance(feature.get("names"), list)
    }


def class_names(schema: Any) -> dict[str, list[str]]:
    """For each column that has them. idxkit's own note holds unless `datasets` has since been given other names."""
    found = class_labels(schema)
    for column, noted in _noted(schema, b"idxkit").get("class_names", {}).items():
        names = [str(name) for name in noted]
        if column not in found or found[column] == _distinct(names):
            found[column] = names
    return found


def is_unnamed_index(name: str) -> bool:
    return _UNNAMED_INDEX.fullmatch(name) is not None


def metadata_for(data: Dataset) -> dict[str, str]:
    """For a file with the columns "image" and, if `data` has labels, "label"."""
    features: dict[str, Any] = {"image": {"_type": "Image"}}
    metadata = {}
    if data.labels is not None:
        names = data.class_names or []
        # A ClassLabel has no value past its names, and takes -1 for a missing label.
        if names and data.labels.min(initial=0) >= 0 and data.labels.max(initial=0) < len(names):
            features["label"] = {"names": _distinct(names), "_type": "ClassLabel"}
        else:
            features["label"] = {"dtype": "int64", "_type": "Value"}
        if names and features["label"].get("names") != names:
            metadata["idxkit"] = json.dumps({"class_names": {"label": names}})
    return {"huggingface": json.dumps({"info": {"features": features}})} | metadata
