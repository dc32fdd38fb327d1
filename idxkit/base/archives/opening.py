"""From a file to the folder that it holds."""

import re

from idxkit.base.archives.archive import TarArchive, ZipArchive
from idxkit.base.archives.tree import Folder, Member, index
from idxkit.base.lookalikes import is_zip
from idxkit.base.nodes import Node
from idxkit.base.streams import reading
from idxkit.errors import DataError

MAX_NESTING = 4  # an archive can be made to hold itself
_SUFFIXES = re.compile(r"(?<=.)(\.(zip|npz|tar|tgz|txz|tbz2?|gz|xz|bz2))+$", re.IGNORECASE)


def open_archive(node: Node) -> Node:
    """A zip or tar archive's top folder, named like the archive without its suffixes.

    One that is compressed as a whole, as a .tar.gz is, is unpacked once into a temporary file. The archive stays open
    until that node and all that came from it are dropped.
    """
    depth = node.archive.depth + 1 if isinstance(node, Member) else 1
    if depth > MAX_NESTING:
        raise DataError(f"{node}: archives are nested more than {MAX_NESTING} deep. Unpack the outer ones first.")
    archive = ZipArchive(node, depth) if is_zip(node.head) else TarArchive(node, depth)
    with reading(node, archive.kind):
        tree = index(archive)
    return Folder(archive, tree, _SUFFIXES.sub("", node.name))
