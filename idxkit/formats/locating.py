"""Paths that lead into archives, as messages write them: a.zip/train/x.csv."""

from pathlib import Path

from idxkit.base.lookalikes import is_archive
from idxkit.base.nodes import Node, OnDisk
from idxkit.base.streams import file_inside, reading


def archive_around(path: Path) -> Path | None:
    """The archive that a path leads into, if it does."""
    file = next(filter(Path.is_file, path.parents), None)
    return file if file and is_archive(OnDisk(file).head) else None


def node_at(path: Path) -> Node:
    with reading(path):
        archive = None if path.exists() else archive_around(path)
        if archive is None:
            return OnDisk(file_inside(path))
    from idxkit.base.archives import open_archive

    node: Node = OnDisk(archive)
    for name in path.relative_to(archive).parts:
        node = (node if node.is_dir else open_archive(node)).child(name)
    return node
