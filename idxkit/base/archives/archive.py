"""What the archive formats share: one open file, and members that are parts of it."""

import io
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

from idxkit.base.nodes import Node
from idxkit.base.streams import reading

STORED = 0  # zip's number for no compression
MAX_NAME_BYTES = 4096  # Linux's PATH_MAX


class Entry(NamedTuple):
    """Where a member lies, and how it is packed."""

    offset: int
    size: int
    packed_size: int
    method: int = STORED
    crc: int = 0
    raw_name: bytes = b""


class Link(NamedTuple):
    target: str
    is_from_top: bool = False  # as a hard link is; a symbolic one starts in its own folder


class Archive(ABC):
    """Its methods raise whatever a damaged file makes them; the nodes turn that into a DataError."""

    kind: str  # for messages

    def __init__(self, node: Node, depth: int) -> None:
        self.title, self.origin, self.depth = str(node), node.origin, depth
        self._turn = threading.Lock()
        stack = ExitStack()
        weakref.finalize(self, stack.close)
        with reading(node):
            self._file = stack.enter_context(node.unpacked.open())
            self.size = self._file.seek(0, os.SEEK_END)

    def read(self, offset: int, count: int) -> bytes:
        if offset + count <= self.size:
            with self._turn:
                self._file.seek(offset)
                content = self._file.read(count)
            if len(content) == count:
                return content
        raise EOFError(f"it has {self.size:,} bytes and needs at least {offset + count:,}")

    @abstractmethod
    def members(self) -> Iterator[tuple[str, Entry | Link]]:
        """Every file and link, by a path that is joined by "/"."""

    @abstractmethod
    def open(self, entry: Entry) -> io.RawIOBase:
        """It can seek if the member is stored as it is."""

    @abstractmethod
    def content(self, entry: Entry) -> bytes:
        """All of a small member, at less cost than `open`."""

    @abstractmethod
    def verify(self, entry: Entry) -> None:
        """Check a member for a reader that will seek, and so may never pass its checksum."""


class Window(io.RawIOBase):
    """A part of an archive, with a position of its own."""

    def __init__(self, archive: Archive, start: int, size: int) -> None:
        self._archive, self._start, self._size = archive, start, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError("it points before its own start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._position
        if left <= 0:
            return b""
        content = self._archive.read(self._start + self._position, left if size < 0 else min(size, left))
        self._position += len(content)
        return content

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        content = self.read(len(view))
        view[: len(content)] = content
        return len(content)

    def close(self) -> None:
        vars(self).pop("_archive", None)  # a closed reader must not keep the user's file open
        super().close()
