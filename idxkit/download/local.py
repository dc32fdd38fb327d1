"""Importing a dataset from a folder or archive, whatever its files are called there."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from idxkit.base import looking
from idxkit.base.archives import open_archive
from idxkit.base.lookalikes import is_archive
from idxkit.base.nodes import Node, OnDisk
from idxkit.base.streams import Source
from idxkit.download.installation import Installation
from idxkit.download.keeping import KEPT_NAME
from idxkit.download.wanted import Wanted, has_checksum
from idxkit.errors import DataError, list_text
from idxkit.formats.idx_names import spelling_key
from idxkit.sources import catalog

MAX_DEPTH = 5
_ARCHIVE = re.compile(r".*\.(zip|tar|tgz|tar\.gz|tar\.xz|tar\.bz2)", re.IGNORECASE)
_DATASET_ARCHIVE = re.compile("nist|gzip|archive", re.IGNORECASE)  # EMNIST's is gzip.zip, and Kaggle's archive.zip


class _Candidate(NamedTuple):
    name: str
    title: str  # for messages
    content: Source


def _is_dataset_archive(name: str) -> bool:
    return bool(_ARCHIVE.fullmatch(name) and _DATASET_ARCHIVE.search(name))


class _Search:
    """Finds the files that are still `missing`, which the caller strikes out as it takes them."""

    def __init__(self, files: list[Wanted], needed: list[Wanted], home: Path) -> None:
        self.missing = {spelling_key(file.path.name): file for file in files}
        self._needed, self._home = needed, os.path.realpath(home)

    def lacking(self) -> list[Wanted]:
        return [file for file in self.missing.values() if file in self._needed]

    def is_home(self, folder: Path) -> bool:
        """Whether this is the dataset's own folder."""
        return os.path.realpath(folder) == self._home

    def _wants(self, name: str) -> bool:
        return spelling_key(name) in self.missing

    def under(self, path: Path) -> Iterator[_Candidate]:
        return self._in_folder(path) if looking.is_dir(path) else self._in_file(path)

    def _is_passed_over(self, folder: Path) -> bool:
        holds_kept_files = bool(KEPT_NAME.fullmatch(folder.name)) and self.is_home(folder.parent)
        return holds_kept_files or folder.name.startswith(".")

    def _walk(self, top: Path) -> Iterator[Path]:
        for place, folders, names in os.walk(top):
            folder = Path(place)
            if len(folder.relative_to(top).parts) >= MAX_DEPTH:
                folders.clear()
            folders[:] = sorted(name for name in folders if not self._is_passed_over(folder / name))
            yield from (folder / name for name in sorted(names))

    def _in_folder(self, top: Path) -> Iterator[_Candidate]:
        archives = []
        for path in self._walk(top):
            if self._wants(path.name):
                yield _Candidate(path.name, str(path), path)
            elif _is_dataset_archive(path.name):
                archives.append(path)
        for archive in archives:
            if self.lacking():
                with suppress(DataError):
                    yield from self._in_file(archive)

    def _in_file(self, path: Path) -> Iterator[_Candidate]:
        node = OnDisk(path)
        if is_archive(node.head):
            yield from self._in_archive(open_archive(node))
        elif self._wants(path.name):
            yield _Candidate(path.name, str(path), path)

    def _in_archive(self, folder: Node) -> Iterator[_Candidate]:
        listing = folder.listing()
        for name in filter(self._wants, listing.files):
            member = folder.child(name)
            with member.open() as content:
                yield _Candidate(name, str(member), content)
        for name in listing.folders:
            yield from self._in_archive(folder.child(name))


def _is_published_file(content: Source, file: Wanted) -> bool:
    return isinstance(content, Path) and file.remote is not None and has_checksum(content, file.remote)


def import_files(
    source: Path, entry: catalog.Entry, files: list[Wanted], needed: list[Wanted], installation: Installation
) -> dict[str, bool]:
    """Make ready those of `files` that `source` has. Returns their names, and whether a checksum vouched for each."""
    search = _Search(files, needed, installation.folder)
    is_published_archive = bool(entry.archive) and has_checksum(source, entry.files[0])
    imported: dict[str, bool] = {}
    faults: dict[Path, DataError] = {}
    for name, title, content in search.under(source):
        file = search.missing[spelling_key(name)]
        is_published = is_published_archive or _is_published_file(content, file)
        # In the dataset's own folder, a file that differs from its record is an edit, and no source.
        is_at_home = isinstance(content, Path) and search.is_home(content.parent)
        expected = file.known_content() if is_at_home and not is_published else None
        try:
            installation.add(file, content, title, expected)
        except DataError as error:
            faults[file.path] = error
        else:
            imported[file.path.name] = is_published or bool(file.published)
            del search.missing[spelling_key(name)]
    if lacking := search.lacking():
        details = "".join(f"\n  {faults[file.path]}" for file in lacking if file.path in faults)
        raise DataError(
            f"{source}: has no sound copy of {list_text(file.path.name for file in lacking)} for {entry.name}, under "
            f"that or a dotted name, packed or not. Check the path and the dataset's name.{details}"
        )
    return imported
