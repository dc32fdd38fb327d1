"""How much a file may cost to open. The limits are on the cost itself, not on how well a file is compressed."""

import shutil

from idxkit.errors import DataError

MAX_UNPACKED = 64 << 30  # of a compressed file or a stream; MNIST8M, the largest of the family, is 6 GiB
MAX_UNPACKED_TWICE = 1 << 30  # only a careless server packs a file again, and each layer multiplies the cost
MAX_UNPACKED_MODEL = 1 << 30  # a model's arrays are held in memory
MAX_PICTURE_PIXELS = 130_000_000
MAX_SIDE = 4096  # of a resized image
MAX_LINE_BYTES = 16 << 20  # of text
SPARE_DISK = 0.1  # the share of the free space that a temporary file leaves


def check_unpacked_size(name: object, size: int, limit: int = MAX_UNPACKED) -> None:
    if size > limit:
        raise DataError(
            f"{name}: unpacks to {size:,} bytes or more, past the limit of {limit:,}. If it is sound, unpack it first."
        )


class DiskRoom:
    """Stops a temporary file before it fills its disk."""

    def __init__(self, folder: str) -> None:
        self.folder, self.bytes = folder, int(shutil.disk_usage(folder).free * (1 - SPARE_DISK))

    def check(self, size: int) -> None:
        if size > self.bytes:
            raise DataError(
                f"{self.folder}: has room for {self.bytes:,} bytes, and unpacking this source needs {size:,} or more. "
                "Set TMPDIR to a folder with more room."
            )
