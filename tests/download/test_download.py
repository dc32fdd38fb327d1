"""Each kind of dataset, downloaded and repaired."""

from pathlib import Path

import numpy as np
import pytest

import idxkit
from idxkit import IdxkitError
from idxkit.download import download
from idxkit.sources import catalog
from tests.download.samples import FIRST, assert_in_place, shrink
from tests.download.server import PAGE
from tests.helpers import write


def test_download_then_no_network(cli, serve, mnist):
    server = serve(mnist[1])
    assert set(cli.json("download", "--mirror", server.url)["files"].values()) == {"downloaded"}
    assert_in_place(mnist[0] | mnist[1])
    assert set(cli.json("download", "--mirror", server.url)["files"].values()) == {"present"}
    assert len(server.requests) == 4
    assert [row["name"] for row in cli.json("download", "--list") if row["on_disk"]] == ["mnist"]


@pytest.mark.parametrize("name", ["mnist", "kmnist"])
@pytest.mark.parametrize("suffixes", [[""], [".gz"], ["", ".gz"]])
@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: PAGE, lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:]])
def test_damage_is_repaired(serve, name, suffixes, damage):
    plain, served = shrink(name)
    server = serve(served)
    download(name, mirrors=[server.url])
    for path in (Path("data", name, FIRST + suffix) for suffix in suffixes):
        write(path, damage(path.read_bytes()))
    download(name, mirrors=[server.url])
    assert_in_place(plain | served, f"data/{name}")
    assert len(server.requests) == 4 + (".gz" in suffixes)


@pytest.mark.parametrize("name", [name for name in catalog.entries() if name.startswith("emnist")])
def test_emnist_is_upright_and_named(serve, name):
    plain, served = shrink(name)
    server = serve(served)
    for state in ("downloaded", "present"):
        assert set(download(name, mirrors=[server.url]).files.values()) == {state}
    Path("data", name, f"{name}-mapping.txt").unlink()
    assert download(name, mirrors=[server.url]).files[f"{name}-mapping.txt"] == "unpacked"
    assert_in_place(plain, f"data/{name}")
    data, stored = idxkit.load("test", name), idxkit.read(f"data/{name}/{name}-test-images-idx3-ubyte")
    np.testing.assert_array_equal(data.images, stored.transpose(0, 2, 1))
    assert {data.class_names[label] for label in data.labels} == {"A", "Z"}
    assert ("upright" in data.notes[0], len(server.requests)) == (True, 1)


def test_qmnist_labels_and_optional_split(serve):
    server = serve(shrink("qmnist")[1])
    download("qmnist", mirrors=[server.url])
    records = idxkit.read("data/qmnist/qmnist-train-labels-idx2-int")
    np.testing.assert_array_equal(idxkit.load("train", "qmnist").labels, records[:, 0])
    writers = idxkit.load("train", "qmnist", label_column="writer")
    assert (writers.labels.tolist(), writers.class_names) == (records[:, 2].tolist(), None)
    with pytest.raises(IdxkitError, match="--all-splits"):
        idxkit.load("nist", "qmnist")
    download("qmnist", mirrors=[server.url], all_splits=True)
    assert len(idxkit.load("nist", "qmnist")) == 40


def test_digits_need_no_network():
    before = idxkit.load("test", "digits")
    download("digits")
    after = idxkit.load("test", "digits")
    np.testing.assert_array_equal(before.images, after.images)
    assert (after.images.shape, after.images.max(), len(after.files)) == ((360, 8, 8), 16, 2)


def test_every_entry_is_complete():
    import tomllib

    tables = tomllib.loads(Path(catalog.__file__).with_name("catalog.toml").read_text("utf-8"))
    assert all(table["mirrors"][0].startswith("https://") for table in tables.values() if "mirrors" in table)
    for entry in catalog.entries().values():
        names = [name for split in entry.splits.values() for name in (split.images, split.labels)]
        assert entry.licence and entry.citation and (entry.class_names or entry.mapping)
        assert entry.embedded or entry.archive or all(map(entry.remote, names))
