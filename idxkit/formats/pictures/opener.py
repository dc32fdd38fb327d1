"""A single picture as a source."""

from collections.abc import Iterator

from idxkit.base.nodes import MAX_WHOLE_FILE_BYTES, Node
from idxkit.base.streams import CHUNK
from idxkit.formats.contents import Contents, Encoded, Pictures


def open_contents(node: Node) -> Contents:
    def pictures() -> Iterator[Encoded]:
        content = bytearray()
        with node.stream() as stream:
            while len(content) < MAX_WHOLE_FILE_BYTES and (block := stream.read(CHUNK)):
                content += block
        yield str(node), bytes(content)

    return Contents({"": Pictures(1, pictures)})
