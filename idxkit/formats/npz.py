"""The arrays in NumPy's .npz archives."""

from idxkit.base.archives import open_archive
from idxkit.base.nodes import Node
from idxkit.formats import npy
from idxkit.formats.contents import Contents


def open_contents(node: Node) -> Contents:
    archive = open_archive(node)
    names = [name for name in archive.listing().files if name.endswith(".npy")]
    return Contents({name.removesuffix(".npy"): npy.stored(archive.child(name)) for name in names})
