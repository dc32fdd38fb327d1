"""Arrays of any rank and type, and the neighbours of an npy or IDX output."""

import io
import json
from pathlib import Path

import numpy as np
import pytest

import idxkit
from idxkit import Dataset, IdxkitError
from tests.helpers import assert_same, noise, tree

SHAPES = [(), (0,), (1,), (6,), (3, 0), (0, 3), (2, 0, 4), (2, 3), (1, 2, 1, 3)]
TYPES = ["bool", "uint8", "int8", "uint16", ">i4", "int64", "uint64", "float16", "float32", ">f8"]
PETS = Dataset(noise(3, 2, 2), ["dog", "cat", "dog"])


def sample(shape, dtype):
    values = [np.nan, -0.0, np.inf, 0.1, -np.inf, 6e-8] if np.dtype(dtype).kind == "f" else [1, 0, 127, 3, 0, 9]
    return np.resize(np.array(values, dtype), shape).astype(dtype)


def saved_by_numpy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def assert_identical(found, expected):
    assert found.shape == expected.shape
    assert found.astype("f8").tobytes() == expected.astype("f8").tobytes()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_any_array_is_written_exactly(shape, dtype):
    array = sample(shape, dtype)
    assert idxkit.save(array, "a.npy").read_bytes() == saved_by_numpy(array)
    assert_identical(idxkit.read(idxkit.save(array, "a.idx")), array)
    is_stack = len(shape) > 1 and 0 not in shape[1:]
    with np.load(idxkit.save(array, "a.npz")) as archive:
        assert saved_by_numpy(archive["images" if is_stack else "array"]) == saved_by_numpy(array)
    cells = idxkit.save(array, "a.csv").read_text().replace(",", " ").split()
    assert_identical(np.array(cells, float).astype(dtype).reshape(shape), array)


@pytest.mark.parametrize("name", ["a.npy", "a.idx", "a.npz", "a.csv"])
def test_fortran_order_gives_the_same_file(name):
    array = noise(3, 4, 5, dtype="int16")
    expected = idxkit.save(array, name).read_bytes()
    assert idxkit.save(np.asfortranarray(array), name).read_bytes() == expected


def test_csv_keeps_the_float32_that_double_rounding_would_change():
    array = np.array([0x15AE43FD, 0x95AE43FD], np.uint32).view(np.float32)
    assert_identical(np.loadtxt(idxkit.save(array, "a.csv")).astype(np.float32), array)


@pytest.mark.parametrize(
    ("array", "facts"),
    [
        (noise(4), None),
        (np.array([True]), {"shape": [], "dtype": "bool"}),
        (noise(0), {"shape": [], "dtype": "uint8"}),
        (np.uint8(3), {"array_shape": [], "dtype": "uint8"}),
        (np.empty((3, 0), "f4"), {"array_shape": [3, 0], "dtype": "float32"}),
    ],
)
def test_the_csv_sidecar(array, facts):
    idxkit.save(array, "a.csv")
    if facts is None:
        assert list(tree()) == ["a.csv"]
    else:
        assert facts.items() <= json.loads(Path("a.csv.json").read_text()).items()


@pytest.mark.parametrize(
    ("array", "name", "cause"),
    [
        (np.array([2**31]), "a.idx", "2147483648 does not fit int32"),
        (np.array([2**53 + 1]), "a.csv", "would round"),
        (np.array([1j]), "a.npy", "not 1 complex128"),
        (noise(4), "folder", "holds a vector of 4 uint8 values, not images"),
        (np.float32(1), "a.parquet", "holds a single float32 value, not images"),
        (noise(4), "a-images-idx3-ubyte", "the name says images"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(array, name, cause):
    with pytest.raises(IdxkitError, match=cause):
        idxkit.save(array, name)
    assert not tree()


@pytest.mark.parametrize(
    ("array", "given", "written"),
    [
        (noise(3), "x-labels-idx1-ubyte", "x-labels-idx1-ubyte"),
        (noise(3), "x.idx.gz", "x.idx.gz"),
        (noise(3), "x", "x-idx1-ubyte"),
        (np.float32(1), "x.gz", "x-idx0-float.gz"),
        (noise(3, 8, dtype="int32"), "x-labels-idx2-int", "x-labels-idx2-int"),
    ],
)
def test_the_name_of_a_lone_idx_file(array, given, written):
    assert idxkit.save(array, given, "idx") == Path(written)
    assert list(tree()) == [written]
    assert_identical(idxkit.read(written), array)


def test_a_vector_and_a_pair_share_a_stem_in_peace():
    idxkit.save(PETS, "x", "idx")
    pair = tree()
    idxkit.save(noise(7), "x", "idx")
    assert pair.items() < tree().items()
    idxkit.save(PETS[:2], "x", "idx")
    assert_same("x", PETS[:2])
    assert idxkit.read("x-idx1-ubyte").shape == (7,)


@pytest.mark.parametrize(
    ("images", "labels"),
    [("a.npy", "a-labels.npy"), ("a.idx", "a-labels.idx"), ("a-images-idx3-ubyte", "a-labels-idx1-ubyte")],
)
def test_a_vector_becomes_labels_only_if_it_fits(images, labels):
    idxkit.save(PETS.images, images)
    with pytest.raises(IdxkitError, match="a row for each of its 3 images"):
        idxkit.save(np.array([4, 5]), labels)
    idxkit.save(np.array([4, 5, 6]), labels)
    assert idxkit.load(images).labels.tolist() == [4, 5, 6]


def test_a_vector_does_not_take_the_place_of_labels_under_another_spelling():
    idxkit.save(PETS.images, "a-images-idx3-ubyte")
    idxkit.write("a_labels.idx1", [1, 2, 3])
    with pytest.raises(IdxkitError, match="in place of a_labels"):
        idxkit.save(noise(3), "a-labels-idx1-ubyte")


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("a.npy", "a-labels.npy"),
        ("a-images.npy", "a-labels.npy"),
        ("X.npy", "y.npy"),
        ("x_train.npy", "y_train.npy"),
        ("x-ray.npy", "x-ray-labels.npy"),
    ],
)
def test_npy_labels_come_and_go_with_their_images(images, labels):
    idxkit.save(PETS, images)
    assert set(tree()) == {images, labels, f"{images}.json"}
    assert Path(labels).read_bytes() == saved_by_numpy(PETS.labels)
    assert json.loads(Path(f"{images}.json").read_text())["class_names"] == ["cat", "dog"]
    idxkit.save(PETS.images, images)
    assert list(tree()) == [images]


@pytest.mark.parametrize("name", ["a.npy", "a.idx"])
def test_a_vector_that_replaces_images_leaves_nothing_stale(name):
    idxkit.save(PETS, name)
    idxkit.save(noise(5), name)
    assert list(tree()) == [name]


@pytest.mark.parametrize(
    ("present", "shape", "data", "name", "cause"),
    [
        ("y.npy", (3,), PETS.images, "X.npy", "read with the labels in y.npy"),
        ("a_labels.npy", (3,), PETS.images, "a.npy", "read with the labels in a_labels.npy"),
        ("a-images.npy", (3, 2, 2), PETS, "a.npy", "also be read as the labels of a-images.npy"),
        ("other.npy", (3,), PETS, "a.dat", "End it with .npy"),
    ],
)
def test_an_npy_output_that_would_be_mispaired_is_refused(present, shape, data, name, cause):
    np.save(present, noise(*shape))
    with pytest.raises(IdxkitError, match=cause):
        idxkit.save(data, name, "npy")
    assert list(tree()) == [present]
