"""What the name of a file, folder or array says: its split, and whether it holds images or labels."""

import re
from typing import Literal, NamedTuple

Role = Literal["images", "labels"]

TRAIN, TEST, VALIDATION = SPLITS = ("train", "test", "val")
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "trn", "tra", "tr"], TRAIN),
    **dict.fromkeys(["test", "testing", "t10k", "tst", "tes", "te", "privatetest"], TEST),
    **dict.fromkeys(["val", "valid", "validation", "validate", "eval", "dev", "holdout", "publictest"], VALIDATION),
}
_ROLE_WORDS: dict[str, Role] = {
    **dict.fromkeys(["images", "image", "imgs", "img", "patterns", "pixels", "features", "inputs"], "images"),
    **dict.fromkeys(["labels", "label", "lbls", "lbl", "targets", "target"], "labels"),
}
_WEAK_ROLE_WORDS: dict[str, Role] = {"x": "images", "data": "images", "y": "labels"}  # not in "y-images"
_FILLER = re.compile(r"set|data|[0-9]+x[0-9x]+")  # the second as in "csvTrainLabel 13440x1"
_FORMAT = re.compile(r"gz|xz|bz2|zip|idx[0-9]?|u?byte|short|int|float|double|np[yz]|[ct]sv|txt|dat|bin|mat|pkl|h5|pt")
_LIBSVM_TEST = re.compile(r"\.t(\.gz|\.xz|\.bz2)?$")
_HASH = re.compile(r"(?=.*[0-9])[0-9a-f]{4,}")
_SHARD_WORDS = {"of", "batch", "part", "shard", "chunk"}

_ROLE = "|".join([*_ROLE_WORDS, *_WEAK_ROLE_WORDS, "set"])
_SPLIT = "training|train|testing|test|validation|valid|val"
_GLUED = re.compile(
    rf"({_ROLE})?({_SPLIT})({_ROLE})?([0-9]+)?|([xy])(tr|te)|([xy]|part|batch)([0-9]+)"
)  # trainx, xtr, test0


def split_named(text: str) -> str | None:
    """The split that this whole text names."""
    return _SPLIT_WORDS.get(text.strip().casefold())


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{3})", " ", name)
    words: list[str] = []
    for word in re.findall(r"[^\W_]+", spaced.casefold()):
        glued = _GLUED.fullmatch(word)
        words += filter(None, glued.groups()) if glued else [word]
    return words


def _role_words(words: list[str]) -> dict[str, Role]:
    known = _ROLE_WORDS if _ROLE_WORDS.keys() & words else _WEAK_ROLE_WORDS
    return {word: known[word] for word in words if word in known}


class Meaning(NamedTuple):
    split: str | None
    role: Role | None
    rest: tuple[str, ...]  # the other words, which images share with their labels

    @property
    def series(self) -> tuple[str, ...]:
        """What the shards of one dataset share."""
        words = (re.sub(r"[0-9]+", "", word) for word in self.rest if not _HASH.fullmatch(word))
        return tuple(filter(None, words))

    @property
    def number(self) -> int | None:
        """Its place in a series, if the name has a single number, or gives it first as in 00002-of-00008."""
        numbers = re.findall(r"(?<![0-9])[0-9]{1,9}(?![0-9])", " ".join(self.rest))
        return int(numbers[0]) if len(numbers) == 1 or (numbers and "of" in self.rest) else None

    @property
    def is_shard(self) -> bool:
        return bool(_SHARD_WORDS.intersection(self.rest)) and self.series != self.rest


def meaning(path: str) -> Meaning:
    """Of names joined by "/". The last word for a split counts, and only the last name gives a role."""
    words, name = _words(path), path.rpartition("/")[2]
    splits = [_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS]
    if splits[-2:] == [TRAIN, VALIDATION] and {TRAIN, VALIDATION} <= set(map(split_named, _words(name))):
        splits.pop()  # train_valid holds all that is not for testing
    if _LIBSVM_TEST.search(name):
        splits, words = [TEST], [word for word in words if word != "t"]
    roles = _role_words(_words(name))
    telling = {*_SPLIT_WORDS, *_ROLE_WORDS, *roles}
    rest = [word for word in words if not (word in telling or _FILLER.fullmatch(word) or _FORMAT.fullmatch(word))]
    role = "labels" if "labels" in roles.values() else next(iter(roles.values()), None)
    return Meaning(splits[-1] if splits else None, role, tuple(rest))
