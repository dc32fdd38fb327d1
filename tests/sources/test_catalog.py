from pathlib import Path

import pytest

from idxkit import IdxkitError
from idxkit.sources import catalog
from tests.helpers import write


def test_an_entry_takes_what_it_lacks_from_the_one_it_is_like():
    letters, digits = catalog.entry("emnist-letters"), catalog.entry("EMNIST_digits")
    assert digits.transposed and digits.archive == letters.archive
    assert (digits.splits["train"].rows, letters.splits["train"].rows) == (240_000, 124_800)
    assert digits.splits["train"].images == "emnist-digits-train-images-idx3-ubyte"


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(IdxkitError, match=r"no dataset 'cifar'.*fashion-mnist"):
        catalog.entry("cifar")


def test_a_data_dir_may_be_the_datasets_own_folder():
    mnist = catalog.entry("mnist")
    assert mnist.folder("mnist") == Path("mnist/mnist")
    write("mnist/train-images-idx3-ubyte", b"")
    assert mnist.folder("mnist") == Path("mnist")
