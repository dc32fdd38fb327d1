"""An exported network, run by onnxruntime."""

from pathlib import Path

import numpy as np
import onnxruntime

from idxkit.base.arrays import Array
from idxkit.base.parallel import ordered_map, spans
from idxkit.base.streams import reading
from idxkit.dataset.units import raw_floats
from idxkit.errors import DataError
from idxkit.models.model import Model, ModelInfo, check_version

VERSION = 1
VERSION_KEY, INFO_KEY = "idxkit.version", "idxkit.info"


class OnnxModel(Model):
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1  # blocks run on our own threads
        with reading(path, "model file"):
            self._session = onnxruntime.InferenceSession(
                path.read_bytes(), options, ["CPUExecutionProvider"], enable_fallback=False
            )
            facts = self._session.get_modelmeta().custom_metadata_map
        if INFO_KEY not in facts:
            raise DataError(f"{path}: does not say how its pixels are scaled. Use a file from `idxkit export`.")
        check_version(facts.get(VERSION_KEY), str(VERSION), path)
        self.info = ModelInfo.from_json(facts[INFO_KEY], path)

    def _classify(self, images: Array) -> tuple[Array, Array]:
        def run(span: slice) -> Array:
            with reading(self.name, "model file"):
                (chances,) = self._session.run(None, {"pixels": raw_floats(images[span])})
                return np.reshape(chances, (span.stop - span.start, len(self.info.classes)))

        chances = np.concatenate(list(ordered_map(run, spans(len(images), 50_000 // images[0].size))))
        return chances.argmax(axis=1), chances
