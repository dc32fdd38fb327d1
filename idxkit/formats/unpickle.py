"""Reading a joblib or pickle file without running any of it.

Nothing that the file names is imported or called. A known name becomes an inert record, any other
is refused, and arrays are then built here from those records' bytes.
"""

import io
import math
import pickle
import re
import zlib
from collections.abc import Callable, Mapping
from typing import IO, Any, ClassVar, NamedTuple, cast

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.limits import check_unpacked_size
from idxkit.base.streams import CHUNK, Stream
from idxkit.errors import DataError

MAX_DIMENSIONS = 8
ZLIB = b"x"  # how joblib's default compression starts

_ARRAY_PARTS = {
    "joblib.numpy_pickle.NumpyArrayWrapper": "joblib array",
    "numpy.dtype": "dtype",
    "numpy.ndarray": "array class",
    "numpy.core.multiarray._reconstruct": "array",
    "numpy.core.multiarray.scalar": "scalar",
    "numpy.core.numeric._frombuffer": "buffer",
    "_codecs.encode": "placeholder",  # in object arrays that joblib 1.4 wrote
}


class Rules(NamedTuple):
    """What one kind of pickle may hold, and how the rest is refused. Messages follow the file's name."""

    kinds: Mapping[str, str]  # of the records that names other than numpy's become
    unknown_name: Callable[[str], str]
    max_opcodes: int
    too_many_opcodes: str
    max_line: int
    max_unpacked: int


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
    if dtype.hasobject:
        values = np.array([text for text in content if isinstance(text, str)], str)
    else:
        values = np.frombuffer(content, dtype)
    return values.reshape(shape, order=order)


def value_of(item: Any) -> Any:
    """The array or number that a record stands for; anything else as it is."""
    if not isinstance(item, Record):
        return item
    if item.kind == "array":
        _, shape, dtype, fortran, content = item.state
        return _array(content, _dtype(dtype), shape, "F" if fortran else "C")
    if item.kind == "buffer":
        content, dtype, shape, order = item.arguments[:4]
        return _array(content, _dtype(dtype), shape, order)
    if item.kind == "scalar":
        dtype, content = item.arguments
        return _array(content, _dtype(dtype), (), "C").item()
    if item.kind == "joblib array":
        return item.state
    return item


class _ZlibReader(io.RawIOBase):
    def __init__(self, packed: Stream) -> None:
        self._packed, self._unpacker = packed, zlib.decompressobj()

    def readinto(self, buffer: Any) -> int:
        while not self._unpacker.eof:
            packed = self._unpacker.unconsumed_tail or self._packed.read(CHUNK)
            if data := self._unpacker.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not packed and not self._unpacker.eof:
                raise EOFError("it ends before its checksum")
        return 0


class _BoundedFile:
    """What an unpickler reads from. A length that the file claims is checked before anything is allocated."""

    def __init__(self, stream: Stream, rules: Rules) -> None:
        self.rules = rules
        self._file, self._size, self.name = io.BufferedReader(stream), stream.size, stream.name
        self._position = self._opcodes = 0

    def read(self, size: int) -> bytes:
        end = self._position + size
        if self._size is None:
            check_unpacked_size(self.name, end, self.rules.max_unpacked)
        elif end > self._size:
            raise EOFError(f"it needs {end:,} bytes or more, and has {self._size:,}")
        data = self._file.read(max(size, 0))
        if len(data) != size:
            raise EOFError(f"a part of {size:,} bytes has only {len(data):,}")
        self._position = end
        return data

    def readline(self) -> bytes:
        line = self._file.readline(self.rules.max_line)
        if not line.endswith(b"\n"):
            raise ValueError("a name in it has no end")
        self._position += len(line)
        return line

    def count_opcode(self) -> None:
        self._opcodes += 1
        if self._opcodes > self.rules.max_opcodes:
            raise DataError(
                f"{self.name}: is a pickle of more than {self.rules.max_opcodes:,} instructions, "
                f"{self.rules.too_many_opcodes}"
            )

    def finish(self) -> None:
        """A compressed file's checksum is only tested at its end."""
        while self._file.read(CHUNK):
            pass


class _CountingTable(dict[int, Any]):
    """The unpickler looks up every opcode in its table, which makes that the place to count them."""

    def __init__(self, actions: dict[int, Any], file: _BoundedFile) -> None:
        super().__init__(actions)
        self._file = file

    def __getitem__(self, opcode: int) -> Any:
        self._file.count_opcode()
        return super().__getitem__(opcode)


class _Unpickler(pickle._Unpickler):
    """The pure-Python unpickler, which joblib also extends: only there can an opcode be replaced."""

    actions: ClassVar[dict[int, Any]] = dict(pickle._Unpickler.dispatch)
    stack: list[Any]

    def __init__(self, file: _BoundedFile) -> None:
        super().__init__(file)
        self.file = file
        self.dispatch = _CountingTable(self.actions, file)  # type: ignore[misc]

    def find_class(self, module: str, name: str) -> Record:
        full_name = f"{module}.{name}"
        kind = _ARRAY_PARTS.get(full_name.replace("numpy._core", "numpy.core")) or self.file.rules.kinds.get(full_name)
        if kind is None:
            raise DataError(f"{self.file.name}: {self.file.rules.unknown_name(full_name[:80])}")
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
            return np.asarray(value_of(_Unpickler(self.file).load()))
        if wrapper.get("numpy_array_alignment_bytes") is not None:
            padding = self.file.read(1)[0]
            self.file.read(padding)
        size = math.prod(map(int, wrapper["shape"][:MAX_DIMENSIONS])) * dtype.itemsize
        return _array(self.file.read(size), dtype, wrapper["shape"], wrapper["order"])

    def _byte_array(self) -> None:
        """As bytes, since the original allocates whatever length the file claims."""
        pickle._Unpickler.dispatch[pickle.BINBYTES8[0]](self)  # type: ignore[arg-type]

    actions[pickle.REDUCE[0]] = actions[pickle.NEWOBJ[0]] = _call
    actions[pickle.BUILD[0]] = _build
    actions[pickle.BYTEARRAY8[0]] = _byte_array


def _without_zlib(stream: Stream, limit: int) -> Stream:
    if stream.peek(1) != ZLIB:
        return stream
    return Stream(cast(IO[bytes], _ZlibReader(stream)), stream.name, limit)


def unpickle(stream: Stream, rules: Rules) -> Any:
    """Plain values, and a record for each object. The caller reports any exception but DataError as damage."""
    file = _BoundedFile(_without_zlib(stream, rules.max_unpacked), rules)
    content = _Unpickler(file).load()
    file.finish()
    return content
