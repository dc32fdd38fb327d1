"""Zip archives, after PKWARE's APPNOTE.TXT. `zipfile` takes longer to open a small picture than to inflate it.

A record at the end points to a directory of the members. That gives each one's sizes, its CRC-32 and the place of its
own header, which its packed bytes follow. A number that is all ones stands for a longer one in a Zip64 record.
"""

import io
import stat
import struct
from collections.abc import Iterator
from typing import Any

from isal import igzip_lib, isal_zlib

from idxkit.base.archives.archive import MAX_NAME_BYTES, STORED, Archive, Entry, Link, Window
from idxkit.base.streams import CHUNK, ZIP
from idxkit.errors import DataError

_END_MAGIC, _LOCATOR_MAGIC, _DIRECTORY_MAGIC = b"PK\x05\x06", b"PK\x06\x07", b"PK\x01\x02"
_END = struct.Struct("<4x H 4x H L L 2x")  # disk, members, the directory's size and offset
_END_64 = struct.Struct("<16x L 12x Q Q Q")  # the same
_LOCATOR = struct.Struct("<4s 4x Q 4x")  # magic, the offset of _END_64
# magic, system, flags, method, CRC, packed size, size, lengths of name, extras and comment, attributes, offset
_DIRECTORY_RECORD = struct.Struct("<4s x B 2x H H 4x L L L H H H 4x L L")
_MEMBER_HEADER = struct.Struct("<4s 22x H H")  # magic, lengths of name and extras
_EXTRA = struct.Struct("<H H")  # tag, length
_MAX_COMMENT = 0xFFFF
_IN_ZIP_64, _ZIP_64_TAG = 0xFFFFFFFF, 1
_ENCRYPTED_FLAG = 1
_UNIX, _DOS_FOLDER = 3, 0x10

_DEFLATE, _BZIP2, _LZMA = 8, 12, 14
_ENCRYPTED = -1  # in place of a method
_READABLE = (STORED, _DEFLATE, _BZIP2, _LZMA)
_UNREADABLE = {
    _ENCRYPTED: "is encrypted with a password",
    9: "is compressed with Deflate64, which idxkit cannot unpack",
    93: "is compressed with Zstandard, which idxkit cannot unpack",
}
_LZMA_HEADER = struct.Struct("<4x B L")  # lc, lp and pb in one byte; the dictionary's size
_PACKED_BLOCK = 1 << 16


class UnreadableMember(Exception):
    """A sound member that is packed in a way that is not known here."""


def is_zip(head: bytes) -> bool:
    """Whether a file that starts with these bytes is a zip archive, which may be empty."""
    return head.startswith((ZIP, _END_MAGIC))


def _path(raw_name: bytes, system: int) -> str:
    try:
        name = raw_name.decode()  # macOS and Linux write UTF-8 without setting the flag that says so
    except UnicodeDecodeError:
        name = raw_name.decode("cp437")
    if system == _UNIX and "/" in name:  # there a backslash can be part of a name, as in a class "\alpha"
        return name
    return name.replace("\\", "/")


def _widened(extras: bytes, numbers: tuple[int, ...]) -> list[int]:
    """`numbers`, with those that did not fit taken from the Zip64 extra field."""
    while extras:
        tag, length = _EXTRA.unpack_from(extras)
        if tag == _ZIP_64_TAG:
            wide = iter(struct.unpack_from(f"<{numbers.count(_IN_ZIP_64)}Q", extras, _EXTRA.size))
            return [next(wide) if number == _IN_ZIP_64 else number for number in numbers]
        extras = extras[_EXTRA.size + length :]
    return list(numbers)


def _check_crc(crc: int, entry: Entry) -> None:
    if crc != entry.crc:
        raise ValueError("it fails its CRC-32 check")


def _decompressor(packed: Window, entry: Entry) -> Any:
    if entry.method == _DEFLATE:
        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE)
    if entry.method == _BZIP2:
        import bz2

        return bz2.BZ2Decompressor()
    import lzma

    bits, dictionary = _LZMA_HEADER.unpack(packed.read(_LZMA_HEADER.size))
    settings = {"lc": bits % 9, "lp": bits // 9 % 5, "pb": bits // 45, "dict_size": min(dictionary, entry.size)}
    return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA1, **settings}])


class _StoredMember(Window):
    """Checks the CRC if it is read from start to end."""

    def __init__(self, archive: Archive, start: int, entry: Entry) -> None:
        super().__init__(archive, start, entry.size)
        self._entry, self._crc, self._checked = entry, 0, 0

    def read(self, size: int = -1) -> bytes:
        is_in_order = self._position == self._checked
        content = super().read(size)
        if is_in_order:
            self._crc, self._checked = isal_zlib.crc32(content, self._crc), self._position
            if self._checked == self._size:
                _check_crc(self._crc, self._entry)
        return content


class _PackedMember(io.RawIOBase):
    """Gives no more than the declared size, and checks the CRC as it gives the last byte."""

    def __init__(self, packed: Window, entry: Entry) -> None:
        self._packed, self._entry = packed, entry
        self._decompressor = _decompressor(packed, entry)
        self._left, self._crc = entry.size, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        wanted = min(len(view), self._left, CHUNK)
        content = b""
        while wanted and not content:
            is_hungry = self._decompressor.needs_input
            block = self._packed.read(_PACKED_BLOCK) if is_hungry else b""
            content = self._decompressor.decompress(block, wanted)
            if is_hungry and not block and not content:
                raise EOFError("it ends before its declared size")
        view[: len(content)] = content
        self._left -= len(content)
        self._crc = isal_zlib.crc32(content, self._crc)
        if not self._left:
            _check_crc(self._crc, self._entry)
        return len(content)

    def close(self) -> None:
        self._packed.close()
        super().close()


class ZipArchive(Archive):
    kind = "zip archive"

    def _directory(self) -> tuple[int, int, int]:
        """The number of members that it declares, and the size and offset of their directory."""
        length = min(self.size, _LOCATOR.size + _END.size + _MAX_COMMENT)
        tail = self.read(self.size - length, length)
        end = tail.rfind(_END_MAGIC, 0, length - _END.size + len(_END_MAGIC))
        if end < 0 or length < _END.size:
            raise EOFError("the list of members at its end is missing")
        disk, count, size, offset = _END.unpack_from(tail, end)
        if end >= _LOCATOR.size:
            magic, place = _LOCATOR.unpack_from(tail, end - _LOCATOR.size)
            if magic == _LOCATOR_MAGIC:
                disk, count, size, offset = _END_64.unpack(self.read(place, _END_64.size))
        if disk:
            raise DataError(f"{self.title}: is one part of a split zip archive. Unpack the parts with 7-Zip first.")
        return count, size, offset

    def members(self) -> Iterator[tuple[str, Entry | Link]]:
        declared, directory_size, directory_offset = self._directory()
        directory = io.BufferedReader(Window(self, directory_offset, directory_size), _PACKED_BLOCK)
        count = 0
        while record := directory.read(_DIRECTORY_RECORD.size):
            if len(record) < _DIRECTORY_RECORD.size or not record.startswith(_DIRECTORY_MAGIC):
                raise ValueError("its list of members is broken")
            _, system, flags, method, crc, packed_size, size, *lengths, attributes, offset = _DIRECTORY_RECORD.unpack(
                record
            )
            name_length, extras_length, comment_length = lengths
            raw_name, extras = directory.read(name_length), directory.read(extras_length + comment_length)
            count += 1
            if _IN_ZIP_64 in (size, packed_size, offset):
                size, packed_size, offset = _widened(extras[:extras_length], (size, packed_size, offset))
            path = _path(raw_name, system)
            if not size and (path.endswith("/") or attributes & _DOS_FOLDER):
                continue
            entry = Entry(offset, size, packed_size, _ENCRYPTED if flags & _ENCRYPTED_FLAG else method, crc, raw_name)
            is_link = system == _UNIX and stat.S_ISLNK(attributes >> 16)
            if is_link and size <= MAX_NAME_BYTES and entry.method in _READABLE:
                yield path, Link(self.content(entry).decode(errors="replace"))
            else:
                yield path, entry
        if count < declared and declared != 0xFFFF:  # old writers let the count wrap, or stop it at its highest
            raise ValueError(f"it declares {declared:,} members and lists {count:,}")

    def _start(self, entry: Entry) -> int:
        """Where a member's packed bytes are."""
        if entry.method not in _READABLE:
            unknown = f"is compressed with method {entry.method}, which idxkit cannot unpack"
            raise UnreadableMember(_UNREADABLE.get(entry.method, unknown))
        header = self.read(entry.offset, _MEMBER_HEADER.size + len(entry.raw_name))
        magic, name_length, extras_length = _MEMBER_HEADER.unpack_from(header)
        if magic != ZIP or not header.endswith(entry.raw_name):
            raise ValueError("its header differs from the list of members")
        return int(entry.offset + _MEMBER_HEADER.size + name_length + extras_length)

    def open(self, entry: Entry) -> io.RawIOBase:
        start = self._start(entry)
        if entry.method == STORED:
            return _StoredMember(self, start, entry)
        return _PackedMember(Window(self, start, entry.packed_size), entry)

    def content(self, entry: Entry) -> bytes:
        if entry.method == STORED:
            content = self.read(self._start(entry), entry.size)
        elif entry.method == _DEFLATE and entry.packed_size <= CHUNK:
            packed = self.read(self._start(entry), entry.packed_size)
            content = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS).decompress(packed, entry.size + 1)
        else:
            return self.open(entry).readall()
        _check_crc(isal_zlib.crc32(content), entry)
        return content

    def verify(self, entry: Entry) -> None:
        with self.open(entry) as file:
            while file.read(CHUNK):
                pass
