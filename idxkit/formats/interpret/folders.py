"""Which of all that a folder or an archive holds is the wanted dataset."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from idxkit.base import suffixes
from idxkit.base.nodes import Node
from idxkit.errors import DataError, list_text
from idxkit.formats.idx_names import spelling_key
from idxkit.formats.interpret.names import TEST, TRAIN, meaning, split_named
from idxkit.formats.interpret.splits import Choice, Wish, by_split, choose_split
from idxkit.formats.interpret.trees import ILLUSTRATIONS, UNREADABLE, Tree
from idxkit.formats.registry import named_format

TOP = "."


class Candidate(NamedTuple):
    """A file of images, or a set of pictures."""

    format: str
    place: Node | Tree


Candidates = dict[str, Candidate]  # by their paths in the folder


def _walk(tree: Tree, prefix: str, any_text: bool) -> Iterator[tuple[str, Candidate]]:
    if tree.has_classes or tree.has_parts or tree.pictures:
        yield prefix.rstrip("/") or TOP, Candidate("images", tree)
    if tree.has_classes:
        for name in tree.strays:
            yield from _walk(tree.folders[name], f"{prefix}{name}/", any_text) if meaning(name).split else ()
        return
    image_files = set(tree.image_files)
    for name, format in tree.files.items():
        is_doubtful = (any_text or format == UNREADABLE) and meaning(name).role != "labels"
        if is_doubtful or name in image_files:
            yield prefix + name, Candidate(format, tree.node.child(name))
    for name, folder in tree.folders.items():
        if not (tree.has_parts and folder.picture_count):
            yield from _walk(folder, f"{prefix}{name}/", any_text)


def _without_copies(found: Candidates) -> Candidates:
    """A file is often there both packed and unpacked, or once more in a folder of its own name."""
    kept: dict[object, str] = {}
    for name in sorted(found, key=lambda name: (name.count("/"), name.lower().endswith(suffixes.PACKED), name)):
        words, format = meaning(name), found[name].format
        spelling = spelling_key(name.rpartition("/")[2])
        place = found[name].place
        size = place.size if isinstance(place, Node) and format != "idx" else None
        likeness = format, words.split, frozenset(words.rest), spelling, size
        kept.setdefault(name if format == "images" else likeness, name)
    wanted = set(kept.values())
    return {name: one for name, one in found.items() if name in wanted}


def _without_illustrations(found: Candidates) -> Candidates:
    if all(one.format in ("images", UNREADABLE) for one in found.values()):
        wanted = {
            name: one for name, one in found.items() if not (isinstance(one.place, Tree) and one.place.is_illustrations)
        }
        return wanted if any(one.format == "images" for one in wanted.values()) else found
    return {
        name: one
        for name, one in found.items()
        if isinstance(one.place, Node) or one.place.has_classes or one.place.picture_count >= ILLUSTRATIONS
    }


def _without_junk(found: Candidates) -> Candidates:
    """An unreadable file counts only if its name makes it a part of the dataset, or it is all that there is."""
    given = {meaning(name).split for name, one in found.items() if one.format != UNREADABLE}
    if not given:
        return found
    missing = {TRAIN, TEST} - given if None not in given else set()

    def counts(name: str) -> bool:
        words = meaning(name)
        return words.split in missing or bool(named_format(name) and (words.split or words.is_shard))

    return {name: one for name, one in found.items() if one.format != UNREADABLE or counts(name)}


def candidates(tree: Tree, any_text: bool = False) -> Candidates:
    """Whatever could be a dataset."""
    return _without_copies(_without_junk(_without_illustrations(dict(_walk(tree, "", any_text)))))


def _numbers(names: list[str]) -> list[int]:
    return sorted(number for name in names if (number := meaning(name).number) is not None)


def _are_shards(names: list[str]) -> bool:
    """By a word such as part, or by numbers that run from 0 or 1."""
    endings, words = {suffixes.content_suffix(name) for name in names}, list(map(meaning, names))
    are_marked = all(one.is_shard or (endings == {".parquet"} and one.series != one.rest) for one in words)
    are_one_run = _numbers(names) in (list(range(len(names))), list(range(1, len(names) + 1)))
    are_side_by_side = len({name.rpartition("/")[0] for name in names}) == 1
    is_series = are_marked or (are_one_run and are_side_by_side)
    return is_series and len(endings) == 1 and len({one.series for one in words}) == 1


def _check_complete(folder: Node, shards: list[str]) -> None:
    totals = {int(found[1]) for name in shards if (found := re.search(r"[0-9]-of-([0-9]{1,9})", name))}
    numbers = _numbers(shards) if all(meaning(name).is_shard for name in shards) else []
    if len(numbers) == len(shards) and not totals and numbers[-1] - numbers[0] >= len(shards):
        totals = {numbers[-1] - numbers[0] + 1}
    if totals and totals != {len(shards)}:
        raise DataError(
            f"{folder}: has {len(shards):,} shards ({list_text(shards, 2)}), but their names say "
            f"{list_text(sorted(totals))}. Fetch the rest, or name the files that you want."
        )


class Chosen(NamedTuple):
    parts: dict[str, Node | Tree]  # several if they are shards, or each a class
    choice: Choice
    others: list[Tree]  # the sets of pictures in the other splits
    labels: Node | None = None


def _at(tree: Tree, path: str) -> Node | Tree | None:
    *folders, last = re.split(r"[/\\]", path.strip("/"))
    for name in folders:
        if name not in tree.folders:
            return None
        tree = tree.folders[name]
    if last == TOP or last in tree.folders:
        return tree.folders.get(last, tree)
    return tree.node.find(last) if last not in ("", "..") else None


def _by_path(tree: Tree, wish: Wish, by_name: bool) -> Chosen | None:
    """For a key that is the path of the images in the folder, and perhaps of their labels."""
    path, _, labels_path = (wish.key or "").partition(",")
    images = _at(tree, path) if path and not split_named(path) else None
    labels = _at(tree, labels_path) if labels_path else None
    split = meaning(path).split
    is_another_split = wish.is_required and split not in (None, wish.split)
    if images is None or isinstance(labels, Tree) or (labels_path and labels is None) or is_another_split:
        return None
    rest = Wish(None, split) if split else wish._replace(key=None)
    if isinstance(images, Tree) and path != TOP:
        return _choose(images, candidates(images), rest, by_name)._replace(labels=labels)
    return Chosen({path: images}, Choice([path], split, (), [], rest), [], labels)


def _named_by(found: Candidates, key: str) -> Candidates:
    """Those whose paths have `key` as a word, or else are that path's like in each split."""
    word = re.compile(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", re.IGNORECASE)
    path = key.partition(",")[0]
    if meaning(path).split:
        like = meaning(path).rest, suffixes.content_suffix(path)
        return {name: one for name, one in found.items() if (meaning(name).rest, suffixes.content_suffix(name)) == like}
    return {name: one for name, one in found.items() if word.search(name)}


def _is_whole_in_idx(found: Candidates) -> bool:
    return {TRAIN, TEST} <= {meaning(name).split for name, one in found.items() if one.format == "idx"}


def _fewest(tree: Tree, found: Candidates, names: list[str], by_name: bool) -> list[str]:
    names = [name for name in names if found[name].format != "archive"] or names  # it lies beside its own content
    plain = {suffixes.unpacked_name(name) for name in names}
    if len(plain) == 1 and len({name.rpartition("/")[0] for name in names}) == 1:
        names = [min(names, key=len)]
    are_files = all(isinstance(found[name].place, Node) for name in names)
    if (are_files or all(meaning(name).is_shard for name in names)) and (len(names) == 1 or _are_shards(names)):
        _check_complete(tree.node, names)
        return names
    if len(names) == 1 or by_name:
        return names
    in_idx = [name for name in names if found[name].format == "idx"]
    if len(in_idx) == 1 and _is_whole_in_idx(found):
        return in_idx
    advice = "; name several as sources to join them; or if each is a class, give `label_pattern=`"
    titles = [f'its pictures ("{TOP}")' if name == TOP else name for name in names]
    raise DataError(f'{tree.node}: holds {list_text(titles, 6)}. Choose one, as with `key="{names[0]}"`{advice}.')


def _choose(tree: Tree, found: Candidates, wish: Wish, by_name: bool) -> Chosen:
    if chosen := _by_path(tree, wish, by_name):
        return chosen
    if wish.key and not split_named(wish.key) and len(found) > 1 and (named := _named_by(found, wish.key)):
        found, wish = named, wish._replace(key=None)
    if not found:
        raise _nothing_in(tree.node)
    choice = choose_split(tree.node, by_split(found), wish)
    names = _fewest(tree, found, choice.names, by_name)
    notes = list(choice.notes)
    if len(names) > 1:
        notes.append(f"joined {list_text(names, 2)}")
    elif len(choice.names) > 1:
        notes.append(f"took {names[0]} (`key=` takes another)")
    elif names == [TOP] and tree.image_files:
        notes.append(f"took its pictures, and not {list_text(tree.image_files, 3)} (`key=` takes such a file)")
    elsewhere = [one.place for name, one in found.items() if meaning(name).split and name not in names]
    others = [place for place in elsewhere if isinstance(place, Tree)]
    return Chosen({name: found[name].place for name in names}, choice._replace(notes=notes), others)


def choose(folder: Node, wish: Wish, by_name: bool) -> Chosen:
    """With `by_name`, everything in the split is taken, to be labelled by its name."""
    tree = Tree(folder)
    found = candidates(tree)
    if not found:
        tree = Tree(folder, with_outputs=True)
        found = candidates(tree) or candidates(tree, any_text=True)
    return _choose(tree, found, wish, by_name)


def _nothing_in(folder: Node) -> DataError:
    files, folders = folder.listing()
    present = f", only {list_text(sorted(files + folders), 4)}" if files or folders else ""
    return DataError(
        f"{folder}: holds no pictures and no file of images{present}. "
        f"The layout for pictures is {folder}/CLASS/NAME.png, a folder for each class."
    )


def is_wrapper(path: str) -> bool:
    """Whether a folder's name says that it is no class."""
    name = path.rpartition("/")[2]
    words = meaning(name)
    return name == TOP or words.split is not None or (words.role == "images" and not words.rest and len(name) > 1)
