"""What a command may replace.

Never an input. With --force, any other file. Without it, only what idxkit itself wrote at a default path,
unchanged since; and if that was another job's result, it is kept under a new name.
"""

import filecmp
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from idxkit.base import looking, staging, suffixes
from idxkit.cli import receipts
from idxkit.cli.inputs import Inputs
from idxkit.cli.printing import remark
from idxkit.cli.receipts import Job, Receipt
from idxkit.errors import OutputError, UsageError
from idxkit.formats.idx_names import OutputName

_ENDING = re.compile(r"(-(images|labels)(-idx\d.*|\.npy(\.json)?)|-idx\d.*|\.[a-z]+(\.json)?)?$")


def _names_a_folder(given: str | Path, kind: suffixes.FileKind) -> bool:
    """Whether a folder is given where a file's name is wanted."""
    if kind is suffixes.PICTURE_FOLDER:
        return False
    if os.path.basename(given) in ("", ".", ".."):
        return True
    return kind is not suffixes.IDX and looking.is_dir(Path(given))  # an IDX stem may be a folder's name too


def _is_empty_folder(path: Path) -> bool:
    from idxkit.formats.pictures.ownership import is_litter

    return looking.is_dir(path) and all(map(is_litter, os.listdir(path)))


def _is_taken(path: Path) -> bool:
    """An IDX name is taken along with its stem, since a reader pairs that stem's files."""
    if "-images-idx" not in path.name:
        return looking.is_there(path)
    return bool(OutputName.of(path).earlier_outputs(os.listdir(path.parent))) or looking.is_there(path)


def _free_names(outputs: list[Path], tag: str) -> list[Path]:
    """`mnist.pt` becomes `mnist-TAG.pt`, or else `mnist-TAG-2.pt`; all of one output's files alike."""
    for number in count(1):
        addition = f"-{tag}" if number == 1 else f"-{tag}-{number}"
        names = [path.with_name(_ENDING.sub(addition + r"\g<0>", path.name, count=1)) for path in outputs]
        if not any(map(_is_taken, names)):
            break
    return names


def _is_same_file(old: Path, new: Path | None) -> bool:
    return new is not None and filecmp.cmp(old, new, shallow=False)


def _copy(original: Path, target: Path, changes: staging.Changes) -> None:
    """With its permissions, and its time, which says which model was trained last."""
    if looking.is_dir(original):
        shutil.copytree(original, changes.stage(target))
        return
    copy, status = changes.stage(target, durable=True), original.stat()
    shutil.copyfile(original, copy)
    copy.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)  # syncing opens it for writing
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


class Overwriting:
    """The rules for one output. `job` is given where idxkit chose the path."""

    def __init__(self, force: bool, inputs: Iterable[Path], job: Job | None = None) -> None:
        self.force, self.inputs, self.job = force, Inputs(inputs), job

    def path(self, given: str | Path, kind: suffixes.FileKind) -> Path:
        """A path from the command line, if it can be one for this kind of output."""
        if given == "-":
            raise UsageError("this output cannot go to standard output. Give it a name.")
        with staging.writing(given):
            self.inputs.protect(Path(given))
            staging.refuse_device(Path(given))
            if _names_a_folder(given, kind):
                raise OutputError(f"{given}: is a folder. Add a name for the output in it.")
        kind.check_name(given)
        return Path(given)

    def check(self, target: Path) -> None:
        self.inputs.protect(target)
        if self.force or not looking.exists(target) or _is_empty_folder(target):
            return
        if reason := self._reason_to_keep(target):
            raise OutputError(f"{target}: {reason}. Pass --force to replace it, or choose another path.")

    def _reason_to_keep(self, target: Path) -> str | None:
        if self.job is None:
            return "already exists"
        if receipts.find(target):
            return None
        if looking.is_file(receipts.path_for(target)):
            return "has changed since idxkit wrote it"
        return "exists and was not written by idxkit, or not to a default path"

    def check_early(self, *targets: Path) -> None:
        """Before long work, refuse what would be refused after it."""
        for target in map(staging.followed, targets):
            with staging.writing(target):
                self.check(target)
            staging.check_writable(target)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Holds what the library writes in this block to the rules, and lands it together at the end."""
        with staging.together(self.check) as changes:
            yield
            written, removed = changes.written, changes.removed
            with staging.writing(next(iter(written))):
                changes.claim()
                for target in written:  # again, since a file may have come during the work
                    self.check(target)
                kept = self._take_default_path(self.job, changes) if self.job else []
        if kept:
            remark(f"The earlier {kept[0][0]} is kept as {kept[0][1]}")
        for target in removed:
            with suppress(OSError):
                receipts.path_for(target).unlink()

    def _take_default_path(self, job: Job, changes: staging.Changes) -> list[tuple[Path, Path]]:
        """Keeps another job's output and records this one's. Gives each kept file's old and new name."""
        written = changes.written
        earlier = {target: receipt for target in [*written, *changes.removed] if (receipt := receipts.find(target))}
        kept = [] if self.force else _keep_other_jobs(job, earlier, changes)
        for target, new in written.items():
            receipts.record(target, new, job, earlier.get(target))
        return kept


def _keep_other_jobs(job: Job, earlier: dict[Path, Receipt], changes: staging.Changes) -> list[tuple[Path, Path]]:
    """Stages a copy of the `earlier` files if another job wrote them."""
    other = next((receipt.job for receipt in earlier.values() if receipt.job.identity != job.identity), None)
    if other is None or all(_is_same_file(target, changes.written.get(target)) for target in earlier):
        return []
    kept = list(zip(earlier, _free_names(list(earlier), other.tag), strict=True))
    for original, name in kept:
        _copy(original, name, changes)
    return kept
