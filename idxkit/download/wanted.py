"""A file that a dataset's folder should hold, and how to tell that it is the right one."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from idxkit import idx
from idxkit.base.staging import changing
from idxkit.base.streams import CHUNK, Stream, open_stream, reading
from idxkit.errors import DataError
from idxkit.sources import catalog
from idxkit.sources.splits import read_mapping

MAX_MAPPING_BYTES = 1 << 20


def has_checksum(path: Path, remote: catalog.Remote) -> bool:
    algorithm, _, digest = remote.checksum.partition(":")
    if not path.is_file() or path.stat().st_size != remote.size:
        return False
    with reading(path), open(path, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest() == digest


class Wanted(NamedTuple):
    path: Path
    header: idx.Header | None  # None for the mapping file
    remote: catalog.Remote | None
    optional: bool = False

    @property
    def published(self) -> str | None:
        return self.remote.content if self.remote else None

    @property
    def _record(self) -> Path:
        """Where no content hash is published, the hash that the file had when it was put in place."""
        return self.path.with_name(f".{self.path.name}.sha256")

    def _check(self, stream: Stream, keep: Callable[[bytes], object] | None = None) -> str:
        """Read the content, never past its right size, and return its hash if nothing speaks against it."""
        start = b""
        if self.header:
            if (found := idx.checked_header(stream)) != self.header:
                raise DataError(f"{stream.name}: holds {found}, where {self.header} is expected.")
            start = found.pack()
        digest, left = hashlib.sha256(), self.header.nbytes if self.header else MAX_MAPPING_BYTES
        block = start or stream.read(left)
        while block and left >= 0:
            digest.update(block)
            if keep:
                keep(block)
            left -= len(block := stream.read(CHUNK))
        if self.header:
            idx.check_length(stream.name, self.header, self.header.nbytes - left, at_least=left < 0)
        content = digest.hexdigest()
        other = catalog.known_contents().get(content)
        if content != self.published and (self.published or other):
            cause = f"it is {other}" if other else "it is damaged, or from another dataset"
            raise DataError(f"{stream.name}: has the wrong content (SHA-256 {content[:16]}...); {cause}.")
        return content

    def _holds(self, path: Path) -> bool:
        try:
            with open_stream(path) as stream:
                content = self._check(stream)
        except DataError:
            return False
        return bool(self.published) or (self._record.is_file() and self._record.read_bytes() == content.encode())

    def is_right(self) -> bool:
        size = self.header and self.header.offset + self.header.nbytes
        return self.path.is_file() and size in (None, self.path.stat().st_size) and self._holds(self.path)

    def packed_is_sound(self) -> bool:
        """Whether the packed copy is absent, the published file, or the right content packed anew."""
        if self.remote is None or not (packed := self.path.with_name(self.remote.name)).exists():
            return True
        return has_checksum(packed, self.remote) or self._holds(packed)

    def discard_packed(self) -> None:
        if self.remote:
            self.path.with_name(self.remote.name).unlink(missing_ok=True)

    def install(self, stream: Stream) -> None:
        """Put the content in place if it is right, else raise DataError and change nothing."""
        with changing(self.path) as changes:
            with open(new := changes.stage(self.path), "wb") as file:
                content = self._check(stream, file.write)
            if self.header is None:
                read_mapping(new)
            if not self.published:
                changes.stage(self._record).write_bytes(content.encode())
            if self.path.is_dir():  # a folder with the file's name, as some archives unpack
                self.path.rename(self.path.with_name(f"{self.path.name}.folder"))


def wanted_files(entry: catalog.Entry, folder: Path) -> list[Wanted]:
    files = []
    for split in entry.splits.values():
        images = idx.Header(np.dtype("uint8"), (split.rows, *entry.shape))
        labels = idx.Header(np.dtype("uint8"), (split.rows,))
        if entry.label_columns:
            labels = idx.Header(np.dtype("int32"), (split.rows, len(entry.label_columns)))
        for name, header in ((split.images, images), (split.labels, labels)):
            files.append(Wanted(folder / name, header, entry.remote(name), split.optional))
    return files + ([Wanted(folder / entry.mapping, None, None)] if entry.mapping else [])
