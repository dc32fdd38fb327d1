"""Binary streams: gzip, xz and bzip2 found by content, bounded expansion, and reads that never come up short."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from idxkit.base.limits import MAX_UNPACKED, MAX_UNPACKED_TWICE, check_unpacked_size
from idxkit.errors import DataError, IdxkitError, OutputError

PathLike = str | os.PathLike[str]
Source = PathLike | IO[bytes]

GZIP, XZ, ZIP, NPY, PARQUET = b"\x1f\x8b", b"\xfd7zXZ\x00", b"PK\x03\x04", b"\x93NUMPY", b"PAR1"
BZIP2 = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)")  # with the mark of a block or of the end: text can start "BZh"
MAGIC_BYTES = 10  # bzip2's, the longest
CHUNK = 1 << 20
MAX_LAYERS = 3


def name_of(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else "<stream>"


@contextmanager
def reading(name: object, kind: str = "file") -> Iterator[None]:
    """Report whatever a third-party decoder raises on a bad file as one DataError."""
    try:
        yield
    except IdxkitError:
        raise
    except MemoryError:
        raise DataError(f"{name}: does not fit in memory. Take a part of it, or free some memory.") from None
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise DataError(f"{name}: cannot be read ({error.strerror}). Check the path.") from error
        reason = (str(error) or type(error).__name__).splitlines()[0][:200].rstrip(".")
        raise DataError(f"{name}: this {kind} is damaged or cut short ({reason}). Copy it again.") from error


def fill(file: IO[bytes], buffer: Any) -> int:
    """Read until the buffer is full or the stream ends; return the number of bytes read."""
    view, done = memoryview(buffer), 0
    while done < len(view):
        if hasattr(file, "readinto"):
            got = file.readinto(view[done : done + CHUNK])
        else:
            data = file.read(min(len(view) - done, CHUNK))
            got = len(data)
            view[done : done + got] = data
        if not got:
            break
        done += got
    return done


class Stream(io.RawIOBase):
    """A reader that can look ahead, and whose reads are short only at the end."""

    def __init__(self, file: IO[bytes], name: str, limit: int | None = None) -> None:
        self.name = name
        self.limit = limit  # on the bytes that it may give, if they are unpacked from another stream
        self.size: int | None = None
        self.position = 0
        self._file, self._ahead = file, b""

    def readable(self) -> bool:
        return True

    def peek(self, count: int) -> bytes:
        data = self.read(count)
        self._ahead = data + self._ahead
        self.position -= len(data)
        return data

    def read(self, size: int = -1) -> bytes:
        return super().read(size) or b""

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        done = min(len(view), len(self._ahead))
        view[:done], self._ahead = self._ahead[:done], self._ahead[done:]
        with reading(self.name, "compressed file" if self.limit else "file"):
            done += fill(self._file, view[done:])
        self.position += done
        if self.limit:
            check_unpacked_size(self.name, self.position, self.limit)
        return done


def file_inside(path: Path) -> Path:
    """Some archives unpack each file into a folder of the same name; look through that folder."""
    if path.is_dir():
        plain = path.name.replace(".", "-")
        inside = [p for p in path.iterdir() if p.name.replace(".", "-").removesuffix("-gz") == plain]
        return min(filter(Path.is_file, inside), default=path)
    return path


def _outermost(source: Source, name: str, stack: ExitStack) -> Stream:
    if isinstance(source, str | os.PathLike):
        with reading(name):
            file = stack.enter_context(open(file_inside(Path(source)), "rb", buffering=0))  # noqa: SIM115
            status = os.fstat(file.fileno())
        stream = Stream(file, name)
        stream.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        return stream
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        kind = "a text stream" if hasattr(source, "read") else f"of type {type(source).__name__}"
        raise DataError(f"{name}: is {kind}. Pass a path, or a file opened in binary mode ('rb').")
    return Stream(source, name)


def _is_cut_in_magic(head: bytes) -> bool:
    """Whether this whole file is the start of a compressed one. "B" and "BZh" are sooner text."""
    is_cut_bzip2 = head[3:4].isdigit() and BZIP2.match(head + b"1AY&SY"[len(head) - 4 :]) is not None
    return bool(head) and (GZIP.startswith(head) or XZ.startswith(head) or is_cut_bzip2)


@contextmanager
def open_stream(source: Source, name: str | None = None, limit: int = MAX_UNPACKED) -> Iterator[Stream]:
    """The content of a path or binary file object, with any compression removed, up to `limit` unpacked bytes."""
    name = name or name_of(source)
    with ExitStack() as stack:
        stream = _outermost(source, name, stack)
        for _ in range(MAX_LAYERS + 1):
            head = stream.peek(MAGIC_BYTES)
            unpacker: Any
            if head.startswith(GZIP):
                from isal import igzip as unpacker
            elif head.startswith(XZ):
                import lzma as unpacker
            elif BZIP2.match(head):
                import bz2 as unpacker
            elif _is_cut_in_magic(head):
                raise DataError(f"{name}: this compressed file is damaged or cut short (in its header). Copy it again.")
            else:
                yield stream
                return
            stream = Stream(stack.enter_context(unpacker.open(stream)), name, limit)
            limit = min(limit, MAX_UNPACKED_TWICE)
        raise DataError(f"{name}: is compressed more than {MAX_LAYERS} times over. Unpack it first.")


def same_content(one: Path, other: Path) -> bool:
    """Whether two files hold the same bytes, however each is packed."""
    try:
        with open_stream(one) as first, open_stream(other) as second:
            while (block := first.read(CHUNK)) == second.read(CHUNK):
                if not block:
                    return True
    except DataError:  # a damaged file is no copy
        pass
    return False


def _packer(file: IO[bytes], suffix: str) -> IO[bytes]:
    if suffix == ".gz":
        from isal import igzip

        return cast(IO[bytes], igzip.IGzipFile("", "wb", 2, file, mtime=0))
    if suffix == ".bz2":
        import bz2

        return bz2.open(file, "wb")
    import lzma

    return lzma.open(file, "wb", preset=1)


@contextmanager
def create(path: Path) -> Iterator[IO[bytes]]:
    """A new file, compressed if its name ends in .gz, .xz or .bz2."""
    suffix = path.suffix.lower()
    with open(path, "wb") as file:
        if suffix not in (".gz", ".xz", ".bz2"):
            yield file
            return
        with _packer(file, suffix) as packed:
            yield packed
            if packed.tell() > MAX_UNPACKED:
                raise OutputError(
                    f"{path.name}: would unpack to more than the limit of {MAX_UNPACKED:,} bytes, so it was not "
                    "written. Write it uncompressed."
                )
