from pathlib import Path

import pytest

import idxkit
from idxkit.sources.loading import Loader
from idxkit.sources.verify import repair, verify
from tests.helpers import TINY, write


def test_a_sound_file_is_checked_and_then_loaded():
    assert verify(write("a.idx", TINY), Loader()) == [
        ("a.idx", True, "2 x 2 x 3 uint8 (12 data bytes); matches no known checksum"),
        ("a.idx", True, "2 images of 2 x 3, with no labels"),
    ]


def test_a_labels_file_is_not_loaded_as_images():
    idxkit.write("a.idx", [1, 2])
    assert [finding.ok for finding in verify("a.idx", Loader())] == [True]


@pytest.mark.parametrize(
    ("content", "ending"),
    [
        (TINY[:9], "only 9 are there. Copy it again."),
        (TINY[:-1], "cut short or added to in copying; copy it again."),
        (TINY[:-6], "rewrites the count as 1. If it was cut short instead, copy it again."),
        (TINY + bytes(6), "rewrites the count as 3."),
        (
            TINY + bytes(24),
            "2 x 2 x 3 x 3, or its count is wrong and `idxkit verify FILE --repair -o NEW` rewrites the count as 6.",
        ),
    ],
)
def test_a_faulty_file_gets_one_finding_with_its_cause(content, ending):
    [finding] = verify(write("a.idx", content), Loader())
    assert (finding.path, finding.ok) == ("a.idx", False)
    assert finding.message.endswith(ending) and not finding.message.startswith("a.idx")


def test_a_file_is_held_to_the_checksum_of_the_dataset_whose_folder_it_is_in():
    [finding] = verify(write("data/mnist/t10k-images-idx3-ubyte", TINY), Loader())
    assert not finding.ok and finding.message.startswith("does not match the checksum of mnist")
    assert all(finding.ok for finding in verify(write("data/own/t10k-images-idx3-ubyte", TINY), Loader()))


def test_a_missing_split_is_a_finding():
    [finding] = verify("test", Loader())
    assert not finding.ok and "idxkit download" in finding.message


def test_repair_changes_only_the_count():
    repair(write("a.idx", TINY + b"abcdef"), "b.idx")
    assert Path("b.idx").read_bytes() == TINY[:7] + b"\3" + TINY[8:] + b"abcdef"
