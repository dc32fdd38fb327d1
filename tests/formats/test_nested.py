import numpy as np
import pytest

from idxkit.errors import DataError
from idxkit.formats.nested import arrays_in
from idxkit.formats.transposed import TransposedRows
from tests.formats.opening import whole
from tests.helpers import noise

X, Y = noise(12, 3, 4), list(range(12))
ONE_HOT = np.eye(12)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (X, {"": X}),
        (((X, Y), (X[:2], Y[:2])), {"0/0": X, "0/1": Y, "1/0": X[:2], "1/1": Y[:2]}),
        ([(X, Y), (X, Y)], {"0/0": X, "0/1": Y, "1/0": X, "1/1": Y}),
        ({"a": {7: X}, "n": 3, "title": "text", "none": None, "empty": [], "one": np.array(1)}, {"a/7": X}),
        ([b"caf\xe9", "café".encode(), "b"], {"": ["café", "café", "b"]}),
        (np.array([b"cat", b"\xe9"]), {"": ["cat", "é"]}),
        (list(X), {"": X}),
        (tuple(X), {"": X}),
        (X.tolist(), {"": X}),
        ((X, X), {"0": X, "1": X}),
        ([X, X[:1]], {"0": X, "1": X[:1]}),
        ([X[0], X[1] + 0.5], {"": [X[0], X[1] + 0.5]}),
        (list(zip(X, Y, strict=True)), {"0": X, "1": Y}),
        ([[X[0], "cat"], [X[1], "dog"]], {"0": X[:2], "1": ["cat", "dog"]}),
        (list(zip(X, ONE_HOT, strict=True)), {"0": X, "1": ONE_HOT}),
        ({"big": X.astype(">i4"), "complex": X * 1j, "huge": [1 << 80]}, {"big": X}),
    ],
)
def test_names_and_values(value, expected):
    found = arrays_in(value, "f")
    assert {name: whole(stored).tolist() for name, stored in found.items()} == {
        name: np.asarray(values).tolist() for name, values in expected.items()
    }
    assert all(stored.dtype.isnative for stored in found.values())


def test_a_container_that_holds_itself_ends():
    inner = [X]
    outer = {"list": inner}
    inner += [inner, outer]
    assert list(arrays_in(outer, "f")) == ["list/0"]


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda inner: [inner] * 10, "declares 10 x 10 x .* past the limit of 6,442,450,944"),
        (lambda inner: dict.fromkeys(range(10), inner), "more than 100,000 separate parts"),
        (lambda inner: (inner,) * 8, "more than 100,000 separate parts"),
    ],
)
def test_shared_references_do_not_multiply_the_work(wrap, message):
    value = [1] * 10
    for _ in range(12):
        value = wrap(value)
    with pytest.raises(DataError, match=message):
        arrays_in(value, "f")


def test_one_long_text_does_not_widen_a_million():
    with pytest.raises(DataError, match="past the limit of 1,073,741,824"):
        arrays_in(["a"] * 10_000 + ["b" * 100_000], "f")


def test_a_transposed_view():
    view = TransposedRows(X)
    assert view.shape == (4, 3, 12)
    np.testing.assert_array_equal(view[np.array([3, 0])], X.T[[3, 0]])
    np.testing.assert_array_equal(view.last_axis_first()[slice(2, 5)], np.moveaxis(X.T, -1, 0)[2:5])
