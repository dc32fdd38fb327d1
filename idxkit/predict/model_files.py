"""Finding and opening a saved model of any kind."""

import re
from collections.abc import Iterable
from pathlib import Path

from idxkit.base.extras import require
from idxkit.base.streams import ZIP, PathLike, open_stream, reading
from idxkit.base.workfolder import refuse_half_finished
from idxkit.errors import DataError
from idxkit.models.model import Model
from idxkit.sources import catalog

BUNDLED = Path(__file__).with_name("digits.onnx")


def trained_last(dataset: str, data_dir: PathLike | None, suffixes: Iterable[str] = ("pkl", "pt")) -> Path | None:
    folder = catalog.entry(dataset).folder(data_dir)
    with reading(folder):
        refuse_half_finished(folder, r".*\.(pkl|pt)")
    trained = [path for suffix in suffixes for path in folder.glob(f"[!.]*.{suffix}") if path.is_file()]
    return max(trained, key=lambda path: path.stat().st_mtime_ns, default=None)


def _default_model(dataset: str, data_dir: PathLike | None) -> Path:
    entry, path = catalog.entry(dataset), trained_last(dataset, data_dir)
    if path is None and not (entry.latin_digits or entry.embedded):
        raise DataError(
            f"{entry.folder(data_dir)}: holds no model. Run `idxkit svm-fit --dataset {entry.name}`, "
            "or name one with `path=`."
        )
    return path or BUNDLED


def load_model(path: PathLike | None = None, dataset: str = "mnist", data_dir: PathLike | None = None) -> Model:
    """An SVC (.pkl), a network (.pt or .onnx) or "bundled". Opening one runs no code from it.

    The default is the model trained last in the dataset's folder, else the bundled one.
    """
    file = _default_model(dataset, data_dir) if path is None else BUNDLED if path == "bundled" else Path(path)
    with reading(file):
        refuse_half_finished(file.parent, re.escape(file.name))
    with open_stream(file) as stream:
        head = stream.peek(4)
    model: Model
    if head == ZIP:
        require("torch", "torch")
        from idxkit.nn.model import NetworkModel

        model = NetworkModel.load(file)
    elif head.startswith(b"\x08"):  # an ONNX file's first field
        from idxkit.models.onnx_model import OnnxModel

        model = OnnxModel(file)
    elif head.startswith((b"\x80", b"x", b"c", b"(")):
        from idxkit.svm.loading import load_svm

        model = load_svm(file)
    else:
        raise DataError(f"{file}: is not a model file. Make one with `idxkit svm-fit` or `idxkit train`.")
    model.name = "the bundled model" if file == BUNDLED else str(file)
    return model
