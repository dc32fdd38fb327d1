"""How an images file and its labels file are named, and how one finds the other."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from idxkit import idx
from idxkit.base.suffixes import content_suffix, unpacked_name
from idxkit.errors import UsageError

TYPE_WORDS = dict(zip(idx.CODES, ["ubyte", "byte", "short", "int", "float", "double"], strict=True))
_TYPE = rf"idx\d+-(?:{'|'.join(TYPE_WORDS.values())})"
_IMAGES = re.compile(r"images|imgs|patterns|image", re.IGNORECASE)
_LABELS = re.compile(r"labels?", re.IGNORECASE)


def plain_words(name: str) -> str:
    """A name without its letter case, its kind of separator, and the words at its end that only give the format."""
    words = re.split(r"[-._ ]+", name.lower())
    while words and re.fullmatch(r"gz|xz|bz2|idx\d?|u?byte|short|int|float|double|np[yz]", words[-1]):
        words.pop()
    return "-".join(words)


def spelling_key(name: str) -> str:
    """One key for every spelling of a known file's name: dotted, packed, `test` for `t10k`, no type word."""
    return plain_words(name.lower().replace("t10k", "test"))


def _key_around(name: str, word: re.Pattern[str]) -> str | None:
    """The plain words of a name, with a star for the last `word` in it."""
    found = list(word.finditer(name))
    return plain_words(f"{name[: found[-1].start()]}*{name[found[-1].end() :]}") if found else None


def _pair_key(images_name: str) -> str:
    return _key_around(images_name, _IMAGES) or f"{plain_words(images_name)}-*"


def is_numpy(name: str) -> bool:
    return content_suffix(name) in (".npy", ".npz")


def is_spelling_of(name: str, idx_name: str) -> bool:
    """Whether a reader could take `name` for the IDX file `idx_name`."""
    return plain_words(name) == plain_words(idx_name) and not is_numpy(name)


def _labels_among(names: Sequence[str], images_name: str) -> list[str]:
    key, in_numpy = _pair_key(images_name), is_numpy(images_name)
    return [name for name in names if _key_around(name, _LABELS) == key and is_numpy(name) == in_numpy]


def labels_of(images_name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that a reader takes for these images' labels."""
    if content_suffix(images_name) == ".idx" and (own := OutputName.of(Path(images_name)).short_labels) in names:
        return own
    found = _labels_among(names, images_name)
    if len(found) > 1:  # the closest spelling, since each may have an images file of its own
        from difflib import get_close_matches

        found = get_close_matches(_IMAGES.sub("labels", images_name), found, 1, 0)
    return found[0] if found else None


def images_of(labels_name: str, names: Sequence[str]) -> list[str]:
    """Those of `names` for which a reader takes these labels."""
    key = _key_around(labels_name, _LABELS)
    return [name for name in names if _pair_key(name) == key and labels_of(name, names) == labels_name]


class OutputName(NamedTuple):
    """What the path of an IDX output says: DIR/NAME, NAME.idx, or an images name in full."""

    stem: str
    full: str | None  # a name that was given in full is kept, so that it can be loaded again
    packing: str  # "", ".gz" or ".xz"

    @classmethod
    def of(cls, path: Path, compress: bool | None = None) -> Self:
        plain = unpacked_name(path)
        packing = path.name[len(plain) :] or (".gz" if compress else "")
        stem = re.sub(r"(-images[-.]idx\d-[a-z]+|\.idx)$", "", plain)
        return cls(stem, None if stem == plain else plain, packing)

    def _standard(self, part: str, header: idx.Header) -> str:
        return f"{self.stem}-{part}-idx{len(header.shape)}-{TYPE_WORDS[header.dtype.name]}"

    @property
    def _is_short(self) -> bool:
        """NAME.idx, rather than a standard name."""
        return self.full is not None and content_suffix(self.full) == ".idx"

    @property
    def short_labels(self) -> str:
        """The labels of NAME.idx."""
        return f"{self.stem}-labels.idx{self.packing}"

    def images(self, header: idx.Header) -> str:
        return (self.full or self._standard("images", header)) + self.packing

    def labels(self, header: idx.Header) -> str:
        if self._is_short:
            return self.short_labels
        return self._standard("labels", header) + self.packing

    def earlier_outputs(self, names: Sequence[str]) -> list[str]:
        """Those of `names` that writing to this stem gives with any shape, type and packing."""
        stem = re.escape(self.stem)
        pattern = rf"{stem}(-labels)?\.idx" if self._is_short else rf"{stem}-(images|labels)-{_TYPE}"
        return sorted(name for name in names if re.fullmatch(pattern, unpacked_name(name)))

    def rivals(self, names: Sequence[str], images_name: str, labelled: bool) -> list[str]:
        """Those of `names` that a reader would take for a part of this output."""
        rivals = [] if labelled else _labels_among(names, images_name)
        if not self.full:
            rivals += [name for name in names if is_spelling_of(name, images_name)]
        return rivals


def refuse_shared_stem(paths: Sequence[Path]) -> None:
    stems = {(os.path.realpath(path.parent), plain_words(OutputName.of(path).stem + "-images")) for path in paths}
    if len(stems) < len(paths):
        raise UsageError(f"{paths[0]} and {paths[-1]}: name the same IDX files. Give each output its own name.")
