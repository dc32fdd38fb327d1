"""Zip archives deflated by isal on several threads; `zipfile` can only use zlib on one."""

import struct
from collections.abc import Iterable, Mapping
from typing import IO

from isal import isal_zlib

from idxkit.base.parallel import ordered_map

_ZIP64 = 45  # the format version; 64-bit sizes are always written, as np.savez does
_JANUARY_1980 = 0x21
_SEE_ZIP64 = 0xFFFFFFFF
_LAST_BLOCK = b"\x03\x00"


def _deflate(block: memoryview) -> tuple[memoryview, bytes]:
    # A sync flush ends on a byte boundary, so blocks packed apart join into one deflate stream.
    packer = isal_zlib.compressobj(2, wbits=-15)
    return block, packer.compress(block) + packer.flush(isal_zlib.Z_SYNC_FLUSH)


def write_zip(file: IO[bytes], members: Mapping[str, Iterable[memoryview]], compress: bool) -> None:
    directory = b""
    for name, blocks in members.items():
        start, encoded = file.tell(), name.encode("ascii")
        body = file.seek(start + 30 + len(encoded) + 20)
        crc = size = 0
        for block, packed in ordered_map(_deflate, blocks) if compress else ((b, b) for b in blocks):
            crc, size = isal_zlib.crc32(block, crc), size + len(block)
            file.write(packed)
        file.write(_LAST_BLOCK * compress)
        end = file.tell()
        fields = (_ZIP64, 0, 8 * compress, 0, _JANUARY_1980, crc, _SEE_ZIP64, _SEE_ZIP64, len(encoded))
        shared = struct.pack("<5H3IH", *fields)
        file.seek(start)
        file.write(b"PK\3\4" + shared + struct.pack("<H", 20) + encoded)
        file.write(struct.pack("<2H2Q", 1, 16, size, end - body))
        file.seek(end)
        directory += b"PK\1\2" + struct.pack("<H", _ZIP64) + shared
        directory += struct.pack("<4H2I", 28, 0, 0, 0, 0, _SEE_ZIP64) + encoded
        directory += struct.pack("<2H3Q", 1, 24, size, end - body, start)
    start, count, length = file.tell(), len(members), len(directory)
    file.write(directory + b"PK\6\6" + struct.pack("<Q2H2I4Q", 44, _ZIP64, _ZIP64, 0, 0, count, count, length, start))
    file.write(b"PK\6\7" + struct.pack("<IQI", 0, start + length, 1))
    file.write(b"PK\5\6" + struct.pack("<4H2IH", 0, 0, count, count, length, min(start, _SEE_ZIP64), 0))
