"""Finding a source's files, under any of their spellings."""

import re
from collections.abc import Iterable
from pathlib import Path

from idxkit.base.streams import PathLike, file_inside, reading, same_content
from idxkit.base.suffixes import PACKED
from idxkit.base.workfolder import refuse_half_finished
from idxkit.errors import DataError
from idxkit.formats.idx_names import OutputName, is_numpy, is_spelling_of, plain_words, spelling_key
from idxkit.formats.locating import archive_around
from idxkit.sources import catalog


def find_file(folder: Path, name: str) -> Path | None:
    """A dataset's file under any of its spellings: with the same words for preference, and then unpacked."""
    if (folder / name).is_file():
        return folder / name
    with reading(folder):
        present = list(folder.iterdir()) if folder.is_dir() else []
    key = spelling_key(name)
    found = [path for path in present if spelling_key(path.name) == key and not is_numpy(path.name)]

    def distance(path: Path) -> tuple[bool, bool, bool, str]:
        other_words = plain_words(path.name) != plain_words(name)
        return other_words, path.suffix in PACKED, not path.name.startswith(name), path.name

    return min(found, key=distance, default=None)


def is_on_disk(entry: catalog.Entry, data_dir: PathLike | None = None) -> bool:
    names = [name for split in entry.splits.values() if not split.optional for name in (split.images, split.labels)]
    return all(find_file(entry.folder(data_dir), name) for name in names)


def required_file(entry: catalog.Entry, folder: Path, name: str, optional: bool = False) -> Path:
    with reading(folder):
        refuse_half_finished(folder, re.escape(name) + r"(\.gz|\.xz)?")
    if (path := find_file(folder, name)) is None:
        command = f"idxkit download {entry.name} --all-splits" if optional else f"idxkit download {entry.name}"
        raise DataError(
            f"{folder}: has no {name} (nor {name.replace('-idx', '.idx')}, with or without .gz). "
            f"Run `{command}`, or set `data_dir=`."
        )
    return path


def _images_of_stem(stem: Path) -> Path | None:
    best = find_file(stem.parent, f"{stem.name}-images")
    if best is None:
        return None
    for other in sorted(stem.parent.iterdir()):
        if other != best and is_spelling_of(other.name, best.name) and not same_content(best, other):
            raise DataError(f"{stem}: could mean {best.name} or {other.name}, which differ. Name one of them.")
    return best


def _output_files(path: Path) -> str:
    """A pattern for the names of the files that are written along with `path`."""
    name, stem = re.escape(path.name), re.escape(OutputName.of(path).stem)
    return rf"{name}(\.json)?|{stem}-(images|labels)[-.]idx.*"


def find_path(source: PathLike, splits: Iterable[str]) -> Path:
    """The file or folder that a path means. DIR/NAME also stands for the IDX pair that was written to it."""
    path = Path(source)
    with reading(path):
        if not path.exists() and archive_around(path):
            return path
        real = path.resolve()
        refuse_half_finished(real.parent, _output_files(real))
        if not path.exists():
            path = _images_of_stem(path) or path
        path = file_inside(path)
        if not path.exists():
            raise DataError(f"{source}: no such file or folder. A source is a path, or a split: {', '.join(splits)}.")
    return path
