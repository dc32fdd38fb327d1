"""Telling binary files of arrays by their first bytes, without the libraries that read them."""

import re
import struct
import zlib
from collections.abc import Iterable

HDF5 = b"\x89HDF\r\n\x1a\n"
MAT_HEADER_BYTES = 128
MAT_7_3_HEADER_BYTES = 512
MAT_5_ORDERS = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}  # the header ends with a version and a mark of byte order
MAT_4_HEADER_BYTES = 20
_TORCH_NUMBER = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")  # torch.serialization.MAGIC_NUMBER
_BINARY_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_ZLIB_STARTS = (b"x\x01", b"x^", b"x\x9c", b"x\xda")  # one for each range of levels
# Protocols 0 and 1 have no mark. They open some tuples, and then a class, list or dict, which is memoised.
_OLD_PICKLE = re.compile(rb"\(*(c[A-Za-z_][\w.]*\n[A-Za-z_]\w*\n(p[01]\n|q[\0\1])|\([ld]p[01]\n|[\]}]q[\0\1])")


def is_hdf5(head: bytes) -> bool:
    """MATLAB 7.3 files are among these."""
    return head.startswith(HDF5) or head.startswith(HDF5, MAT_7_3_HEADER_BYTES)


def mat_5_byte_order(head: bytes) -> str | None:
    """For a MATLAB file of version 5, 6 or 7."""
    if 0 in head[:4]:  # the format's own test for version 4
        return None
    return MAT_5_ORDERS.get(head[MAT_HEADER_BYTES - 4 : MAT_HEADER_BYTES])


def _is_mat_4(head: bytes, order: str, machine: int) -> bool:
    """It has no mark: five numbers describe the first matrix, and its name follows."""
    if len(head) < MAT_4_HEADER_BYTES:
        return False
    code, rows, columns, is_complex, name_bytes = struct.unpack_from(f"{order}5i", head)
    has_type = re.fullmatch(f"{machine}0[0-5][0-2]", f"{code:04}")  # its digits: machine, 0, precision, kind
    has_name = re.fullmatch(rb"[A-Za-z_]\w*\0", head[MAT_4_HEADER_BYTES : MAT_4_HEADER_BYTES + name_bytes])
    return bool(has_type and has_name) and min(rows, columns) >= 0 and is_complex in (0, 1)


def is_mat(head: bytes) -> bool:
    """Versions 4 to 7. Ask before testing for IDX, since version 4 may start with zeros too."""
    return mat_5_byte_order(head) is not None or _is_mat_4(head, "<", 0) or _is_mat_4(head, ">", 1)


def is_legacy_torch(head: bytes) -> bool:
    """Ask before `is_pickle`, since such a file is a series of pickles."""
    return head.startswith(_BINARY_PICKLES) and _TORCH_NUMBER in head[:24]


def is_torch_zip(members: Iterable[str]) -> bool:
    """Whether a zip archive with these paths is what `torch.save` writes."""
    tails = {member.partition("/")[2] for member in members}
    return "data.pkl" in tails and not tails.isdisjoint({"version", ".data/version"})


def _is_zlib_pickle(head: bytes) -> bool:
    """As `joblib.dump(compress=3)` writes."""
    if not head.startswith(_ZLIB_STARTS):
        return False
    try:
        return _is_plain_pickle(zlib.decompressobj().decompress(head, len(head)))
    except zlib.error:
        return False


def _is_plain_pickle(head: bytes) -> bool:
    return head.startswith(_BINARY_PICKLES) or _OLD_PICKLE.match(head) is not None


def is_pickle(head: bytes) -> bool:
    return _is_plain_pickle(head) or _is_zlib_pickle(head)
