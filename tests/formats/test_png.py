import io
import zlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from idxkit.formats.pictures import png
from tests.helpers import noise


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([(), (3,)]), st.integers(0, 99))
def test_our_png_decoder_agrees_with_pillow_on_every_filter(height, width, channels, seed):
    lines = noise(3, height, 1 + width * (3 if channels else 1), seed=seed)
    lines[:, :, 0] %= 5
    start = png._start(height, width, 3 if channels else 1)
    files = [start + png._chunk(b"IDAT" + zlib.compress(image)) + png._END for image in lines]
    np.testing.assert_array_equal(png.decode(files), [np.asarray(Image.open(io.BytesIO(file))) for file in files])
