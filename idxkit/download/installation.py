"""The files that one download has made ready, which go into place together."""

import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from idxkit.base import looking
from idxkit.base.staging import Changes, rename
from idxkit.base.streams import Source, open_stream
from idxkit.base.workfolder import settle
from idxkit.download.keeping import Displaced, displaced_from, finish_keeping, free_folder, keeping
from idxkit.download.wanted import Wanted, archive_holds_no_data
from idxkit.sources.splits import read_mapping

LOCK_NAME = ".download.lock"
SCRATCH_NAME = ".download.new"  # belongs to whoever holds the lock


def _tidy(action: Callable[[], object]) -> None:
    """A failure to tidy up changes nothing about the download, and the next one makes up for it."""
    with suppress(OSError):
        action()


class Installation:
    """Until `commit`, only hidden files are written. Starting one settles what killed runs left in the folder."""

    def __init__(self, folder: Path, groups: list[list[Wanted]], cleanup: ExitStack) -> None:
        self.folder, self.groups, self._cleanup = folder, groups, cleanup
        self.copied: dict[Path, Path] = {}
        self._ready: dict[Path, Path] = {}  # each place, and the verified file that will take it
        self._contents: dict[Path, str] = {}
        self._dropped: list[Path] = []
        self._archive: Path | None = None
        self.lock(folder)
        settle(folder)
        self.moved = finish_keeping(folder)
        self._scratch = folder / SCRATCH_NAME
        with suppress(FileNotFoundError):
            shutil.rmtree(self._scratch)
        self._scratch.mkdir()
        cleanup.callback(_tidy, lambda: shutil.rmtree(self._scratch))

    def lock(self, folder: Path) -> None:
        """A second process waits here, and then finds the files right."""
        from filelock import FileLock

        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK_NAME)
        lock.acquire()
        self._cleanup.callback(_tidy, lock.release)

    def add(self, file: Wanted, source: Source, name: str | None = None, expected: str | None = None) -> None:
        """Unpack `source` to become `file`. Raises DataError if it is not the right content."""
        new = self._scratch / file.path.name
        with open_stream(source, name) as stream, open(new, "wb") as target:
            content = file.copy_checked(stream, target, expected or file.published)
        if file.header is None:
            read_mapping(new)
        self._ready[file.path], self._contents[file.path] = new, content
        if not file.published:
            record = self._scratch / file.record.name
            record.write_text(content, "ascii")
            self._ready[file.record] = record

    def add_packed(self, place: Path, fetched: Path) -> None:
        self._ready[place] = fetched

    def add_archive(self, place: Path, fetched: Path) -> None:
        self._ready[place], self._archive = fetched, place

    def drop_packed(self, place: Path) -> None:
        """For a wrong packed copy with no replacement: nothing needs it."""
        self._dropped.append(place)

    def displaced(self) -> dict[Path, Displaced]:
        """For each folder, the user's files that are in the way of what is ready."""
        changing = {place: self._contents.get(place) for place in [*self._ready, *self._dropped]}
        here = Displaced([], [])
        for group in self.groups:
            if any(file.path in changing or file.packed in changing for file in group):
                moved, copied = displaced_from(group, changing)
                here.moved.extend(moved)
                here.copied.extend(copied)
        found = {self.folder: here} if here.moved else {}
        if self._archive and self._is_users_archive(self._archive):
            found[self._archive.parent] = Displaced([self._archive], [])
        return found

    def _is_users_archive(self, place: Path) -> bool:
        return looking.is_there(place) and not archive_holds_no_data(place, self._ready[place].stat().st_size)

    def commit(self, displaced: dict[Path, Displaced]) -> None:
        changes = Changes()
        self._cleanup.callback(changes.discard)
        with ExitStack() as kept:
            for parent, files in displaced.items():
                folder = free_folder(parent)
                kept.enter_context(keeping(files, folder))
                self.moved.update({path: folder / path.name for path in files.moved})
                self.copied.update({path: folder / path.name for path in files.copied})
            for place, new in self._ready.items():
                rename(new, changes.stage(place))
            for place in self._dropped:
                changes.remove(place)
            changes.commit()
