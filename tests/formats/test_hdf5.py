import gzip
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from idxkit.base.nodes import OnDisk
from idxkit.dataset.rows import FileRows
from idxkit.errors import DataError
from idxkit.formats.magic_binary import is_hdf5
from tests.formats.opening import assert_holds, cuts_that_open, items, whole
from tests.helpers import noise, write

h5py = pytest.importorskip("h5py")
hdf5 = pytest.importorskip("idxkit.formats.hdf5")

X, Y = noise(10, 3, 4), np.arange(10)


@pytest.fixture
def file():
    with h5py.File("f", "w") as file:
        yield file


@contextmanager
def matlab_file():
    with h5py.File("f", "w", userblock_size=512) as file:

        def add(name, values, kind, **how):
            file.create_dataset(name, data=values.T, **how).attrs["MATLAB_class"] = np.bytes_(kind)

        yield file, add
    write("f", b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + Path("f").read_bytes()[128:])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_kind_of_dataset(file, pack, monkeypatch):
    monkeypatch.setattr(hdf5, "BLOCK_BYTES", 40)
    plain = {"train/data": X, "big": X.astype(">f4"), "mask": X > 99, "none": X[:0]}
    file.update(plain | {"text": ["cat", "ü"], "fixed": np.array([b"cat", b"\xe9"]), "one": 3, "null": h5py.Empty("f")})
    file.create_dataset("packed", data=X, chunks=(3, 2, 2), compression="gzip", shuffle=True)
    file.create_dataset("unwritten", (2,), "u1", fillvalue=7)
    file.close()
    assert is_hdf5(Path("f").read_bytes())
    write("f", pack(Path("f").read_bytes()))
    assert_holds(hdf5, "f", plain | {"text": ["cat", "ü"], "fixed": ["cat", "é"], "packed": X, "unwritten": [7, 7]})
    assert isinstance(items(hdf5, "f")["big"].read(), FileRows) == (pack is bytes)


def test_numbers_that_numpy_stores_otherwise_are_converted(file):
    shifted = h5py.h5t.STD_U16LE.copy()
    shifted.set_precision(12)
    shifted.set_offset(4)
    h5py.Dataset(h5py.h5d.create(file.id, b"y", shifted, h5py.h5s.create_simple((10,))))[:] = Y
    file.close()
    assert_holds(hdf5, "f", {"y": Y.astype("u2")})


def test_blocks_are_whole_bands_of_chunks(file):
    assert hdf5._block_rows(file.create_dataset("x", (70_000, 784), "u1", chunks=(500, 49))) == 1000
    assert hdf5._block_rows(file.create_dataset("y", (70_000, 784), "u1", chunks=(2188, 49))) == 2188


def test_an_enum_names_the_classes(file):
    file.create_dataset("y", data=[1, 0], dtype=h5py.enum_dtype({"cat": 1, "dog": 0}))
    file.close()
    assert items(hdf5, "f")["y"].class_names == ["dog", "cat"]
    assert_holds(hdf5, "f", {"y": [1, 0]})


def test_nothing_leads_to_another_file(file):
    with h5py.File("other", "w") as other:
        other["y"] = Y
    layout = h5py.VirtualLayout((10,), Y.dtype)
    layout[:] = h5py.VirtualSource("other", "y", (10,))
    file.create_virtual_dataset("virtual", layout)
    file.create_dataset("raw", (10,), "u1", external=[("other", 0, 10)])
    file.update({"link": h5py.ExternalLink("other", "/"), "soft": h5py.SoftLink("/link/y"), "x": X})
    file["records"] = np.zeros(2, "i4,f4")
    file.close()
    contents = hdf5.open_contents(OnDisk(Path("f")))
    assert list(contents.items) == ["x"]
    assert contents.notes == [
        "left out link, raw, virtual (kept in another file, which idxkit does not follow)",
        "left out records (not plain numbers or text)",
    ]


def test_a_file_of_links_alone_says_so(file):
    file["link"] = h5py.ExternalLink("other", "/")
    file.close()
    with pytest.raises(DataError, match=r"holds no array of numbers or text; left out link \(kept in another file"):
        items(hdf5, "f")


def test_cycles_end(file):
    file["a/x"] = X
    file.update({"a/root": file["/"], "a/self": file["a"], "loop": h5py.SoftLink("/loop")})
    file.close()
    assert list(items(hdf5, "f")) == ["a/x"]


@pytest.mark.parametrize("chunks", [None, (1, 784)])
@pytest.mark.parametrize("rows", [1_000_000, 1 << 40])
def test_a_huge_shape_with_no_values_is_refused(file, chunks, rows):
    file.create_dataset("x", (rows, 784), "u1", chunks=chunks)
    file.close()
    with pytest.raises(DataError, match=f"f, x: declares {rows} x 784 values .* at most 0 bytes"):
        items(hdf5, "f")


def test_an_unknown_filter_is_named(file):
    dataset = file.create_dataset("x", (4,), "u1", chunks=(4,), compression=32999, allow_unknown_filter=True)
    dataset.id.write_direct_chunk((0,), b"abcd")
    file.close()
    with pytest.raises(DataError, match="packed with 32999, a filter that h5py lacks"):
        items(hdf5, "f")["x"].read()


@pytest.mark.parametrize(
    ("group", "attribute", "message"),
    [
        ("/", "model_config", r"is a model \(Keras\)"),
        ("/", "layer_names", r"is a model \(Keras\)"),
        ("frame", "pandas_type", "is a pandas HDFStore"),
    ],
)
def test_what_is_not_a_dataset_is_named(file, group, attribute, message):
    file["frame/values"] = X
    file[group].attrs[attribute] = "text"
    file.close()
    with pytest.raises(DataError, match=message):
        items(hdf5, "f")


def test_matlab_7_3():
    codes = np.array([list(map(ord, row)) for row in ("cat  ", "hörse")], "u2")
    with matlab_file() as (file, add):
        add("X", X, "uint8")
        add("set/y", Y.reshape(10, 1) / 2, "double", compression="gzip")
        add("mask", (X > 99).astype("u1"), "logical")
        add("names", codes, "char")
        add("#refs#/a", X, "uint8")
        add("table", np.ones((1, 6), "u4"), "table")
        add("empty", np.zeros(2, "u8"), "double")
        file["empty"].attrs["MATLAB_empty"] = 1
        file["thin/data"] = Y
        file["thin"].attrs["MATLAB_sparse"] = 10
    assert is_hdf5(Path("f").read_bytes())
    assert_holds(hdf5, "f", {"X": X, "set/y": Y.reshape(10, 1) / 2, "mask": X > 99, "names": ["cat", "hörse"]})
    assert isinstance(items(hdf5, "f")["X"].read().rows, FileRows)
    assert hdf5.open_contents(OnDisk(Path("f"))).notes == ["left out table, thin (not plain numbers or text)"]


def test_a_file_that_is_cut_short_is_refused(file):
    file.update({"x": X, "text": ["a"]})
    file.close()
    assert cuts_that_open(hdf5, Path("f").read_bytes(), step=37) == []


def test_a_real_file(real_data):
    path = real_data / "others" / "usps.h5"
    with h5py.File(path) as file:
        expected = {f"{split}/{name}": file[split][name][:] for split in file for name in ("data", "target")}
    assert_holds(hdf5, path, expected)
    assert whole(items(hdf5, path)["train/data"]).shape == (7291, 256)
