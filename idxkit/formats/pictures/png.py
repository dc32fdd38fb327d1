"""Small PNG files without Pillow's per-file set-up, which costs more than the pixels do."""

import struct
from collections.abc import Sequence

import numpy as np
from isal import isal_zlib

from idxkit.base.arrays import Array

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_END = b"\0\0\0\0IEND\xaeB`\x82"
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by number of channels
_BODY = 41  # signature, IHDR chunk, and the next chunk's length and name
_TAIL = 4 + len(_END)  # the pixel chunk's checksum, and the end
_SIZE_AT, _COLOUR_TYPE_AT = 16, 25  # offsets of IHDR's fields in the file
_FILTERS = 5  # none, left, up, average and Paeth
_MAX_PIXELS = 128 * 128


def _chunk(content: bytes) -> bytes:
    return (len(content) - 4).to_bytes(4) + content + isal_zlib.crc32(content).to_bytes(4)


def _start(height: int, width: int, channels: int, bits: int = 8) -> bytes:
    return _SIGNATURE + _chunk(struct.pack(">4s2I5B", b"IHDR", width, height, bits, _COLOUR_TYPES[channels], 0, 0, 0))


def encode(images: Array) -> list[bytes]:
    """N x H x W (x C) uint8 or uint16 images as PNG files."""
    count, height, width, *channels = images.shape
    start = _start(height, width, channels[0] if channels else 1, 8 * images.itemsize)
    stored = np.ascontiguousarray(images, images.dtype.newbyteorder(">")).reshape(count, height, -1).view(np.uint8)
    lines = np.pad(stored, ((0, 0), (0, 0), (1, 0)))  # each line starts with filter type 0
    return [start + _chunk(b"IDAT" + isal_zlib.compress(image, 1)) + _END for image in lines]


def _unfilter(lines: Array, channels: int) -> Array:
    """Undo PNG's five line filters on N x H x (1 + W x C) bytes, one pixel place of all N at a time."""
    count, height, _ = lines.shape
    kinds, deltas = lines[:, :, 0], lines[:, :, 1:].reshape(count, height, -1, channels)
    if not kinds.any():
        return deltas
    width = deltas.shape[2]
    # Pixels on one anti-diagonal depend only on earlier ones; the zero border is the filters' own.
    pixels = np.zeros(((height + 1) * (width + 1), channels, count), np.int16)
    pixels.reshape(height + 1, width + 1, channels, count)[1:, 1:] = deltas.transpose(1, 2, 3, 0)
    _, by_left, by_up, by_average, by_paeth = ((kinds.T[:, None] == kind).astype(np.int16) for kind in range(_FILTERS))
    for diagonal in range(height + width - 1):
        rows = slice(max(0, diagonal - width + 1), min(height, diagonal + 1))
        first, last = (width + 2 + diagonal + row * width for row in (rows.start, rows.stop - 1))
        here, left, up, corner = (
            pixels[first - back : last - back + 1 : width] for back in (0, 1, width + 1, width + 2)
        )
        # Paeth takes the neighbour nearest to left + up - corner. Products choose without a branch for each pixel.
        to_left, to_up = np.abs(up - corner), np.abs(left - corner)
        to_corner = np.abs(left + up - 2 * corner)
        paeth = corner + (up - corner) * (to_up <= to_corner)
        paeth += (left - paeth) * ((to_left <= to_up) & (to_left <= to_corner))
        average = (left + up) >> 1
        here += left * by_left[rows] + up * by_up[rows] + average * by_average[rows] + paeth * by_paeth[rows]
        here &= 255
    return pixels.reshape(height + 1, width + 1, channels, count)[1:, 1:].transpose(3, 0, 1, 2).astype(np.uint8)


def decode(files: Sequence[bytes]) -> Array | None:
    """The pixels of alike small 8-bit grey or RGB files with no extra chunks; None for any others."""
    first = files[0]
    if len(first) < _BODY:
        return None
    width, height = struct.unpack_from(">2I", first, _SIZE_AT)
    channels = 3 if first[_COLOUR_TYPE_AT] == _COLOUR_TYPES[3] else 1
    start, size = _start(height, width, channels), height * (1 + width * channels)
    if not 0 < width * height <= _MAX_PIXELS:
        return None
    bodies = []
    for file in files:
        packed = file[_BODY:-_TAIL]
        if file != start + _chunk(b"IDAT" + packed) + _END:
            return None
        unpacker = isal_zlib.decompressobj()
        try:
            bodies.append(unpacker.decompress(packed, size + 1))
        except isal_zlib.error:  # type: ignore[misc]
            return None
        if len(bodies[-1]) != size:
            return None
    lines = np.frombuffer(b"".join(bodies), np.uint8).reshape(len(files), height, -1)
    if lines[:, :, 0].max() >= _FILTERS:
        return None
    pixels = _unfilter(lines, channels)
    return pixels if channels == 3 else pixels[..., 0]
