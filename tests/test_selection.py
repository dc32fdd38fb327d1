import numpy as np
import pytest

from idxkit import Dataset, IdxkitError
from idxkit.selection import concatenate, select, split


def numbered(labels, names=None):
    """Each image is one pixel, which holds its row number."""
    return Dataset(np.arange(len(labels)).reshape(-1, 1, 1), labels, names)


def rows(data):
    return data.images.ravel().tolist()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 1, 2, 3, 4, 5]),
        ({"classes": ["cat", 1]}, [0, 1, 3, 4]),
        ({"skip": 4}, [4, 5]),
        ({"limit": 0}, []),
        ({"classes": [0, 2], "skip": 1, "limit": 2}, [2, 3]),
    ],
)
def test_select(options, expected):
    assert rows(select(numbered([0, 1, 2] * 2, ["cat", "dog", "hen"]), **options)) == expected


def test_a_name_wins_over_a_label_and_an_unknown_class_is_refused():
    data = numbered([0, 1], ["1", "x"])
    assert rows(select(data, classes=[1])) == [0]
    with pytest.raises(IdxkitError, match=r"has no class y\. It has 1, x"):
        select(data, classes=["x", "y"])


def test_a_shuffle_is_seeded_and_comes_before_the_limit():
    data = numbered([0] * 50)
    shuffled = rows(select(data, shuffle=True, seed=1))
    assert sorted(shuffled) == rows(data) != shuffled != rows(select(data, shuffle=True, seed=2))
    assert rows(select(data, shuffle=True, seed=1, limit=5)) == shuffled[:5]


def test_a_split_takes_the_same_share_of_each_class():
    data = numbered([0, 1, 0, 0, 0] * 10)
    rest, held = split(data, 0.2)
    assert held.class_counts() == {0: 8, 1: 2}
    assert rows(rest) == [row for row in rows(data) if row not in rows(held)]
    assert rows(held) == rows(split(data, 0.2)[1]) != rows(split(data, 0.2, seed=1)[1])


def test_a_split_never_takes_a_whole_class():
    rest, _ = split(numbered([0, 0, 0, 1]), 0.9)
    assert rest.class_counts() == {0: 1, 1: 1}


@pytest.mark.parametrize("fraction", [0, 1, float("nan")])
def test_a_share_outside_0_to_1_is_refused(fraction):
    with pytest.raises(IdxkitError, match="between 0 and 1"):
        split(numbered([0, 1]), fraction)


def test_joined_classes_are_matched_by_name():
    joined = concatenate([numbered([0, 1], ["cat", "dog"]), numbered([0, 1, 1], ["ant", "cat"])])
    assert (joined.labels.tolist(), joined.class_names) == ([0, 1, 2, 0, 0], ["cat", "dog", "ant"])
    assert rows(joined) == [0, 1, 0, 1, 2]


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"labels": None}, "unlabelled 1 x 1 integer"),
        ({"images": np.zeros((1, 1, 1))}, "labelled 1 x 1 float"),
        ({"images": np.zeros((1, 2, 2), int)}, "labelled 2 x 2 integer"),
    ],
)
def test_unlike_datasets_are_not_joined(change, kind):
    with pytest.raises(IdxkitError, match=f"holds {kind} images, but"):
        concatenate([numbered([0]), numbered([0]).replace(**change)])
