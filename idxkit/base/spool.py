"""A nameless temporary file, which the system clears however the process ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from idxkit.base.limits import DiskRoom
from idxkit.base.staging import writing
from idxkit.base.streams import fill


class Spool:
    """Written once from start to end, and read anywhere, from any thread."""

    def __init__(self, declared_bytes: int = 0) -> None:
        import tempfile
        import threading
        import weakref

        self.size = 0
        self._turn = threading.Lock()
        self._title = f"a temporary file in {tempfile.gettempdir()} (set by TMPDIR)"
        with writing(self._title):
            self._room = DiskRoom(tempfile.gettempdir())
            self._room.check(declared_bytes)
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, content: bytes | memoryview) -> int:
        """Returns where `content` starts."""
        with writing(self._title), self.file() as file:
            start = file.seek(self.size)
            self._room.check(start + len(content))
            file.write(content)
            file.flush()
            self.size += len(content)
        return start

    def read_into(self, buffer: Any, offset: int) -> int:
        with self.file() as file:
            file.seek(offset)
            return fill(file, buffer)

    @contextmanager
    def file(self) -> Iterator[IO[bytes]]:
        """The file itself, for one thread at a time."""
        with self._turn:
            yield self._file
