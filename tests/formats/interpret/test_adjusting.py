import pickle

import numpy as np
import pytest
from PIL import Image

import idxkit
from idxkit.dataset.rows import MappedRows
from idxkit.errors import BlankPicture, DataError, UsageError
from idxkit.formats.interpret import adjusting
from idxkit.images.opening import stored_pixels
from tests.helpers import SAMPLE, noise

NOTHING = {"transpose": False, "invert": False, "grey": False, "size": None, "prepare": False}


def lazy(rows, **changes):
    return adjusting.adjusted(rows, "source", **NOTHING | changes)


def adjusted(rows, **changes):
    return pickle.loads(pickle.dumps(lazy(rows, **changes)))[slice(0, len(rows))]


def test_with_no_change_any_shape_passes():
    flat = noise(2, 5)
    assert lazy(flat) is flat


def test_transposing_comes_before_resizing_and_keeps_channels_last():
    images = noise(3, 4, 6, 3)
    np.testing.assert_array_equal(adjusted(images, transpose=True), images.transpose(0, 2, 1, 3))
    np.testing.assert_array_equal(adjusted(images, transpose=True, size=(6, 4)), images.transpose(0, 2, 1, 3))


@pytest.mark.parametrize(
    ("pixels", "dtype", "inverse"),
    [
        ([0, 55], "uint8", [255, 200]),
        ([0, 35], "uint16", [65535, 65500]),
        ([True, False], "bool", [False, True]),
        ([0, 0.25], "float32", [1, 0.75]),
        ([[0, 9]], "uint8", [[255, 9]]),
        ([[0, 1, 2]], "uint8", [[255, 254, 253]]),
        ([[0, 1, 2, 9]], "uint8", [[255, 254, 253, 9]]),
    ],
)
def test_inverting(pixels, dtype, inverse):
    found = adjusted(np.array([[pixels]], dtype), invert=True)
    assert (found.tolist(), found.dtype) == ([[inverse]], dtype)


@pytest.mark.parametrize("pixels", [[0, 256], [-1.0, 1.0], [0.0, np.nan]])
def test_values_with_no_known_white_are_not_inverted(pixels):
    with pytest.raises(DataError, match=r"cannot be inverted.*`range=\(LOW, HIGH\)`"):
        lazy(np.array([[pixels]]), invert=True)


@pytest.mark.parametrize("size", [None, (5, 7), (20, 6), (9, 30)])
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize(
    ("channels", "dtype"),
    [((), "uint8"), ((2,), "uint8"), ((3,), "uint8"), ((4,), "uint8"), ((), "uint16"), ((), "int32"), ((), "float32")],
)
def test_arrays_change_as_pictures_do(channels, dtype, grey, size):
    images = noise(4, 9, 12, *channels, dtype=dtype)
    expected = np.array([stored_pixels(Image.fromarray(image), "", grey, size) for image in images])
    np.testing.assert_array_equal(adjusted(images, grey=grey, size=size), expected, strict=True)


@pytest.mark.parametrize("dtype", ["int16", "int64", "float64"])
def test_other_types_keep_their_type_and_range(dtype):
    images = np.zeros((2, 8, 8, 3), np.uint8)
    images[:, :, 4:] = 255
    found = adjusted(images.astype(dtype), grey=True, size=(5, 13))
    assert (found.dtype, found.min(), round(found.max())) == (dtype, 0, 255)
    np.testing.assert_allclose(found, adjusted(images, grey=True, size=(5, 13)), atol=1)


def test_large_images_are_read_a_few_at_a_time(monkeypatch):
    images, lengths = noise(7, 10, 10), []
    expected = adjusted(images, size=(2, 2))
    monkeypatch.setattr(adjusting, "BLOCK_BYTES", 200)
    small = lazy(MappedRows(images, lambda block: lengths.append(len(block)) or block), size=(2, 2))
    np.testing.assert_array_equal(small[slice(1, 6)], expected[1:6])
    np.testing.assert_array_equal(small[np.array([6, 0, 3])], expected[[6, 0, 3]])
    assert max(lengths) == 2


def test_preparing():
    picture = np.asarray(Image.open(SAMPLE).convert("L"))
    found = adjusted(picture.T[None], transpose=True, prepare=True, size=(20, 20))
    np.testing.assert_array_equal(found, [idxkit.prepare_image(picture, (20, 20))])
    with pytest.raises(BlankPicture, match="source, row 1"):
        lazy(np.array([picture, np.zeros_like(picture)]), prepare=True)


@pytest.mark.parametrize(
    ("changes", "shape"), [({"grey": True, "size": (2, 3)}, (2, 3)), ({"prepare": True}, (28, 28))]
)
def test_no_rows(changes, shape):
    assert adjusted(noise(0, 5, 5, 3), invert=True, **changes).shape == (0, *shape)


@pytest.mark.parametrize("shape", [(2, 784), (2, 3, 8, 8), (2, 2, 2, 2, 2)])
def test_only_pictures_are_changed(shape):
    with pytest.raises(DataError, match="`shape="):
        lazy(noise(*shape), invert=True)


@pytest.mark.parametrize("size", [(0, 4), (5000, 4), (4,)])
def test_an_impossible_size_is_refused(size):
    with pytest.raises(UsageError, match="a height and a width"):
        lazy(noise(1, 2, 2), size=size)
