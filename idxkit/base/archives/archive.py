"""Zip and tar files behind one interface."""

import errno
import stat
import tarfile
import weakref
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import IO, Any, NamedTuple

from isal import isal_zlib

from idxkit.base.nodes import Node
from idxkit.base.streams import CHUNK, reading
from idxkit.errors import DataError

MAX_NAME_BYTES = 4096  # Linux's PATH_MAX
RAW_DEFLATE = -15  # zlib's `wbits` for the headerless streams that zip files hold
_ENCRYPTED_FLAG, _UTF8_FLAG, _UNIX = 0x1, 0x800, 3
_DIRECTORY_MAGIC = b"PK\1\2"
_READABLE = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_OTHER_METHODS = {9: "Deflate64", 93: "Zstandard"}


class Entry(NamedTuple):
    size: int
    is_packed: bool
    place: Any  # what its archive finds it by


class Link(NamedTuple):
    target: str
    is_from_top: bool = False  # as a hard link is; a symbolic one starts in its own folder


class UnreadableMember(Exception):
    """A sound member that is packed in a way that is not known here."""


class Archive(ABC):
    """Its methods raise whatever a damaged file makes them; the nodes turn that into a DataError."""

    kind: str  # for messages
    members_can_seek: bool

    def __init__(self, node: Node, depth: int) -> None:
        self.title, self.origin, self.depth = str(node), node.origin, depth
        self.node = node  # which keeps open the archive that this one may lie in
        stack = ExitStack()
        weakref.finalize(self, stack.close)
        with reading(node):
            self.size = node.unpacked.size or 0
            self._file = stack.enter_context(node.unpacked.open())

    @abstractmethod
    def members(self) -> Iterator[tuple[str, Entry | Link]]:
        """Every file and link, by a path that is joined by "/"."""

    @abstractmethod
    def open(self, entry: Entry) -> IO[bytes]: ...

    def content(self, entry: Entry) -> bytes:
        with self.open(entry) as file:
            return file.read(entry.size + 1)


def _zip_path(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG and not name.isascii():
        with suppress(UnicodeError):  # macOS and Linux write UTF-8 without setting the flag that says so
            name = name.encode("cp437").decode()
    if member.create_system == _UNIX and "/" in name:  # there a backslash can be part of a name, as in "\alpha"
        return name
    return name.replace("\\", "/")


class ZipArchive(Archive):
    kind = "zip archive"
    members_can_seek = False  # zipfile seeks by reading from the start

    def members(self) -> Iterator[tuple[str, Entry | Link]]:
        try:
            self._zip = zipfile.ZipFile(self._file)
        except zipfile.BadZipFile as error:
            cause = error.__context__  # zipfile takes a failed read for damage
            raise (cause if isinstance(cause, OSError) and cause.errno == errno.EIO else error) from None
        for member in self._zip.infolist():
            if _DIRECTORY_MAGIC in member.comment + member.extra:  # a wrong length has swallowed the next record
                raise ValueError("its list of members is broken")
            path = _zip_path(member)
            entry = Entry(member.file_size, member.compress_type != zipfile.ZIP_STORED, member)
            is_link = member.create_system == _UNIX and stat.S_ISLNK(member.external_attr >> 16)
            if is_link and entry.size <= MAX_NAME_BYTES:
                yield path, Link(self.content(entry).decode(errors="replace"))
            elif not path.endswith("/"):
                yield path, entry

    def open(self, entry: Entry) -> IO[bytes]:
        member: zipfile.ZipInfo = entry.place
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise UnreadableMember("is encrypted with a password")
        if member.compress_type not in _READABLE:
            method = _OTHER_METHODS.get(member.compress_type, f"method {member.compress_type}")
            raise UnreadableMember(f"is compressed with {method}, which idxkit cannot unpack")
        file = self._zip.open(member)
        if member.compress_type == zipfile.ZIP_DEFLATED:  # zipfile has no public way to choose the inflater
            vars(file)["_decompressor"] = isal_zlib.decompressobj(RAW_DEFLATE)
        return file


class TarArchive(Archive):
    kind = "tar archive"
    members_can_seek = True

    def _check_end(self, offset: int) -> None:
        """tarfile takes a cut or a damaged header for the end, where a sound archive has only zeros."""
        if self.size - offset < tarfile.BLOCKSIZE:
            raise EOFError("it ends before its end mark")
        self._file.seek(offset)
        while block := self._file.read(CHUNK):
            if block.strip(b"\0"):
                raise ValueError(f"its list of members breaks off at byte {offset:,}")

    def members(self) -> Iterator[tuple[str, Entry | Link]]:
        self._tar = tarfile.TarFile(fileobj=self._file, encoding="utf-8", errors="replace")
        while member := self._tar.next():
            vars(self._tar)["members"].clear()  # or it would keep a record of each
            if member.issparse():
                raise DataError(f"{self.title}: stores {member.name!r} in pieces. Unpack it with `tar -xf` first.")
            if member.isfile():
                yield member.name, Entry(member.size, False, member.offset_data)
            elif member.issym() or member.islnk():
                yield member.name, Link(member.linkname, is_from_top=member.islnk())
        self._check_end(self._tar.offset)

    def open(self, entry: Entry) -> IO[bytes]:
        member = tarfile.TarInfo()
        member.size, member.offset_data = entry.size, entry.place
        file = self._tar.extractfile(member)
        assert file is not None
        return file

    def content(self, entry: Entry) -> bytes:
        self._file.seek(entry.place)
        return self._file.read(entry.size)
