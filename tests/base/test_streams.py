import bz2
import gzip
import io
import lzma

import pytest

from idxkit.base.streams import open_stream
from idxkit.errors import DataError

TEXT = b"1,2,3\n" * 9


def unpacked(content, **how):
    with open_stream(io.BytesIO(content), **how) as stream:
        return stream.read()


@pytest.mark.parametrize("content", [TEXT, b""])
def test_bzip2_is_unpacked(content):
    assert unpacked(bz2.compress(content)) == content
    assert unpacked(bz2.compress(content) * 2) == content * 2  # as pbzip2 writes
    assert unpacked(gzip.compress(bz2.compress(content))) == content


def test_bzip2_is_bounded():
    with pytest.raises(DataError, match="past the limit of 10"):
        unpacked(bz2.compress(TEXT), limit=10)


@pytest.mark.parametrize("text", [b"", b"B", b"BZh", b"BZh9,1,2,3,4\n", b"BZh9,1"])
def test_text_that_starts_like_bzip2_stays_text(text):
    assert unpacked(text) == text


@pytest.mark.parametrize(("compress", "shortest"), [(gzip.compress, 1), (lzma.compress, 1), (bz2.compress, 4)])
def test_a_cut_anywhere_is_called_a_cut(compress, shortest):
    content = compress(TEXT)
    for length in range(shortest, len(content)):
        with pytest.raises(DataError, match="cut short"):
            unpacked(content[:length])
