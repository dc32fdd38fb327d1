"""Which of a file's named arrays are the images, and which their labels."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from idxkit.dataset import square_shape
from idxkit.errors import DataError, list_text, shape_text
from idxkit.formats.contents import Item, Pictures, Stored, Table
from idxkit.formats.interpret.columns import ID_NAME, SPLIT_COLUMNS
from idxkit.formats.interpret.label_evidence import DISTINCT_IDS
from idxkit.formats.interpret.label_tables import LABEL_NAMES
from idxkit.formats.interpret.names import SPLITS, TEST, TRAIN, VALIDATION, meaning, split_named
from idxkit.formats.interpret.shown_labels import MOST_ONE_HOT_COLUMNS
from idxkit.formats.interpret.splits import Choice, Wish, by_split, choose_split, no_such_split

CLASS_NAME_KEYS = ("class_names", "classes", "label_names", "target_names", "list_classes")
MOST_LISTED = 20
_POSITION = re.compile(r"(arr_)?[0-9]+(/[0-9]+)?")
_SPLITS_IN_ORDER = {2: (TRAIN, TEST), 3: (TRAIN, VALIDATION, TEST)}  # as Keras and mnist.pkl.gz have them

Items = Mapping[str, Item]


def listing(items: Items) -> str:
    return list_text((f"{name} ({shape_text(item.shape)})" for name, item in items.items()), MOST_LISTED)


def _is_numeric(item: Item) -> bool:
    return not isinstance(item, Stored) or item.dtype.kind in "biuf"


def _is_vector(item: Item) -> bool:
    """MATLAB keeps one as N x 1 or 1 x N."""
    return isinstance(item, Stored) and len(item.shape) <= 2 and math.prod(item.shape) == max(item.shape, default=0)


def _could_label(labels: Item, images: Item) -> bool:
    """Whether it has a value, or a short row of them, for each image."""
    if not isinstance(labels, Stored) or labels is images or not labels.shape or not images.shape:
        return False
    if labels.shape[2:] not in ((), (1,)):
        return False
    size = math.prod(labels.shape)
    counts = {images.shape[0], images.shape[-1]}.intersection(labels.shape)
    if _is_vector(labels):
        return size in counts
    is_smaller = isinstance(images, Pictures) or 2 * size <= math.prod(images.shape)
    are_alike = labels.shape[1:] == images.shape[1:] and square_shape(labels.shape[1]) is not None
    return is_smaller and not are_alike and any(size <= count * MOST_ONE_HOT_COLUMNS for count in counts)


def _stacks(items: Items) -> list[str]:
    """Those that could be images."""
    numeric = [name for name, item in items.items() if _is_numeric(item) and meaning(name).role != "labels"]
    stacks = [name for name in numeric if items[name].shape and not _is_vector(items[name])]
    stacks = stacks or [name for name in numeric if len(items[name].shape) == 2 and meaning(name).role == "images"]
    if len(stacks) > MOST_LISTED:
        return stacks
    return [
        name
        for name in stacks
        if meaning(name).role == "images" or not any(_could_label(items[name], items[other]) for other in stacks)
    ]


def _positional_pairs(items: Items) -> dict[str, str]:
    """Arrays that have only their places for names: the first labels go with the first images, and so on."""
    if not all(map(_POSITION.fullmatch, items)):
        return {}
    stacks = _stacks(items)
    others = [name for name in items if name not in stacks]
    if len(stacks) != len(others) or len(stacks) not in _SPLITS_IN_ORDER:
        return {}
    pairs = dict(zip(stacks, others, strict=True))
    return pairs if all(_could_label(items[labels], items[images]) for images, labels in pairs.items()) else {}


class Parts(NamedTuple):
    images: list[str]  # several only if each is to be labelled by its name
    labels: str | None
    choice: Choice
    uses_label_column: bool = False


def _only(source: str, items: Items, stacks: list[str], by_name: bool) -> list[str]:
    named = [name for name in stacks if meaning(name).role == "images"]
    encoded = [name for name in stacks if isinstance(items[name], Pictures)]
    for fewer in (stacks, named, encoded):
        if len(fewer) == 1:
            return fewer
    if stacks and by_name:
        return stacks
    advice = ", or if each is one class, join them with `label_pattern=`" if len(stacks) > 2 else ""
    raise DataError(f'{source}: holds {listing(items)}. Choose with `key="IMAGES"` or `key="IMAGES,LABELS"`{advice}.')


def _repeats(item: Stored) -> bool:
    """Ids, file names and weights do not, and labels are whole numbers or text."""
    values = np.asarray(item.read()[slice(0, item.shape[0])])
    if values.dtype.kind == "f" and (np.nan_to_num(values) % 1).any():
        return False
    return values.ndim > 1 or len(values) < DISTINCT_IDS or len(np.unique(values)) < len(values)


def _is_something_else(name: str) -> bool:
    last = name.rpartition("/")[2].casefold()
    return last in (*CLASS_NAME_KEYS, *SPLIT_COLUMNS, "filenames", "ids") or bool(ID_NAME.fullmatch(last))


def _labels(source: str, items: Items, images: str) -> tuple[str | None, list[str]]:
    mine = meaning(images)
    near = [name for name in items if name != images and meaning(name).split == mine.split]
    near = [name for name in near if isinstance(items[name], Stored) and not _is_something_else(name)]
    named = [name for name in near if meaning(name).role == "labels" and items[name].shape]
    alike = [name for name in named if meaning(name).rest == mine.rest]
    fitting = [name for name in near if _could_label(items[name], items[images])]
    surest = [name for name in alike if "label" in name.casefold()]
    titled = [name for name in fitting if name.casefold() in LABEL_NAMES]
    for fewer in (alike, surest, [name for name in named if name in fitting], titled):
        if len(fewer) == 1:
            return fewer[0], []
    possible = [name for name in fitting if name in named or name in titled]
    possible = possible or [name for name in fitting if isinstance(item := items[name], Stored) and _repeats(item)]
    if len(possible) > 1:
        raise DataError(
            f"{source}: the labels could be {' or '.join(possible[:MOST_LISTED])}. "
            'Say which with `label_column=`, or that there are none with `label_column="none"`.'
        )
    if not possible:
        return None, []
    title = "its second part" if _POSITION.fullmatch(possible[0]) and len(items) == 2 else f'"{possible[0]}"'
    return possible[0], [f"took {title} as the labels"]


def _stated_labels(items: Items, images: str, label_column: str) -> str | None:
    """The array that `label_column` names, in the images' own group for preference."""
    group = images.rpartition("/")[0]
    spelled = {name.casefold(): name for name in items if name != images}
    return spelled.get(f"{group}/{label_column}".casefold()) or spelled.get(label_column.casefold())


def _counterpart(source: str, items: Items, name: str, split: str) -> str:
    """The array that is named like this one, in `split`."""
    wanted = meaning(name)._replace(split=split)
    alike = [other for other in items if meaning(other) == wanted]
    if len(alike) != 1:
        raise no_such_split(source, split, ())
    return alike[0]


def choose_parts(source: str, items: Items, wish: Wish, label_column: str | None, by_name: bool) -> Parts:
    """With `by_name`, several stacks of images may be taken."""
    if len(items) == 1 and wish.key not in items:
        (name,) = items
        return Parts([name], None, choose_split(source, by_split([name]), wish))
    pairs, stacks = _positional_pairs(items), _stacks(items)
    groups = by_split(stacks) or {None: []}
    if pairs:
        groups = {split: [name] for split, name in zip(_SPLITS_IN_ORDER[len(pairs)], pairs, strict=True)}
    images, _, labels = (wish.key or "").partition(",")
    if images in items and (not labels or labels in items):
        if wish.is_required:
            images, labels = (name and _counterpart(source, items, name, wish.split) for name in (images, labels))
        choice = Choice(
            [images], meaning(images).split, tuple(split for split in SPLITS if split in groups), [], Wish()
        )
    else:
        choice = choose_split(source, groups, wish)
        if choice.rest.key and not split_named(choice.rest.key) and wish.is_for_this_source:
            choice = choice._replace(names=[])
        labels = ""
    chosen = _only(source, items, choice.names, by_name)
    notes = list(choice.notes)
    if len(choice.names) > len(chosen):
        notes.append(f'took "{chosen[0]}" as the images (`key=` takes another array)')
    if labels or len(chosen) > 1 or label_column == "none" or isinstance(items[chosen[0]], Table):
        return Parts(chosen, labels or None, choice._replace(notes=notes))
    if label_column and (stated := _stated_labels(items, chosen[0], label_column)):
        return Parts(chosen, stated, choice._replace(notes=notes), uses_label_column=True)
    found, how = (pairs[chosen[0]], []) if chosen[0] in pairs else _labels(source, items, chosen[0])
    return Parts(chosen, found, choice._replace(notes=notes + how))


def class_names_among(items: Items) -> list[str] | None:
    for key in CLASS_NAME_KEYS:
        item = items.get(key)
        if isinstance(item, Stored) and item.shape and (item.dtype.kind in "US" or key == "class_names"):
            return list(map(str, np.asarray(item.read()[slice(0, item.shape[0])]).astype(str).ravel()))
    return None


def labels_among(source: str, items: Items, split: str | None, label_column: str | None) -> tuple[str, bool]:
    """The labels in a file that was given for them, and whether `label_column` chose them."""
    if label_column and (stated := _stated_labels(items, "", label_column)):
        return stated, True
    named = [name for name in items if meaning(name).role == "labels" or name.casefold() in LABEL_NAMES]
    for fewer in (list(items), named, [name for name in named if meaning(name).split == split]):
        if len(fewer) == 1:
            return fewer[0], False
    raise DataError(f"{source}: holds {listing(items)}. Say which are the labels with `label_column=`.")
