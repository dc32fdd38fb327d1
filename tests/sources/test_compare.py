import numpy as np
import pytest

import idxkit
from idxkit import Dataset
from idxkit.dataset.plain import as_dataset
from idxkit.sources import likeness
from idxkit.sources.compare import compare
from tests.helpers import noise

IMAGES = noise(9, 4, 4)
LABELS = np.arange(9) % 3
NAMES = ["cat", "dog", "eel"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(likeness, "VALUES_AT_ONCE", 40)


def compared(first, second):
    return compare(as_dataset(np.asarray(first), "A"), as_dataset(np.asarray(second), "B"))


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (np.uint8([1, 0]), [True, False], True),
        (np.float16([np.nan, np.inf, -0.0]), [np.nan, np.inf, 0], True),
        ([2**53], [2.0**53], True),
        ([2**53 + 1], [2.0**53], False),
        ([2**63 - 1], [2.0**63], False),
        (np.uint64([2**63 + 1]), [2**63 - 1], False),
        (np.int32([2**24 + 1]), np.float32([2**24]), False),
        (np.float32([0.1]), [0.1], False),
        ([np.nan], [0], False),
        (np.uint8([255]), np.int8([-1]), False),
        (3, 3.0, True),
        (3, 4, False),
        (3, [3], False),
        (np.empty((3, 0)), np.empty((3, 0)), True),
        (np.empty((3, 0)), np.empty((2, 0)), False),
    ],
)
def test_values_are_compared_exactly(first, second, same):
    assert compared(first, second).same == compared(second, first).same == same


def test_the_first_difference_and_the_count():
    other = IMAGES.astype(np.int16)
    other[5, 2, 3] = other[5, 3, 0] = other[8, 0, 0] = -1
    found = compared(IMAGES, other)
    (values,) = found.differences
    assert (values.place, values.first, values.second, values.rows) == ((5, 2, 3), IMAGES[5, 2, 3], -1, 2)
    assert (found.remarks, found.hint) == (["A is uint8, and B is int16"], None)


def test_the_rows_that_both_have_are_compared():
    assert compared(IMAGES, IMAGES[:4]).remarks == ["their first 4 rows are the same"]
    assert [found.kind for found in compared(IMAGES, IMAGES[1:]).differences] == ["rows", "values"]


@pytest.mark.parametrize(
    ("other", "hint"),
    [
        (IMAGES.reshape(9, 16), "another shape"),
        (IMAGES.reshape(16, 9), "another shape"),
        (IMAGES.ravel(), "another shape"),
        (IMAGES / 255, "B is A divided by 255"),
        (np.float32(IMAGES / 256), "B is A divided by 256"),
        (IMAGES.swapaxes(1, 2), "transposed"),
        (255 - IMAGES, "inverted"),
        (IMAGES[::-1].astype(float), "another order"),
    ],
)
def test_hints(other, hint):
    assert hint in compared(IMAGES, other).hint
    spoilt = other.copy()
    spoilt.flat[-1] += 1
    assert compared(IMAGES, spoilt).hint is None


def test_hints_for_matrices_rounding_and_labels_left_behind():
    assert compared(IMAGES[0, :2], IMAGES[0, :2].T).hint == "one is the other, transposed"
    assert compared([0.1], np.float32([0.1])).hint == "B is A rounded to float32"
    data = Dataset(IMAGES, LABELS)
    assert compare(data, data[::-1]).hint == "they hold the same rows in another order"
    assert "labels did not move" in compare(data, Dataset(IMAGES[::-1], LABELS)).hint


@pytest.mark.parametrize(
    ("labels", "names", "messages", "remark"),
    [
        (LABELS, [*NAMES, "unused"], [], ""),
        (2 - LABELS, NAMES[::-1], [], "numbered differently"),
        (None, None, ["only A has labels"], ""),
        (LABELS, None, ["only A has class names"], "label numbers are the same"),
        (
            LABELS,
            ["cat", "dog", "elk"],
            ["the labels differ in 3 of 9 rows, first in row 2: eel in A, elk in B"],
            "their names are not",
        ),
        (
            np.minimum(LABELS, 1),
            None,
            ["only A has class names", "the labels differ in 3 of 9 rows, first in row 2: 2 in A, 1 in B"],
            "",
        ),
    ],
)
def test_a_class_is_its_name(labels, names, messages, remark):
    found = compare(Dataset(IMAGES, LABELS, NAMES, name="A"), Dataset(IMAGES, labels, names, name="B"))
    assert [difference.message for difference in found.differences] == messages
    assert remark in "".join(found.remarks) and bool(remark) == bool(found.remarks)


def test_the_command(cli, small_mnist):
    text = cli("to-csv", "test", "-o", "-").stdout
    assert cli("diff", "test", "-", stdin=text).stdout.startswith("The same data")
    assert "first in row 0" in cli("diff", "test", "train", status=1).stdout
    assert "only one of the sources" in cli.error("diff", "-", "-", status=2)
    idxkit.write("a.idx", [1, np.nan])
    idxkit.write("b.idx", [1, 2])
    facts = cli.json("diff", "a.idx", "b.idx", status=1)
    assert not facts["same"]
    assert {"kind": "values", "place": [1], "first": "NaN", "second": 2}.items() <= facts["differences"][0].items()
