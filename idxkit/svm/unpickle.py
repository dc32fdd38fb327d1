"""Reading a joblib or pickle file without running any of it.

Nothing that the file names is imported or called. A known name becomes an inert record, any other
is refused, and arrays are then built here from those records' bytes.
"""

import math
import pickle
import re
import zlib
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.limits import MAX_UNPACKED_MODEL
from idxkit.base.streams import open_stream
from idxkit.errors import DataError

_KNOWN = {
    "idxkit.svm.model.SvmModel": "ours",
    "sklearn.svm._classes.SVC": "stock",
    "joblib.numpy_pickle.NumpyArrayWrapper": "joblib array",
    "numpy.dtype": "dtype",
    "numpy.ndarray": "array class",
    "numpy.core.multiarray._reconstruct": "array",
    "numpy.core.multiarray.scalar": "scalar",
    "numpy.core.numeric._frombuffer": "buffer",
    "_codecs.encode": "placeholder",  # in object arrays that joblib 1.4 wrote
}


class Record:
    __slots__ = ("arguments", "kind", "state")

    def __init__(self, kind: str, arguments: Any = ()) -> None:
        self.kind, self.arguments = kind, arguments
        self.state: Any = None


def _dtype(record: Record) -> np.dtype[Any]:
    code, order = record.arguments[0], record.state[1]
    if record.kind != "dtype" or not re.fullmatch(r"[<>|=][biufUO][0-9]{1,4}", order + code):
        raise ValueError("it holds an array of an unknown type")
    return np.dtype("O" if code[0] == "O" else order + code)


def _array(content: Any, dtype: np.dtype[Any], shape: Any, order: Any) -> Array:
    values = (
        np.array([text for text in content if isinstance(text, str)], str)
        if dtype.hasobject
        else np.frombuffer(content, dtype)
    )
    return values.reshape(shape, order=order)


def value(item: Any) -> Any:
    """The array or number that a record stands for; anything else as it is."""
    if not isinstance(item, Record):
        return item
    if item.kind == "array":
        _, shape, dtype, fortran, content = item.state
        return _array(content, _dtype(dtype), shape, "F" if fortran else "C")
    if item.kind == "buffer":
        return _array(item.arguments[0], _dtype(item.arguments[1]), *item.arguments[2:4])
    if item.kind == "scalar":
        return _array(item.arguments[1], _dtype(item.arguments[0]), (), "C").item()
    return item.state if item.kind == "joblib array" else item


class _Unpickler(pickle._Unpickler):
    """The pure-Python unpickler, which joblib also extends: only there can an opcode be replaced."""

    dispatch: ClassVar[dict[int, Any]] = dict(pickle._Unpickler.dispatch)
    stack: list[Any]

    def __init__(self, file: BytesIO, content: bytes, path: Path) -> None:
        super().__init__(file)
        self.file, self.content, self.path = file, content, path

    def find_class(self, module: str, name: str) -> Record:
        if (kind := _KNOWN.get(f"{module}.{name}".replace("numpy._core", "numpy.core"))) is None:
            raise DataError(
                f"{self.path}: refers to {f'{module}.{name}'[:80]!r}, which idxkit does not load, since a pickle can "
                "run code. It loads its own models and a plain sklearn.svm.SVC."
            )
        return Record(kind)

    def _call(self) -> None:
        arguments = self.stack.pop()
        self.stack[-1] = Record(self.stack[-1].kind, arguments)

    def _build(self) -> None:
        state, record = self.stack.pop(), self.stack[-1]
        record.state = self._array_that_follows(state) if record.kind == "joblib array" else state

    def _array_that_follows(self, wrapper: dict[str, Any]) -> Array:
        dtype = _dtype(wrapper["dtype"])
        if dtype.hasobject:  # joblib itself would hand these bytes to an unrestricted pickle.load
            return np.asarray(value(_Unpickler(self.file, self.content, self.path).load()))
        if wrapper.get("numpy_array_alignment_bytes") is not None:
            self.file.read(self.file.read(1)[0])
        start, size = self.file.tell(), math.prod(map(int, wrapper["shape"][:8])) * dtype.itemsize
        self.file.seek(start + max(size, 0))
        return _array(memoryview(self.content)[start : start + size], dtype, wrapper["shape"], wrapper["order"])

    def _byte_array(self) -> None:
        """As bytes, since the original allocates whatever length the file claims."""
        pickle._Unpickler.dispatch[pickle.BINBYTES8[0]](self)  # type: ignore[arg-type]

    dispatch[pickle.REDUCE[0]] = dispatch[pickle.NEWOBJ[0]] = _call
    dispatch[pickle.BUILD[0]] = _build
    dispatch[pickle.BYTEARRAY8[0]] = _byte_array


def read_record(path: Path) -> Record:
    """The object in a file, with its attributes in `state`. The caller reports any other exception as damage."""
    with open_stream(path, limit=MAX_UNPACKED_MODEL) as stream:
        content = path.read_bytes() if stream.size else stream.read()
    if content.startswith(b"x"):  # joblib's default compression
        content = zlib.decompressobj().decompress(content, MAX_UNPACKED_MODEL)
    record = _Unpickler(BytesIO(content), content, path).load()
    if not isinstance(record, Record) or record.kind not in ("ours", "stock"):
        raise DataError(f"{path}: is a pickle, but holds no model. Make one with `idxkit svm-fit`.")
    record.state = {key: value(item) for key, item in record.state.items()}
    return record
