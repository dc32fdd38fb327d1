"""What a folder or an archive holds: files of data, sets of pictures, and the splits that they make."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from idxkit.base import suffixes
from idxkit.base.nodes import Node
from idxkit.errors import DataError, list_text
from idxkit.formats import registry
from idxkit.formats.idx_names import spelling_key
from idxkit.formats.interpret.names import meaning, split_named
from idxkit.formats.interpret.splits import Choice, Wish, by_split, choose_split
from idxkit.formats.pictures.listing import SIDECAR, sorted_out

MAX_DEPTH = 6  # links can make folders hold themselves
MAX_FOLDERS = 100_000
MAX_FILES_TRIED = 10_000
ILLUSTRATIONS = 10  # fewer pictures than this, beside files of data, only show what is in those
LINE_BYTES = 1 << 16
NUMBERS_IN_AN_IMAGE = 16  # no line of labels or of prose has as many
_NOT_DATA = re.compile(
    r".*\.(md|rst|pdf|docx?|html?|json|ya?ml|toml|cfg|ini|xml|py|ipynb|m|r|sh|c|cpp|h|names|meta|info|log|onnx|checkpoint)"
    r"|(readme|licen[sc]e|sha[0-9]*sums|md5sums|thumbs\.db|desktop\.ini).*|.*(submission|prediction).*",
    re.IGNORECASE,
)
_NUMBER = re.compile(rb"[0-9][0-9.e+-]*")


def is_wide_text(node: Node) -> bool:
    with node.stream() as stream:
        lines = stream.read(LINE_BYTES).splitlines()
    return any(len(_NUMBER.findall(line)) >= NUMBERS_IN_AN_IMAGE for line in lines)


def _format_or_none(node: Node) -> str | None:
    """A damaged file keeps the format that its name gives, so that reading it reports the damage."""
    try:
        return registry.detect(node)
    except DataError:
        return registry.named_format(node.name)


class Tree:
    """A folder, listed only as far as it is looked into."""

    def __init__(self, node: Node, depth: int = 0, seen: list[int] | None = None) -> None:
        self.node, self._depth, self._seen = node, depth, seen or [0]
        self._seen[0] += 1
        if self._seen[0] > MAX_FOLDERS:
            raise DataError(f"{node}: is among more than {MAX_FOLDERS:,} folders. Name the one that holds the data.")
        listing = node.listing()
        self._names = set(listing.files)
        self.pictures, self._other_files, self._folder_names = sorted_out(listing)

    @cached_property
    def folders(self) -> dict[str, "Tree"]:
        names = self._folder_names if self._depth < MAX_DEPTH else []
        return {name: Tree(self.node.child(name), self._depth + 1, self._seen) for name in names}

    @property
    def is_ours(self) -> bool:
        return SIDECAR in self._names

    @cached_property
    def picture_count(self) -> int:
        return len(self.pictures) + sum(folder.picture_count for folder in self.folders.values())

    def is_output(self, name: str) -> bool:
        """Whether a command wrote this to its default path here: it is a copy of the data, not more of it."""
        return f".{name}.idxkit" in self._names or "-earlier" in name

    @cached_property
    def files(self) -> dict[str, str]:
        """The format of each file that could hold images or labels."""
        names = [name for name in self._other_files if not _NOT_DATA.fullmatch(name)][:MAX_FILES_TRIED]
        formats = {name: _format_or_none(self.node.child(name)) for name in names}
        return {name: format for name, format in formats.items() if format}

    @cached_property
    def image_files(self) -> list[str]:
        wide = [name for name, format in self.files.items() if format != "csv" or is_wide_text(self.node.child(name))]
        return [name for name in wide if meaning(name).role != "labels"]

    @property
    def has_image_files(self) -> bool:
        return bool(self.image_files) or any(folder.has_image_files for folder in self.folders.values())

    @cached_property
    def has_classes(self) -> bool:
        """Whether its sub-folders are classes, rather than splits or the parts of a project."""
        if self.is_ours:
            return True
        filled = {name: folder for name, folder in self.folders.items() if folder.picture_count}
        if not any(folder.pictures for folder in filled.values()):
            return False
        splits = [split for name in filled if (split := meaning(name).split)]
        are_splits = len(splits) == len(filled) or (len(set(splits)) > 1 and 2 * len(splits) >= len(filled))
        has_data_apart = any(folder.has_image_files for name, folder in self.folders.items() if name not in filled)
        is_more_than_one = len(filled) > 1 or (bool(self.pictures) and not self.image_files)
        return is_more_than_one and not are_splits and not has_data_apart


Candidate = Tree | Node


def _candidates(tree: Tree, prefix: str, with_outputs: bool, any_text: bool) -> Iterator[tuple[str, Candidate]]:
    if tree.has_classes or tree.pictures:
        yield prefix.rstrip("/") or ".", tree
    if tree.has_classes:
        return
    names = [name for name in tree.files if meaning(name).role != "labels"] if any_text else tree.image_files
    for name in names:
        if with_outputs or not tree.is_output(name):
            yield prefix + name, tree.node.child(name)
    for name, folder in tree.folders.items():
        if with_outputs or not tree.is_output(name):
            yield from _candidates(folder, f"{prefix}{name}/", with_outputs, any_text)


def _without_copies(found: dict[str, Candidate]) -> dict[str, Candidate]:
    """A file is often there both packed and unpacked, or once more in a folder of its own name."""
    kept: dict[object, str] = {}
    for name in sorted(found, key=lambda name: (name.count("/"), name.lower().endswith(suffixes.PACKED), name)):
        words = meaning(name)
        is_file = isinstance(found[name], Node)
        key = (words.split, frozenset(words.rest), spelling_key(name.rpartition("/")[2])) if is_file else name
        kept.setdefault(key, name)
    return {name: found[name] for name in found if name in kept.values()}


def candidates(tree: Tree, with_outputs: bool = False, any_text: bool = False) -> dict[str, Candidate]:
    """Whatever could be a dataset, by its path in the folder."""
    found = dict(_candidates(tree, "", with_outputs, any_text))
    if any(isinstance(one, Node) for one in found.values()):
        found = {name: one for name, one in found.items() if isinstance(one, Node) or _is_dataset(one)}
    return _without_copies(found)


def _is_dataset(tree: Tree) -> bool:
    return tree.has_classes or len(tree.pictures) >= ILLUSTRATIONS


def _are_shards(names: list[str]) -> bool:
    meanings = [meaning(name) for name in names]
    is_parquet = all(suffixes.content_suffix(name) == ".parquet" for name in names)
    are_numbered = all(one.is_shard or (is_parquet and one.series != one.rest) for one in meanings)
    return (
        are_numbered
        and len({(one.series, suffixes.content_suffix(name)) for one, name in zip(meanings, names, strict=True)}) == 1
    )


def _check_complete(folder: Node, shards: list[str]) -> None:
    totals = {int(found[1]) for name in shards if (found := re.search(r"[0-9]-of-([0-9]{1,9})", name))}
    if totals and totals != {len(shards)}:
        raise DataError(
            f"{folder}: has {len(shards):,} shards ({list_text(shards, 2)}), but their names say "
            f"{list_text(sorted(totals))}. Fetch the rest, or name the files that you want."
        )


class Chosen(NamedTuple):
    parts: dict[str, Candidate]  # several if they are shards, or each a class
    choice: Choice
    others: list[Tree]  # the sets of pictures in the other splits
    labels: Node | None = None


def _at(tree: Tree, path: str) -> Candidate | None:
    *folders, last = re.split(r"[/\\]", path.strip("/"))
    for name in folders:
        if name not in tree.folders:
            return None
        tree = tree.folders[name]
    if last == "." or last in tree.folders:
        return tree.folders.get(last, tree)
    return tree.node.find(last) if last not in ("", "..") else None


def _by_key(tree: Tree, wish: Wish) -> Chosen | None:
    """A key that is the path of the images in the folder, and perhaps of their labels."""
    path, _, labels_path = (wish.key or "").partition(",")
    images = _at(tree, path) if path and not split_named(path) else None
    labels = _at(tree, labels_path) if labels_path else None
    if images is None or isinstance(labels, Tree) or (labels_path and labels is None):
        return None
    rest = wish._replace(key=None)
    if isinstance(images, Tree) and path != ".":
        return choose(images, rest, by_name=False)._replace(labels=labels)
    return Chosen({path: images}, Choice([path], meaning(path).split, (), [], rest), [], labels)


def _fewest(tree: Tree, found: dict[str, Candidate], names: list[str], by_name: bool) -> list[str]:
    are_files = all(isinstance(found[name], Node) for name in names)
    if are_files and (_are_shards(names) or len(names) == 1):
        _check_complete(tree.node, names)
        return names
    in_idx = [name for name in names if registry.named_format(name) == "idx"]
    if len(names) == 1 or by_name:
        return names
    if len(in_idx) == 1:
        return in_idx
    advice = ", or if each is one class, join them with `label_pattern=`" if are_files and len(names) > 2 else ""
    raise DataError(f'{tree.node}: holds {list_text(names, 6)}. Choose one with `key="{names[0]}"`{advice}.')


def choose(tree: Tree, wish: Wish, by_name: bool) -> Chosen:
    """With `by_name`, everything in the split is taken, to be labelled by its name."""
    if chosen := _by_key(tree, wish):
        return chosen
    found = candidates(tree) or candidates(tree, with_outputs=True) or candidates(tree, True, any_text=True)
    if not found:
        raise _nothing_in(tree)
    choice = choose_split(tree.node, by_split(found), wish)
    names = _fewest(tree, found, choice.names, by_name)
    notes = list(choice.notes)
    passed_over = len(choice.names) > len(names) or (len(found) > len(names) and not choice.splits)
    if len(names) > 1:
        notes.append(f"joined {list_text(names, 2)}")
    elif passed_over:
        notes.append(f"took {names[0]} (`key=` takes another)")
    others = [one for name, one in found.items() if isinstance(one, Tree) and meaning(name).split and name not in names]
    return Chosen({name: found[name] for name in names}, choice._replace(notes=notes), others)


def _nothing_in(tree: Tree) -> DataError:
    listing = tree.node.listing()
    present = sorted(listing.files + listing.folders)
    return DataError(
        f"{tree.node}: holds no pictures and no file of images"
        + (f", only {list_text(present, 4)}" if present else "")
        + f". The layout for pictures is {tree.node}/CLASS/NAME.png, a folder for each class."
    )


def is_wrapper(path: str) -> bool:
    """Whether a folder's name says that it is no class."""
    words = meaning(path.rpartition("/")[2])
    return words.split is not None or (words.role == "images" and not words.rest and len(path.rpartition("/")[2]) > 1)
