"""What a file is, for a message that refuses it."""

from idxkit.base.streams import NPY, PARQUET, ZIP

_LOOKALIKES = {
    b"version https://git-lfs": "a Git LFS pointer; run `git lfs pull` to get the real file",
    b"404": "a server's 'not found' text; download the file again",
    b"\x89PNG": "a PNG picture",
    b"\xff\xd8\xff": "a JPEG picture",
    b"\xfftOc": "a Git pack index",
    ZIP: "a zip archive",
    NPY: "a NumPy .npy file",
    PARQUET: "a Parquet file",
}


def looks_like(head: bytes) -> str | None:
    """What a file that is not the expected kind probably is, from its first bytes."""
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "a web page (HTML), as a failed download leaves; download the file again"
    return next((kind for magic, kind in _LOOKALIKES.items() if head.startswith(magic)), None)
