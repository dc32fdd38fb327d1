import gzip
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.io import loadmat, savemat

from idxkit.errors import DataError
from idxkit.formats import mat
from idxkit.formats.magic_binary import is_mat
from tests.formats.opening import assert_holds, cuts_that_open, items, refused_changes, whole
from tests.helpers import noise, write

X, Y = noise(4, 3, 5), np.arange(5.0).reshape(5, 1)
THIN = np.array([[0, 2.5, 0], [1, 0, 0]])


def saved(variables, **how):
    savemat("f", variables, appendmat=False, **how)
    return Path("f")


def cells(values, shape):
    array = np.empty(len(values), object)
    for place, value in enumerate(values):
        array[place] = value
    return array.reshape(shape)


def element(kind, content, order="<"):
    return struct.pack(f"{order}II", kind, len(content)) + content + bytes(-len(content) % 8)


def matrix(kind, shape, body, order="<", name=b"x"):
    flags, lengths = struct.pack(f"{order}II", kind, 0), struct.pack(f"{order}{len(shape)}i", *shape)
    header = element(6, flags, order) + element(5, lengths, order) + element(1, name, order)
    return element(14, header + body, order)


def by_hand(content, order="<"):
    return write("f", b"MATLAB 5.0".ljust(124) + {"<": b"\x00\x01IM", ">": b"\x01\x00MI"}[order] + content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("packed", [False, True])
def test_every_kind_of_variable(packed, pack):
    pictures = list(noise(6, 4, 3))
    variables = {
        "X": X,
        "mask": X > 99,
        "dataset": {"train": {"images": X, "labels": Y}},
        "rows": np.array(["cat  ", "horse"]),
        "names": cells(["cat", "", "horse"], (1, 3)),
        "dat": cells(pictures, (2, 3)),
        "ragged": cells([X, Y], (1, 2)),
        "samples": np.array([(pictures[0], 7), (pictures[1], 9)], [("image", object), ("label", object)]),
        "thin": sparse.csc_array(THIN),
        "complex": X * 1j,
    }
    content = saved(variables, do_compression=packed).read_bytes()
    assert is_mat(content[:1024])
    expected = {"X": X, "mask": X > 99, "dataset/train/images": X, "dataset/train/labels": Y, "thin": THIN}
    expected |= {"rows": ["cat", "horse"], "names": ["cat", "", "horse"], "dat": np.array(pictures)}
    expected |= {"ragged/0": X, "ragged/1": Y, "samples/image": pictures[:2], "samples/label": [7, 9]}
    assert_holds(mat, write("f", pack(content)), expected)


def test_version_4():
    path = saved({"X": X[0], "y": Y, "thin": sparse.csc_array(THIN), "rows": np.array(["ab", "cd"])}, format="4")
    assert is_mat(path.read_bytes())
    assert_holds(mat, path, {"X": X[0], "y": Y, "thin": THIN, "rows": ["ab", "cd"]})


@pytest.mark.parametrize("order", "<>")
def test_doubles_keep_the_small_type_that_they_are_stored_in(order):
    values = np.array([1, 2, 3, 4, 5, 300], f"{order}u2")
    path = by_hand(matrix(6, (2, 3), element(4, values.tobytes(), order), order), order)
    assert_holds(mat, path, {"x": np.array([[1, 3, 5], [2, 4, 300]], np.uint16)})


def test_only_the_variable_that_is_wanted_is_read():
    content = saved({"y": Y, "X": noise(200, 200)}, do_compression=True).read_bytes()
    found = items(mat, write("f", content[:-1] + bytes([content[-1] ^ 1])))
    np.testing.assert_array_equal(whole(found["y"]), Y)
    with pytest.raises(DataError, match="damaged or cut short"):
        found["X"].read()


def nested_cells(depth):
    content = element(14, b"")
    for _ in range(depth):
        content = matrix(1, (1, 1), content)
    return content


def sparse_matrix(shape, rows, starts):
    parts = [element(5, np.array(numbers, "<i4").tobytes()) for numbers in (rows, starts)]
    return matrix(5, shape, b"".join(parts) + element(9, np.ones(len(rows)).tobytes()))


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (matrix(6, (1, 1), element(200, bytes(8))), "values of an unknown type"),
        (matrix(1, (1, 1), matrix(6, (1, 1), element(14, bytes(8)))), "values of an unknown type"),
        (matrix(6, (1 << 30, 1 << 30), element(9, bytes(8))), "do not fit its shape"),
        (matrix(1, (1 << 15, 1 << 15), b""), "more than 2,000,000 cells"),
        (matrix(4, (1 << 15, 1 << 15), element(4, b"")), "shorter than its shape"),
        (nested_cells(200), "more than 100 levels"),
        (sparse_matrix((1 << 30, 2), [0], [0, 1, 1]), "declares 1073741824 x 2 values"),
        (sparse_matrix((2, 2), [1 << 29], [0, 1, 1]), "damaged or cut short"),
        (sparse_matrix((2, 2), [0], [0, 1 << 29, 0]), "damaged or cut short"),
        (matrix(1, (0, 0), b""), "holds no matrix"),
    ],
    ids=["type", "inner type", "numbers", "cells", "text", "depth", "sparse", "row", "column", "nothing"],
)
def test_what_scipy_would_believe_is_refused(content, message, packed):
    if packed:
        content = zlib.compress(content)
        content = struct.pack("<II", 15, len(content)) + content
    with pytest.raises(DataError, match=message):
        items(mat, by_hand(content))


def test_a_name_cannot_lead_scipy_to_an_unchecked_variable():
    with pytest.raises(DataError, match="two variables named x"):
        items(mat, by_hand(matrix(6, (1, 1), element(9, bytes(8))) * 2))


@pytest.mark.parametrize("packed", [False, True])
def test_damage(packed, monkeypatch):
    monkeypatch.setattr("idxkit.formats.nested.MAX_BUILT_BYTES", 10_000)  # a changed shape may be sound, and slow
    inner = {"x": X[0], "names": cells(["a", "bc"], (1, 2)), "thin": sparse.csc_array(THIN)}
    content = saved({"all": inner}, do_compression=packed).read_bytes()
    assert cuts_that_open(mat, content) == []
    assert refused_changes(mat, content, masks=(0x01, 0x08, 0xFF)) > len(content) / 2


def test_damage_in_version_4():
    content = saved({"thin": sparse.csc_array(THIN)}, format="4").read_bytes()
    assert cuts_that_open(mat, content) == []
    assert refused_changes(mat, content) > 20


def test_a_real_file(real_data):
    table = whole(items(mat, real_data / "others" / "mnist_test.mat")["te"])
    assert table.shape == (500, 785)
    np.testing.assert_array_equal(table, loadmat(real_data / "others" / "mnist_test.mat")["te"])
