"""Outputs that appear whole or not at all.

Everything is written under a temporary name, in a hidden folder beside its destination. A single file
then takes one rename. For several, every old file is moved aside before any new one is put in place, so
that no program finds a mixture; and if a rename fails, those before it are undone.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, NamedTuple

from idxkit.base import looking
from idxkit.base.streams import PathLike, create
from idxkit.base.workfolder import WorkFolder
from idxkit.errors import OutputError, UsageError, list_text

RENAME_SECONDS = 1.0  # on Windows, virus scanners and indexers hold a file open for a moment
CLAIM_SECONDS = 3.0

Check = Callable[[Path], None]  # raises if this path may not be written or removed

_ADVICE = {
    errno.ENOSPC: "Free some space, or choose another place.",
    errno.EDQUOT: "Free some space, or choose another place.",
    errno.EFBIG: "Choose a place that takes larger files.",
    errno.EEXIST: "A file stands where its folder should be; choose another path.",
    errno.ENOTDIR: "A file stands where its folder should be; choose another path.",
    errno.ENAMETOOLONG: "Choose a shorter name.",
}
_USUAL_ADVICE = "Close any program that is using it, or choose a place that you can write to."


@contextmanager
def writing(name: object) -> Iterator[None]:
    """Report a failure of the file system as one OutputError."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"{name}: cannot be written ({error.strerror or error}), and was left as it was. "
            f"{_ADVICE.get(error.errno or 0, _USUAL_ADVICE)}"
        ) from error


def followed(path: PathLike) -> Path:
    """An output path with a final link, `.` or `..` resolved, so that it has a real parent and name."""
    path = Path(path)
    if os.path.islink(path) or path.name in ("", ".."):
        return Path(os.path.realpath(path))
    return path


def refuse_device(path: Path) -> None:
    if looking.is_special(path):
        raise OutputError(f"{path}: is a device or pipe, not a file. Choose another output path.")


def _patiently(action: Callable[[], object], passing: type[OSError], seconds: float) -> None:
    try:
        action()
    except passing:
        import tenacity  # slow to import, so not before it is needed

        tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(passing),
            wait=tenacity.wait_random(0.01, 0.1),
            stop=tenacity.stop_after_delay(seconds),
            reraise=True,
        )(action)


def rename(source: Path, target: Path) -> None:
    _patiently(lambda: os.replace(source, target), PermissionError, RENAME_SECONDS)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # a file system that cannot sync
            raise
    finally:
        os.close(descriptor)


class _Change(NamedTuple):
    target: Path  # as the caller spelled it
    work: WorkFolder
    durable: bool = False

    @property
    def place(self) -> Path:
        return self.work.folder / self.target.name

    @property
    def new(self) -> Path:
        return self.work.new / self.target.name


class _Move(NamedTuple):
    source: Path
    destination: Path
    output: Path  # to name if it fails


class Changes:
    """Files to write and files to remove, which happen together. Stage an output's main file first:
    it is the first to leave and the last to arrive, so it is never there without its companions.
    """

    def __init__(self, check: Check | None = None) -> None:
        self._check = check
        self._works: dict[Path, WorkFolder] = {}
        self._staged: list[_Change] = []
        self._removed: list[_Change] = []
        self._between_renames = False

    @property
    def written(self) -> dict[Path, Path]:
        """Each staged path, and where its new content is until the commit."""
        return {change.target: change.new for change in self._staged}

    @property
    def removed(self) -> list[Path]:
        return [change.target for change in self._removed]

    def _change(self, target: Path, durable: bool = False) -> _Change:
        folder = Path(os.path.realpath(target.parent))
        place = folder / target.name
        for other in self._staged:
            if place.is_relative_to(other.place) or other.place.is_relative_to(place):
                raise UsageError(f"{target}: two outputs would share this path. Give each its own.")
        if folder not in self._works:
            self._works[folder] = WorkFolder.start(folder)
        change = _Change(target, self._works[folder], durable)
        if looking.is_there(change.new):  # where letter case is ignored
            raise UsageError(f"{target}: two outputs would share this path. Give each its own.")
        if self._check:
            self._check(target)
        return change

    def stage(self, target: Path, *, durable: bool = False) -> Path:
        """Where to write the file or folder that will become `target`.

        `durable` is for a file whose old content cannot be made again: the new one is on the disk
        before it replaces the old, so that a power cut cannot lose both.
        """
        refuse_device(target)
        self._staged.append(self._change(target, durable))
        return self._staged[-1].new

    def remove(self, target: Path) -> None:
        if looking.is_there(target):
            self._removed.append(self._change(target))

    def claim(self) -> None:
        """Keep other runs from replacing these files until the end. They must have been created."""
        for work in self._works.values():
            _patiently(work.claim, BlockingIOError, CLAIM_SECONDS)

    def commit(self) -> None:
        if not self._staged and not self._removed:
            return
        first = (self._staged + self._removed)[0]
        for change in self._staged:
            with writing(change.target):
                _prepare(change)
        with writing(first.target):
            if self._is_one_file():
                rename(first.new, first.place)
            else:
                self.claim()
                self._move_all(self._moves(first.target))
        for folder in {change.work.folder for change in self._staged if change.durable}:
            with suppress(OSError):  # Windows cannot open a folder; either name is whole without this
                _sync(folder, os.O_RDONLY)

    def _is_one_file(self) -> bool:
        return len(self._staged) == 1 and not self._removed and stat.S_ISREG(self._staged[0].new.stat().st_mode)

    def _moves(self, first: Path) -> list[_Move]:
        moves = []
        for change in self._staged + self._removed:
            if looking.is_there(change.place):
                moves.append(_Move(change.place, change.work.old / change.target.name, change.target))
        for work in self._works.values():
            moves.append(_Move(work.new, work.ready, first))
        for change in reversed(self._staged):
            moves.append(_Move(change.work.ready / change.target.name, change.place, change.target))
        return moves

    def _move_all(self, moves: list[_Move]) -> None:
        self._between_renames = True
        for count, move in enumerate(moves):
            try:
                with writing(move.output):
                    rename(move.source, move.destination)
            except BaseException as error:
                # An interrupt may come just after the rename.
                has_moved = not isinstance(error, OutputError) and not os.path.lexists(move.source)
                self._undo(moves[: count + 1] if has_moved else moves[:count], move.output)
                raise
        self._between_renames = False

    def _undo(self, moves: list[_Move], output: Path) -> None:
        try:
            for move in reversed(moves):
                rename(move.destination, move.source)
        except OSError as error:
            hidden = list_text(work.path for work in self._works.values())
            raise OutputError(
                f"{output}: could be neither replaced nor put back ({error.strerror or error}), so it is half "
                f"replaced. No file is lost: the others are in {hidden}. Write it again."
            ) from error
        self._between_renames = False

    def discard(self) -> None:
        """Clear the temporary files, unless the next write needs them to make a half-replaced output whole."""
        while self._works:
            _, work = self._works.popitem()
            if self._between_renames:
                work.release()
            else:
                work.discard()


def _prepare(change: _Change) -> None:
    """Sync the new file if it must be, and give it the permissions of the old."""
    if change.durable:
        _sync(change.new, os.O_RDWR)
    try:
        old_mode = change.place.stat().st_mode
    except FileNotFoundError:
        return
    new_mode = change.new.stat().st_mode
    if stat.S_ISDIR(old_mode) != stat.S_ISDIR(new_mode):
        kind = "a folder" if stat.S_ISDIR(old_mode) else "a file"
        raise OutputError(f"{change.target}: is {kind}, and was left as it was. Choose another path.")
    if old_mode != new_mode:
        change.new.chmod(stat.S_IMODE(old_mode))


_ENCLOSING: ContextVar[Changes | None] = ContextVar("enclosing", default=None)


@contextmanager
def together(check: Check | None = None) -> Iterator[Changes]:
    """Everything that is written in this block lands at its end, or none of it does.

    `check` is asked about each path before that is written or removed.
    """
    changes = Changes(check)
    token = _ENCLOSING.set(changes)
    try:
        yield changes
        changes.commit()
    finally:
        _ENCLOSING.reset(token)
        changes.discard()


@contextmanager
def changing(name: object) -> Iterator[Changes]:
    """The changes that make up the output `name`. Inside `together`, they wait for its end."""
    if enclosing := _ENCLOSING.get():
        with writing(name):
            yield enclosing
    else:
        with together() as changes, writing(name):
            yield changes


@contextmanager
def atomic(path: PathLike, *, durable: bool = False) -> Iterator[IO[bytes]]:
    """One file, compressed according to its suffix."""
    with changing(path) as changes, create(changes.stage(followed(path), durable=durable)) as file:
        yield file


def check_writable(path: Path) -> None:
    """For long jobs: find a read-only folder, or a folder in the file's place, before the work."""
    path, changes = followed(path), Changes()
    try:
        with writing(path):
            if looking.is_dir(path):
                raise OutputError(f"{path}: is a folder. Give the name of a file to write.")
            changes.stage(path).touch()
    finally:
        changes.discard()
