"""From a file to the folder that it holds."""

import re

from idxkit.base.archives.tar import TarArchive, is_tar
from idxkit.base.archives.tree import Folder, Member, index
from idxkit.base.archives.zip import ZipArchive, is_zip
from idxkit.base.nodes import Node
from idxkit.base.streams import reading
from idxkit.errors import DataError

MAX_NESTING = 4  # an archive can be made to hold itself
_SUFFIXES = re.compile(r"(?<=.)(\.(zip|npz|tar|tgz|txz|tbz2?|gz|xz|bz2))+$", re.IGNORECASE)


def is_archive(head: bytes) -> bool:
    """Whether `open_archive` takes a file that starts so, once any compression is removed."""
    return is_zip(head) or is_tar(head)


def open_archive(node: Node) -> Node:
    """Open a zip or tar archive as a folder.

    Args:
        node: The archive: on disk, inside another, or kept from a pipe. If it is compressed as a whole, as a
            .tar.gz is, it is unpacked once into a temporary file.

    Returns:
        Its top folder, named like the archive without its suffixes. Any number of threads may read from it. The
        archive stays open until that node and all that came from it are dropped.

    Example:
        >>> open_archive(OnDisk(Path("digits.zip"))).child("7").content_of("1.png")
    """
    depth = node.archive.depth + 1 if isinstance(node, Member) else 1
    if depth > MAX_NESTING:
        raise DataError(f"{node}: archives are nested more than {MAX_NESTING} deep. Unpack the outer ones first.")
    archive = ZipArchive(node, depth) if is_zip(node.head) else TarArchive(node, depth)
    with reading(node, archive.kind):
        tree = index(archive)
    return Folder(archive, tree, _SUFFIXES.sub("", node.name))
