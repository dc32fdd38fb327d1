"""Data packed by zlib, as in joblib dumps and MATLAB files."""

import io
from typing import IO, Any, cast

from idxkit.base.streams import Stream

PACKED_BYTES = 1 << 16  # what is left of each read is copied again for every block that it gives


class _ZlibReader(io.RawIOBase):
    def __init__(self, packed: Stream) -> None:
        from isal import isal_zlib

        self._packed, self._unpacker = packed, isal_zlib.decompressobj()

    def readinto(self, buffer: Any) -> int:
        while not self._unpacker.eof:
            packed = self._unpacker.unconsumed_tail or self._packed.read(PACKED_BYTES)
            if data := self._unpacker.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not packed and not self._unpacker.eof:
                raise EOFError("it ends before its checksum")
        return 0


def inflated(packed: Stream, limit: int) -> Stream:
    """Up to `limit` bytes. Whatever follows their checksum is ignored."""
    return Stream(cast(IO[bytes], _ZlibReader(packed)), packed.name, limit)
