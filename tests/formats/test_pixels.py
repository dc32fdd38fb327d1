from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import idxkit
from idxkit import Dataset
from idxkit.errors import DataError
from idxkit.formats.options import ReadOptions
from idxkit.formats.pictures import png
from idxkit.formats.pictures.pixels import PictureDecoder, png_blocks
from idxkit.images import opening
from tests.helpers import SAMPLE, noise


def encoded(format, *images, **options):
    first, *others = map(Image.fromarray, images)
    if others:
        options |= {"save_all": True, "append_images": others}
    first.save(file := BytesIO(), format, **options)
    return file.getvalue()


def decoded(*files, **options):
    decoder = PictureDecoder(ReadOptions(**options))
    return decoder.read(lambda: zip("abcd", files, strict=False)), decoder


def written(images):
    return np.array([Image.open(BytesIO(file)) for _, files in png_blocks(Dataset(images)) for file in files])


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_8_and_16_bits_come_to_one_scale(order, grey):
    files = [encoded("PNG", np.array([[1, 255]], np.uint8)), encoded("PNG", np.array([[1, 999]], np.uint16))]
    rows, decoder = decoded(*files[::order], grey=grey)
    assert rows.tolist() == [[[257, 65535]], [[1, 999]]][::order]
    assert decoder.notes == [f"multiplied its 8-bit pictures by 257, to match 16-bit ones such as {'ab'[::order][1]}"]
    assert decoder.pages is None


def test_16_bit_grey_is_opaque_among_pictures_with_alpha():
    rows, _ = decoded(encoded("PNG", np.array([[[1, 2]]], np.uint8)), encoded("PNG", np.array([[9]], np.uint16)))
    assert rows.tolist() == [[[[257, 514]]], [[[9, 65535]]]]


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_other_types_are_read_only_among_their_like(dtype):
    deep = encoded("TIFF", noise(2, 2, dtype=dtype))
    rows, decoder = decoded(deep, deep)
    np.testing.assert_array_equal(rows, np.array([noise(2, 2, dtype=dtype)] * 2), strict=True)
    assert decoder.notes == []
    with pytest.raises(DataError, match=f"b: has {dtype} pixels, but a has 8-bit ones"):
        decoded(encoded("PNG", noise(2, 2)), deep)
    with pytest.raises(DataError, match=f"b: has 16-bit pixels, but a has {dtype} ones"):
        decoded(deep, encoded("PNG", noise(2, 2, dtype="uint16")))


@pytest.mark.parametrize("format", ["TIFF", "GIF", "PNG", "WEBP"])
def test_each_page_is_an_image(format):
    images = noise(5, 6, 7)
    rows, decoder = decoded(
        *png.encode(images[:1]), encoded(format, *images[1:4], lossless=True), *png.encode(images[4:])
    )
    np.testing.assert_array_equal(rows, images)
    assert (decoder.pages.tolist(), decoder.notes) == ([1, 3, 1], ["took each page as an image: b (3)"])


def test_pages_are_counted_once_when_a_later_picture_has_colour():
    rows, decoder = decoded(encoded("TIFF", *noise(2, 4, 4)), encoded("PNG", noise(4, 4, 3)))
    assert (rows.shape, decoder.pages.tolist()) == ((3, 4, 4, 3), [2, 1])


def test_each_page_is_prepared():
    digit = np.asarray(Image.open(SAMPLE).convert("L"))
    rows, _ = decoded(encoded("TIFF", digit, digit[::-1]), prepare=True)
    np.testing.assert_array_equal(rows, [idxkit.prepare_image(digit), idxkit.prepare_image(digit[::-1])])


def test_a_phones_second_frame_and_a_thumbnail_are_no_pages():
    for file in (encoded("MPO", *noise(2, 8, 8, 3)), encoded("TIFF", noise(8, 8), noise(2, 2), tiffinfo={254: 1})):
        rows, decoder = decoded(file)
        assert (rows.shape[:3], decoder.pages, decoder.notes) == ((1, 8, 8), None, [])


def test_a_later_page_is_checked_as_the_first_is(monkeypatch):
    file = encoded("TIFF", noise(2, 2), noise(9, 9))
    with pytest.raises(DataError, match="a, page 2: is 9 x 9, but a, page 1 is 2 x 2"):
        decoded(file)
    with pytest.raises(DataError, match="damaged"):
        decoded(file[:-60], size=(2, 2))
    monkeypatch.setattr(opening, "MAX_PICTURE_PIXELS", 80)
    with pytest.raises(DataError, match="a: a page is past the limit"):
        decoded(file, size=(2, 2))


@pytest.mark.parametrize("shape", [(784,), (1, 784), (784, 1), (1, 28, 28), (28, 28, 1)])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_any_layout_of_whole_numbers_is_written_as_its_pictures(shape, dtype):
    np.testing.assert_array_equal(written(noise(2, *shape, dtype=dtype)), noise(2, 28, 28), strict=True)


def test_channels_first_large_floats_and_bool_are_written_with_their_values():
    np.testing.assert_array_equal(written(noise(2, 3, 5, 6)), noise(2, 3, 5, 6).transpose(0, 2, 3, 1))
    assert written(np.array([[[0.0, 300.0]]])).tolist() == [[[0, 300]]]
    assert written(np.array([[[False, True]]])).tolist() == [[[0, 1]]]


@pytest.mark.parametrize(
    ("images", "advice"),
    [
        ([[[0.5]]], r"`range=\(LOW, HIGH\)`.*`scale=`"),
        ([[[np.nan]]], "holds whole numbers"),
        ([[[-1.0]]], r"-1.0 does not fit uint8.*`range=\(LOW, HIGH\)`"),
        ([[1, 2, 3, 4, 5]], "`shape="),
    ],
)
def test_what_png_cannot_hold(images, advice):
    with pytest.raises(DataError, match=advice):
        written(np.array(images))
