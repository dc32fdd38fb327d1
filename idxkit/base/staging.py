"""Outputs that appear whole or not at all.

Files are written in a hidden folder beside their destination and renamed into place. The writer
holds a lock there, which tells a dead run's leftovers from a live run's work. Several files cannot
be renamed in one step, so a marker is set first: whoever finds it later finishes the renames.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from idxkit.base.streams import PathLike, create
from idxkit.errors import OutputError

PREFIX = ".idxkit-tmp-"
_WAITING: ContextVar[ExitStack | None] = ContextVar("waiting", default=None)


class Stage:
    """Files that will land together in `folder`."""

    def __init__(self, folder: Path, work: Path) -> None:
        self.folder, self.work = folder, work

    def path(self, name: str) -> Path:
        """Where to write the file or folder that will become `folder / name`."""
        target = self.folder / name
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise OutputError(f"{target}: is a device or pipe, not a file. Choose another output path.")
        return self.work / "new" / name

    def remove(self, name: str) -> None:
        (self.work / "drop" / name).touch()

    def commit(self) -> None:
        for new in (self.work / "new").iterdir():
            target = self.folder / new.name
            if target.exists():
                if target.is_dir() != new.is_dir():
                    kind = "a folder" if target.is_dir() else "a file"
                    raise OutputError(f"{target}: is {kind}. Nothing was written. Choose another path.")
                shutil.copymode(target, new)
        (self.work / "ready").touch()
        try:
            self.finish()
        except KeyboardInterrupt:
            self.finish()
            raise

    def finish(self) -> None:
        for stale in (self.work / "drop").iterdir():
            (self.folder / stale.name).unlink(missing_ok=True)
        for new in sorted((self.work / "new").iterdir()):
            target = self.folder / new.name
            if target.is_dir():
                target.rename(self.work / "old" / new.name)
            new.replace(target)
        (self.work / "ready").unlink(missing_ok=True)


def _lock(file: IO[bytes]) -> None:
    # Windows needs no lock: a file that is open there cannot be renamed.
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _abandoned(work: Path) -> bool:
    lock = work / "lock"
    if not (work / "new").exists():  # its owner may be about to take the lock
        return time.time() - work.stat().st_mtime > 60
    try:
        lock.replace(lock)
        with open(lock, "ab") as file:
            _lock(file)
    except FileNotFoundError:
        return True
    except OSError:
        return False
    return True


def settle(folder: Path) -> None:
    """Finish or clear what killed runs left in `folder`."""
    for work in folder.glob(PREFIX + "*"):
        with suppress(OSError):
            if not work.is_symlink() and _abandoned(work):
                if (work / "ready").exists():
                    Stage(folder, work).finish()
                shutil.rmtree(work)


@contextmanager
def writing(name: object) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(
            f"{name}: cannot be written ({error.strerror or error}). Nothing was replaced. "
            "Free some space, or choose a place that you can write to."
        ) from error


def followed(path: PathLike) -> Path:
    """An output path with a final link, `.` or `..` resolved, so that it has a real parent and name."""
    path = Path(path)
    return path.resolve() if path.is_symlink() or path.name in ("", "..") else path


@contextmanager
def _staged(path: Path) -> Iterator[Stage]:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        settle(path.parent)
        work = path.parent / (PREFIX + os.urandom(6).hex())
        work.mkdir(mode=0o777 if sys.platform == "win32" else 0o700)
        try:
            with open(work / "lock", "wb") as lock:
                with suppress(OSError):  # some network file systems have no locks
                    _lock(lock)
                for part in ("old", "drop", "new"):
                    (work / part).mkdir()
                stage = Stage(path.parent, work)
                yield stage
                stage.commit()
        finally:
            shutil.rmtree(work, ignore_errors=True)


@contextmanager
def staged(path: Path) -> Iterator[Stage]:
    """A stage in the folder of `path`, committed if the block succeeds."""
    if (waiting := _WAITING.get()) is None:
        with _staged(path) as stage:
            yield stage
    else:
        with writing(path):
            yield waiting.enter_context(_staged(path))


@contextmanager
def together() -> Iterator[None]:
    """Holds back the stages opened in this block until all of it has succeeded."""
    with ExitStack() as waiting:
        token = _WAITING.set(waiting)
        try:
            yield
        finally:
            _WAITING.reset(token)


@contextmanager
def atomic(path: PathLike) -> Iterator[IO[bytes]]:
    """One file, compressed according to its suffix."""
    path = followed(path)
    with staged(path) as stage, create(stage.path(path.name)) as file:
        yield file
