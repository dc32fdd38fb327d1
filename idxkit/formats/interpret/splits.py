"""Choosing among the splits of a source, whether they are arrays, files or folders."""

from collections.abc import Iterable
from typing import NamedTuple

from idxkit.errors import DataError, MissingSplit, list_text
from idxkit.formats.interpret.names import SPLITS, TRAIN, meaning, split_named


class Wish(NamedTuple):
    """Which part of a source is wanted."""

    key: str | None = None  # the user's choice: a split, or names
    split: str = TRAIN  # otherwise this one, if the source has it
    is_required: bool = False  # whether it must have it
    is_for_this_source: bool = True  # or else the key may be meant for another


class Choice(NamedTuple):
    names: list[str]  # those in the split
    split: str | None
    splits: tuple[str, ...]
    notes: list[str]
    rest: Wish  # what is left for the parts inside the chosen one


def _is_one_of_many(train: list[str], others: list[str]) -> bool:
    """Whether train is a class, as in cat.npy, dog.npy and train.npy."""
    before, word, after = train[0].rpartition("train")
    alike = [
        name for name in others if name.startswith(before) and name.endswith(after) and "/" not in name[len(before) :]
    ]
    return len(train) == 1 and bool(word) and len(alike) > 1


def by_split(names: Iterable[str]) -> dict[str | None, list[str]]:
    names = list(names)
    groups: dict[str | None, list[str]] = {}
    for name in names:
        groups.setdefault(meaning(name).split, []).append(name)
    if groups.keys() == {TRAIN, None} and _is_one_of_many(groups[TRAIN], groups[None]):
        return {None: names}
    if TRAIN not in groups and None in groups and len(groups) > 1:  # as with `images` beside `test_images`
        groups[TRAIN] = groups.pop(None)
    return groups


def no_such_split(source: object, split: str, splits: Iterable[str]) -> DataError:
    if present := list_text(splits):
        return MissingSplit(f"{source}: has no {split} split. Choose one that it has: {present}.")
    return MissingSplit(
        f"{source}: has no splits, so no {split} split. Name it as a source, for training with `train=`."
    )


def choose_split(source: object, groups: dict[str | None, list[str]], wish: Wish) -> Choice:
    splits = tuple(split for split in SPLITS if split in groups)
    if not splits:
        return Choice(groups[None], None, (), [], wish)
    by_key = split_named(wish.key or "")
    wanted = by_key or wish.split
    if by_key and wish.is_required and by_key != wish.split:
        raise DataError(f"{source}: its {wish.split} split was asked for, but `key=` names another. Leave that out.")
    is_stated = bool(by_key) or wish.is_required
    if wanted not in splits and is_stated:
        raise no_such_split(source, wanted, splits)
    split = wanted if wanted in splits else splits[0]
    notes = []
    if len(splits) > 1 and not is_stated:
        others = " or ".join(f'`key="{other}"`' for other in splits if other != split)
        notes.append(f"took its {split} split ({others} takes another)")
    return Choice(
        groups[split],
        split,
        splits,
        notes,
        wish._replace(key=None if by_key else wish.key, split=split, is_required=False),
    )
