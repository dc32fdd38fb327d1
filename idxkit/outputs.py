"""What may be replaced: never an input, and without `force` only our own unchanged default outputs."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from zlib import crc32

from idxkit.base.staging import Stage, followed, settle, staged, writing
from idxkit.base.streams import PathLike
from idxkit.errors import OutputError


def _fingerprint(path: Path) -> str:
    """Sizes and times, which survive the rename into place and change with any edit."""
    if path.is_dir():
        listing = [(name, _fingerprint(path / name)) for name in sorted(os.listdir(path))]
        return str(crc32(ascii(listing).encode()))
    status = path.lstat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.idxkit")


class Output:
    """A destination with its overwrite rules. `default` marks a path that idxkit chose."""

    def __init__(self, path: PathLike, force: bool = False, default: bool = False, inputs: Iterable[Path] = ()) -> None:
        self.path, self.force, self.default, self.inputs = followed(path), force, default, tuple(inputs)

    def check(self, names: Iterable[str] = ()) -> None:
        """Refuse now, before any long work, if `names` (default: the path's own) may not be written."""
        with writing(self.path):
            settle(self.path.parent)
            for name in list(names) or [self.path.name]:
                if (target := self.path.parent / name).exists():
                    self._check_existing(target)

    def _check_existing(self, target: Path) -> None:
        for source in self.inputs:
            if source.exists() and any(map(target.samefile, [source, *source.resolve().parents])):
                relation = "is" if target.samefile(source) else "holds"
                raise OutputError(
                    f"{target}: {relation} an input of this command, and inputs are never overwritten. "
                    "Choose another path with -o."
                )
        if self.force or (target.is_dir() and not any(target.iterdir())):
            return
        receipt = _receipt(target)
        if not self.default:
            reason = "already exists"
        elif not receipt.exists():
            reason = "exists and was not written by idxkit"
        elif receipt.read_bytes() != _fingerprint(target).encode():
            reason = "has changed since idxkit wrote it"
        else:
            return
        raise OutputError(f"{target}: {reason}. Pass --force to replace it, or choose another path with -o.")

    def check_writable(self) -> None:
        """For long jobs: `check`, and find a read-only folder before the work rather than after."""
        self.check()
        if self.path.is_dir():
            raise OutputError(f"{self.path}: is a folder. Give the name of a file to write.")
        with staged(self.path):
            pass

    @contextmanager
    def stage(self, names: Iterable[str] = ()) -> Iterator[Stage]:
        names = list(names) or [self.path.name]
        self.check(names)
        with staged(self.path) as stage:
            yield stage
            for new in map(stage.path, names):
                if self.default and new.exists():
                    _receipt(new).write_bytes(_fingerprint(new).encode())

    @contextmanager
    def file(self) -> Iterator[Path]:
        """A temporary path to write, which then becomes this output."""
        with self.stage() as stage:
            yield stage.path(self.path.name)


def as_output(path: "PathLike | Output") -> Output:
    """Library calls replace a file as `open(path, "w")` does; commands pass an Output with rules."""
    return path if isinstance(path, Output) else Output(path, force=True)
