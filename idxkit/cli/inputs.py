"""The files that a command reads, which it may never overwrite."""

import os
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from idxkit.base import looking, suffixes
from idxkit.errors import OutputError
from idxkit.formats.pictures.listing import pictures_under


class Inputs:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = [Path("/dev/stdin") if path == Path("-") else path for path in paths]

    @cached_property
    def _pictures(self) -> list[str]:
        """Where the pictures of the folders among them really are."""
        real_folder, places = cache(os.path.realpath), []
        for folder in filter(looking.is_dir, self._paths):
            for picture in pictures_under(str(folder)):
                parent, name = os.path.split(picture)
                is_link = os.path.islink(picture)
                places.append(os.path.realpath(picture) if is_link else os.path.join(real_folder(parent), name))
        return places

    def _relation(self, target: Path) -> str | None:
        """Whether `target` "is" or "holds" one of them."""
        for path in filter(looking.exists, self._paths):
            if target.samefile(path):
                return "is"
            if any(map(target.samefile, path.resolve().parents)):
                return "holds"
        place = os.path.realpath(target)
        if looking.is_dir(target):
            return "holds" if any(picture.startswith(place + os.sep) for picture in self._pictures) else None
        is_picture = {target.suffix.lower(), Path(place).suffix.lower()} & suffixes.PICTURES
        return "is" if is_picture and place in self._pictures else None

    def protect(self, target: Path) -> None:
        if looking.exists(target) and (relation := self._relation(target)):
            raise OutputError(
                f"{target}: {relation} an input of this command, and inputs are never overwritten. Choose another path."
            )
