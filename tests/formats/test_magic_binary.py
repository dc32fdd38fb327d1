import zlib

import pytest

from idxkit.formats.magic_binary import is_hdf5, is_legacy_torch, is_mat, is_pickle, is_torch_zip
from tests.helpers import TINY


@pytest.mark.parametrize(
    "head",
    [
        b"",
        TINY,
        bytes(1024),
        b"class\ncat\ndog\n",
        b"cat\ndog\np1x\n",
        b"(1, 2)\n(3, 4)\n",
        b"x,y\n1,2\n",
        b"x^2,y\n1,2\n",
        b"\x80\x80\x80\x80",
        zlib.compress(b"1,2,3\n"),
    ],
)
def test_other_files_are_not_taken_for_these(head):
    assert not any(test(head) for test in (is_hdf5, is_legacy_torch, is_mat, is_pickle))


def test_a_zip_archive_of_a_pickle_is_no_torch_file():
    assert not is_torch_zip(["mnist/data.pkl", "mnist/README"])
    assert is_torch_zip(["archive/data.pkl", "archive/data/0", "archive/version"])
