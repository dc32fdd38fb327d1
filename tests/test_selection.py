import numpy as np
import pytest

import idxkit
from idxkit import Dataset, IdxkitError
from idxkit.selection import concatenate, numbered_alike, renumbered, select, split, with_class_names


def numbered(labels, names=None, **others):
    """Each image is one pixel, which holds its row number."""
    return Dataset(np.arange(len(labels)).reshape(-1, 1, 1), labels, names, **others)


def names_by_row(data):
    return [data.class_names[label] for label in data.labels]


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


@pytest.mark.parametrize("option", ["skip", "limit"])
def test_a_negative_count_is_refused(option):
    with pytest.raises(IdxkitError, match=f"`{option}=` takes 0 or more rows, not -1"):
        select(numbered([0, 1]), **{option: -1})


def test_a_class_is_chosen_in_either_unicode_form():
    assert rows(select(numbered(["a", "\u00e9"]), classes=["e\u0301"])) == [1]


@pytest.mark.parametrize(("order", "labels"), [(1, [0, 1, 2, 3, 4]), (-1, [3, 4, 0, 1, 2])])
def test_digits_and_letters_are_five_classes(order, labels):
    joined = concatenate([numbered([0, 1, 2], name="digits"), numbered(["A", "B"], name="letters")][::order])
    assert (joined.labels.tolist(), joined.class_names) == (labels, list("012AB"))
    assert joined.notes == (
        "digits: its labels 0, 1, 2 have no names, so they are other classes than A, B; `class_names=` names them",
    )


@pytest.mark.parametrize(
    ("numbers", "labels", "names"),
    [([3], [0, 1, 3], ["A", "B", "", "3"]), ([-1, 10**9], [0, 1, 2, 3], ["A", "B", "-1", "1000000000"])],
)
def test_names_keep_their_numbers_where_no_unnamed_label_needs_them(numbers, labels, names):
    joined = concatenate([numbered(["A", "B"]), numbered(numbers)])
    assert (joined.labels.tolist(), joined.class_names) == (labels, names)


def test_a_number_is_the_class_that_has_it_as_its_name():
    joined = concatenate([numbered([0, 1, 2], ["0", "1", "A"]), numbered([1, 0])])
    assert (joined.labels.tolist(), joined.class_names, joined.notes) == ([0, 1, 2, 1, 0], ["0", "1", "A"], ())


@pytest.mark.parametrize(
    ("first", "second"), [("T-shirt/top", "T - shirt / top"), ("Cat", "cat."), ("class_1", "Class 1"), ("a", "a.")]
)
def test_two_spellings_are_one_class(first, second):
    joined = concatenate([numbered([first, "z"]), numbered([second], name="b")])
    assert (joined.labels.tolist(), joined.class_names) == ([0, 1, 0], [first, "z"])
    assert joined.notes == (f'b: took the class "{second}" as "{first}"',)


@pytest.mark.parametrize(
    "names",
    [
        "A a",
        "+ -",
        ". ,",
        "- -.",
        "C C#",
        "C C++",
        "B+ B-",
        "AB AB-",
        "x1.5 x15",
        "1_11 11_1",
        "-1x 1x",
        "\u0915 \u0915\u093e",
    ],
)
def test_marks_that_mean_something_keep_classes_apart(names):
    joined = concatenate([numbered([name]) for name in names.split()])
    assert (joined.labels.tolist(), joined.class_names) == ([0, 1], names.split())


def test_spellings_that_one_source_tells_apart():
    both = numbered(["Cat", "cat"], name="both")
    joined = concatenate([numbered(["cat"]), both])
    assert (names_by_row(joined), joined.notes) == (["cat", "Cat", "cat"], (f"both: {both.notes[0]}",))
    with pytest.raises(IdxkitError, match='has "CAT", where the other classes have "Cat" and "cat"'):
        concatenate([both, numbered(["CAT"])])


def test_joined_notes_say_which_source_they_are_about():
    parts = [numbered([0], name=name, notes=notes) for name, notes in [("a", ["x", "y"]), ("b", []), ("c", ["x"])]]
    assert concatenate(parts).notes == ("a, c: x", "a: y")


def test_a_test_split_is_saved_with_the_training_classes():
    idxkit.save(numbered(["Bag", "T-shirt/top"]), "a.npz", test=numbered(["T - shirt / top"]))
    with np.load("a.npz") as saved:
        assert (saved["y_test"].tolist(), saved["class_names"].tolist()) == ([1], ["Bag", "T-shirt/top"])


def test_unnamed_labels_do_not_take_the_names_that_they_meet():
    assert names_by_row(renumbered(numbered([0, 1, 2]), ["A", "B"])) == ["0", "1", "2"]
    digits, letters = numbered_alike([numbered([0, 1]), numbered(["A"])])
    assert (digits.labels.tolist(), letters.labels.tolist()) == ([0, 1], [2])
    assert digits.class_names == letters.class_names == ["0", "1", "A"]


@pytest.mark.parametrize(
    ("labels", "own", "names", "expected"),
    [
        (["dog"], None, ["cat", "dog"], [1]),
        ([1, 0], None, ["cat", "dog"], [1, 0]),
        ([1, 0], ["0", "1"], ["cat", "dog"], [1, 0]),
        ([1, 0], None, ["1", "0"], [1, 0]),
        ([1, 2], None, ["", "A", "B", ""], [1, 2]),
        ([1, 2], None, ["1", "2", "A"], [0, 1]),
        ([1, 2], None, ["1", "2"], [0, 1]),
    ],
)
def test_a_list_of_classes(labels, own, names, expected):
    data = with_class_names(numbered(labels, own), names)
    assert (data.labels.tolist(), data.class_names, data.notes) == (expected, names, ())


def test_classes_that_the_list_lacks_go_last():
    data = with_class_names(numbered(["ant", "dog"]), ["cat", "dog"])
    assert (data.labels.tolist(), data.class_names) == ([2, 1], ["cat", "dog", "ant"])
    assert data.notes == ("put last the classes that `class_names=` lacks: ant",)


@pytest.mark.parametrize(
    ("labels", "names", "problem"),
    [
        ([0, 2], ["a", "b"], "has the label 2, but `class_names=` names only 0 to 1"),
        ([0, -1], ["a", "b"], "has the label -1"),
        (None, ["a", "b"], "has no labels"),
        ([0, 1], ["a", "b", " a"], "has a more than once"),
        ([0, 1], "a,b", "takes a list"),
    ],
)
def test_a_list_of_classes_that_does_not_fit(labels, names, problem):
    with pytest.raises(IdxkitError, match=problem):
        with_class_names(numbered([0, 1]).replace(labels=labels), names)
