import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import idxkit
from idxkit import Dataset, IdxkitError
from tests.helpers import noise, tree, write
from tests.samples import DATASETS


def save_picture(name, pixels, mode=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(pixels)
    picture.convert(mode or picture.mode).save(name)


def test_grey_stays_grey_in_any_mode():
    glyph = (noise(8, 8) > 128).astype(np.uint8) * 255
    for mode in ("1", "L", "P", "LA", "RGB", "RGBA", "CMYK"):
        save_picture(f"t/0/{mode}.{'tif' if mode == 'CMYK' else 'PNG'}", glyph, mode)
    np.testing.assert_array_equal(idxkit.load("t").images, [glyph] * 7)
    save_picture("t/1/colour.bmp", noise(8, 8, 3))
    found = idxkit.load("t").images
    np.testing.assert_array_equal(found, [np.dstack([glyph] * 3)] * 7 + [noise(8, 8, 3)])
    assert idxkit.load("t", grey=True).images.shape == (8, 8, 8)


def test_natural_order_stray_files_and_path_spellings():
    for value, name in enumerate(["2/9.png", "2/10.png", "10/a2.png", "10/A10.png"]):
        save_picture(f"é t/{name}", np.full((2, 2), value, np.uint8))
    for stray in (".DS_Store", "2/._a.png", "2/Thumbs.db", "__MACOSX/2/a.png", "notes.txt"):
        write(f"é t/{stray}", "junk")
    for spelling in ("é t", "é t/", Path("é t").absolute()):
        found = idxkit.load(spelling)
        assert (found.images[:, 0, 0].tolist(), found.labels.tolist()) == ([0, 1, 2, 3], [2, 2, 10, 10])


def test_a_test_tree_reuses_the_training_classes():
    for name in ("train/dog/a.png", "train/cat/a.png", "held/dog/a.png"):
        save_picture(name, noise(2, 2))
    names = idxkit.load("./train").class_names
    assert names == ["cat", "dog"]
    assert idxkit.load("held", class_names=names).labels.tolist() == [1]


def test_folders_are_made_for_the_labels_present():
    idxkit.save(Dataset(noise(3, 2, 2), [0, 26, 46]), "t")
    assert list(tree()) == ["t/0/0.png", "t/26/1.png", "t/46/2.png", "t/idxkit.json"]
    np.testing.assert_array_equal(Image.open("t/26/1.png"), noise(3, 2, 2)[1])
    shutil.copytree("t/0", "t/5")
    assert idxkit.load("t").labels.tolist() == [0, 5, 26, 46]


def test_picture_folder_faults():
    Path("t").mkdir()
    with pytest.raises(IdxkitError, match="CLASS"):
        idxkit.load("t")
    save_picture("t/0/a.png", noise(28, 28))
    save_picture("t/0/b.png", noise(20, 30))
    with pytest.raises(IdxkitError, match=r"b\.png: is 20 x 30.*a\.png is 28 x 28.*size="):
        idxkit.load("t")
    assert idxkit.load("t", size=(8, 9)).images.shape == (2, 8, 9)
    assert idxkit.load("t/0/b.png").images.shape == (1, 20, 30)
    write("t/0/b.png", Path("t/0/a.png").read_bytes()[:100])
    with pytest.raises(IdxkitError, match=r"b\.png: this picture is damaged or cut short"):
        idxkit.load("t")


def test_a_users_folder_is_never_replaced():
    write("photos/holiday.jpg", "precious")
    with pytest.raises(IdxkitError, match="did not write"):
        idxkit.save(DATASETS["plain"], "photos")
    assert tree() == {"photos/holiday.jpg": b"precious"}
