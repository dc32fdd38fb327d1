"""Importing from a folder or archive."""

import gzip

import pytest

from idxkit.download import download
from idxkit.errors import DataError
from tests.download.samples import FIRST, assert_in_place, idx_bytes, pack, shrink, visible
from tests.helpers import noise, tree, write


@pytest.mark.parametrize("kind", ["folder", "zip", "tar"])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda name, content: (f"MNIST/raw/{name}", content),
        lambda name, content: (name.replace("-idx", ".idx"), content),
        lambda name, content: (f"{name}/{name}", content),
        lambda name, content: (f"{name}.gz".replace("t10k", "test"), gzip.compress(content, 1)),
    ],
)
def test_import(cli, mnist, kind, arrange):
    files = dict(arrange(*item) for item in mnist[0].items())
    decoy = {f"Fashion/{FIRST}": idx_bytes(noise(40, 28, 28, seed=77))}
    assert cli.json("download", "--from", pack(kind, decoy | files))["unverified"] == []
    assert_in_place(mnist[0])


def test_import_refuses_another_datasets_files(cli, mnist):
    shrink("fashion-mnist", 50), shrink("kmnist", 60)
    for name in ("fashion-mnist", "kmnist"):
        assert f"it is mnist {FIRST}" in cli.error("download", name, "--from", pack("folder", mnist[0]))
        assert visible(f"data/{name}") == []


def test_import_without_a_checksum_says_so(cli):
    plain, _ = shrink("kmnist")
    assert "only its header and counts" in cli("download", "kmnist", "--from", pack("folder", plain)).stderr
    assert sorted(download("kmnist", "other", source="source").unverified) == sorted(plain)
    assert set(download("kmnist").files.values()) == {"present"}


def test_published_files_need_no_such_remark():
    _, served = shrink("kmnist")
    assert download("kmnist", source=pack("folder", served)).unverified == []


def test_files_can_be_imported_one_at_a_time(mnist):
    *others, last = [write(name, content) for name, content in mnist[0].items()]
    for path in others:
        with pytest.raises(DataError, match=f"has no sound copy of .*{last}"):
            download(source=path)
    download(source=last)
    assert_in_place(mnist[0])


def test_members_that_point_outside_are_refused(cli, mnist):
    assert "points outside" in cli.error(
        "download", "--from", pack("zip", {f"../{name}": c for name, c in mnist[0].items()})
    )
    assert list(tree()) in (["archive.zip"], ["archive.zip", "data/mnist/.download.lock"])
