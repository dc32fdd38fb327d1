import pytest

from idxkit.dataset import class_name, natural_key, number_classes


def test_a_label_without_a_name_is_its_number():
    assert [class_name(label, ["", "A"]) for label in (-1, 0, 1, 2)] == ["-1", "0", "A", "2"]


def test_natural_order():
    huge = "9" * 5000
    assert sorted(["b", "A10", huge, "a2", "11", "010", "2"], key=natural_key) == [
        "2",
        "010",
        "11",
        huge,
        "a2",
        "A10",
        "b",
    ]


@pytest.mark.parametrize(
    ("texts", "known", "labels", "names"),
    [
        (["10", "-1", "2"], None, [10, -1, 2], None),
        (["b10", "b2", "7"], None, [2, 1, 0], ["7", "b2", "b10"]),
        (["ant", "dog"], ["cat", "dog"], [2, 1], ["cat", "dog", "ant"]),
        (["e\u0301", " \u00e9", "a"], None, [1, 1, 0], ["a", "\u00e9"]),
        (["\u00e9"], ["a", "e\u0301"], [1], ["a", "\u00e9"]),
        (["9" * 19], None, [0], ["9" * 19]),
    ],
)
def test_numbering(texts, known, labels, names):
    found_labels, found_names = number_classes(texts, known)
    assert (found_labels.tolist(), found_names) == (labels, names)
