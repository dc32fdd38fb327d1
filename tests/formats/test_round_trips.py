import gzip
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import idxkit
from idxkit import Dataset, IdxkitError
from idxkit.dataset import rows
from idxkit.formats import idx_pair, npy
from tests.helpers import assert_same, noise, tree, write
from tests.samples import DATASETS

NAMES = ["a.csv", "a.csv.gz", "a.npz", "a.idx", "a-images-idx3-ubyte.gz", "folder", "a.parquet"]


@pytest.fixture(params=NAMES)
def name(request):
    if request.param.endswith("parquet"):
        pytest.importorskip("pyarrow")
    return request.param


@pytest.mark.parametrize("kind", DATASETS)
def test_round_trip(name, kind):
    Path("out").mkdir()
    assert_same(idxkit.save(DATASETS[kind], f"out/{name}"), DATASETS[kind])
    home = "out/folder/" if name == "folder" else "out/"
    assert all(path.startswith(home) for path in tree())


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "int64"])
def test_other_types_are_kept_or_refused(name, dtype):
    data = Dataset(((noise(4, 3, 3) - 100.0) * 1.37).astype(dtype), [0, 1, 0, 1])
    if name in ("folder", "a.parquet"):
        with pytest.raises(IdxkitError, match="to-npz"):
            idxkit.save(data, name)
        assert not tree()
    else:
        assert_same(idxkit.save(data, name), data)


@pytest.mark.parametrize("name", NAMES[:5])
def test_no_rows(name):
    data = Dataset(noise(0, 28, 28), np.empty(0, np.uint8))
    assert_same(idxkit.save(data, name), data)


def test_large_sources_go_through_a_temporary_file(name, monkeypatch):
    for module in (rows, npy, idx_pair):
        monkeypatch.setattr(module, "IN_MEMORY", 1000)
    data = DATASETS["plain"]
    found = idxkit.load(idxkit.save(data, name))
    kept = found.rows
    while isinstance(kept, rows.MappedRows):
        kept = kept.rows
    assert isinstance(kept, rows.FileRows if name == "a.idx" else rows.SpooledRows)
    assert_same(pickle.loads(pickle.dumps(found[[7, 2]])), data[[7, 2]])
    assert_same(found[8:1:-3], data[8:1:-3])


def test_saving_again_leaves_nothing_stale(name):
    idxkit.save(Dataset(noise(3, 2, 2), [0, 1, 1000], ["a", "b"]), name)
    for data in (DATASETS["plain"], DATASETS["unlabelled"]):
        assert_same(idxkit.save(data, name), data)


def test_a_source_that_changes_is_not_read():
    data = idxkit.load(idxkit.save(DATASETS["plain"], "a.idx"))
    idxkit.save(data[::-1], "a.idx")
    with pytest.raises(IdxkitError, match="has changed"):
        data.images  # noqa: B018


def test_neighbours_with_like_names_are_kept_apart():
    names = ["t10k-images-idx3-ubyte", "test-images-idx3-ubyte", "test-images-idx3-ubyte.gz", "a.csv", "a.csv.gz"]
    datasets = [Dataset(noise(2, 2, 2, seed=n), [n, n], [f"class {n + k}" for k in range(5)]) for n in range(5)]
    for name, data in zip(names, datasets, strict=True):
        idxkit.save(data, name)
    write("b.csv", gzip.decompress(Path("a.csv.gz").read_bytes()))
    shutil.copy("a.csv.gz.json", "b.csv.gz.json")
    for name, data in zip([*names, "b.csv"], [*datasets, datasets[-1]], strict=True):
        assert_same(name, data)
