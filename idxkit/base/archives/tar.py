"""Tar archives: V7, ustar, GNU and pax. `tarfile` takes longer over a header than a small picture takes to decode.

A member is a header of 512 bytes, then its content, padded to a multiple of 512. Blocks of zeros end the archive. A
name or size that does not fit the header comes before it, as the content of a member of a special type.
"""

import io
import struct
from collections.abc import Iterator

from idxkit.base.archives.archive import Archive, Entry, Link, Window
from idxkit.base.streams import CHUNK
from idxkit.errors import DataError

BLOCK = 512
_ZEROS = bytes(BLOCK)
_HEADER = struct.Struct("100s 24x 12s 12x 8s c 100s 8s 80x 155s 12x")  # name, size, checksum, type, link, magic, prefix
_MAGIC, _CHECKSUM = slice(257, 265), slice(148, 156)
_POSIX_MAGIC, _GNU_MAGIC = b"ustar\x0000", b"ustar  \0"
_BLANK_CHECKSUM = sum(b" " * 8)  # what the field counts for in its own sum
_BINARY_NUMBER = 0x80  # GNU's mark on a size of 8 GiB or more

_FILES = (b"0", b"\0", b"7")
_HARD_LINK, _SYMBOLIC_LINK, _SPARSE, _CONTINUED = b"1", b"2", b"S", b"M"
_WITHOUT_CONTENT = (_HARD_LINK, _SYMBOLIC_LINK, b"3", b"4", b"5", b"6")  # and devices, folders and pipes
_PAX = (b"x", b"X")
_LONG_NAMES = {b"L": b"path", b"K": b"linkpath"}  # GNU's types, and pax's keys for the same


def _number(field: bytes) -> int:
    if field[0] == _BINARY_NUMBER:
        return int.from_bytes(field[1:])
    return int(field.partition(b"\0")[0].strip() or b"0", 8)


def _has_right_checksum(header: bytes) -> bool:
    field = header[_CHECKSUM]
    try:
        return _number(field) == sum(header.translate(None, b"\0")) - sum(field) + _BLANK_CHECKSUM
    except ValueError:
        return False


def is_tar(head: bytes) -> bool:
    """Whether a file that starts with these bytes, 512 or all that it has, is a tar archive."""
    if head[_MAGIC] in (_POSIX_MAGIC, _GNU_MAGIC):
        return True
    header = head[:BLOCK]
    return len(header) == BLOCK and header.endswith(b"\0") and _has_right_checksum(header)


def _text(field: bytes) -> str:
    raw = field.partition(b"\0")[0]
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def _pax_records(content: bytes) -> dict[bytes, bytes]:
    """Each is "LENGTH KEY=VALUE" and a line break, where LENGTH counts all of that."""
    records, start = {}, 0
    while start < len(content) and content[start]:
        space = content.index(b" ", start)
        end = start + int(content[start:space])
        if end <= space or content[end - 1 : end] != b"\n":
            raise ValueError("an extended header is broken")
        key, _, value = content[space + 1 : end - 1].partition(b"=")
        records[key], start = value, end
    return records


class TarArchive(Archive):
    kind = "tar archive"

    def _after_zeros(self, offset: int) -> int:
        """Where the next block with anything in it starts, as in archives that were joined with `cat`."""
        while offset < self.size:
            part = self.read(offset, min(32 * BLOCK, self.size - offset))
            if rest := part.lstrip(b"\0"):
                return offset + (len(part) - len(rest)) // BLOCK * BLOCK
            offset += len(part)
        return offset

    def _extension(self, kind: bytes, start: int, size: int) -> dict[bytes, bytes]:
        if size > CHUNK:
            raise ValueError(f"an extended header claims {size:,} bytes")
        content = self.read(start, size)
        return _pax_records(content) if kind in _PAX else {_LONG_NAMES[kind]: content}

    def members(self) -> Iterator[tuple[str, Entry | Link]]:
        offset = 0
        extended: dict[bytes, bytes] = {}
        while True:
            header = self.read(offset, BLOCK)
            if header == _ZEROS:
                offset = self._after_zeros(offset)
                if offset == self.size:
                    return
                continue
            if not _has_right_checksum(header):
                raise ValueError(f"the header at byte {offset:,} fails its checksum")
            name, size_field, _, kind, target, magic, prefix = _HEADER.unpack(header)
            size = int(extended[b"size"]) if b"size" in extended else _number(size_field)
            if size < 0:
                raise ValueError(f"the header at byte {offset:,} has a negative size")
            start = offset = offset + BLOCK
            if kind not in _WITHOUT_CONTENT:
                offset += size + -size % BLOCK
            if kind in _PAX or kind in _LONG_NAMES:
                extended |= self._extension(kind, start, size)
                continue

            if magic == _POSIX_MAGIC and prefix[0]:
                name = prefix.partition(b"\0")[0] + b"/" + name
            path = _text(extended.get(b"path", name))
            if kind in (_SPARSE, _CONTINUED) or b"GNU.sparse.major" in extended or b"GNU.sparse.size" in extended:
                raise DataError(f"{self.title}: stores {path!r} in pieces. Unpack it with `tar -xf` first.")
            if kind in _FILES and not path.endswith("/"):
                yield path, Entry(start, size, size)
            elif kind in (_HARD_LINK, _SYMBOLIC_LINK):
                yield path, Link(_text(extended.get(b"linkpath", target)), is_from_top=kind == _HARD_LINK)
            extended = {}

    def open(self, entry: Entry) -> io.RawIOBase:
        return Window(self, entry.offset, entry.size)

    def content(self, entry: Entry) -> bytes:
        return self.read(entry.offset, entry.size)

    def verify(self, entry: Entry) -> None:
        """Tar has no checksum of content."""
