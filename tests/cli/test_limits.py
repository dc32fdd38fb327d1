"""Input past a limit is refused cheaply, and whatever idxkit writes it reads."""

import gzip
import os
import shutil
import zipfile

import numpy as np
import pytest

import idxkit
from idxkit import Dataset, IdxkitError
from idxkit.dataset.rows import LazyRows
from tests.helpers import SAMPLE, TINY, linux_only, noise, run, tree, write


def endless(start, block, megabytes=1500):
    """A small gzip file of many members."""
    return gzip.compress(start) + gzip.compress(block * ((1 << 20) // len(block))) * megabytes


def zip_bomb(name, member, start):
    with (
        zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(member, "w") as file,
    ):
        file.write(start)
        for _ in range(50):
            file.write(bytes(1 << 20))
    return name


def npy_header(shape):
    text = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}".ljust(117) + "\n"
    return b"\x93NUMPY\1\0\x76\0" + text.encode()


TERABYTES = bytes.fromhex("00000803 7fffffff 0000001c 0000001c")
GIGABYTES = bytes.fromhex("00000803 00200000 0000001c 0000001c")
BOMBS = {
    "header": lambda: ["info", write("a", TERABYTES + bytes(1 << 20))],
    "gzipped header": lambda: ["info", write("a", endless(TERABYTES, b"\0"))],
    "packed twice": lambda: ["info", write("a", gzip.compress(endless(GIGABYTES, b"\0")))],
    "endless tail": lambda: ["info", write("a", endless(TINY, b"\0"))],
    "verify": lambda: ["verify", write("a", endless(TINY, b"\0"))],
    "endless line": lambda: ["info", write("a.csv.gz", endless(b"", b"1,"))],
    "long plain line": lambda: ["info", write("a.csv", b"1," * 20_000_000)],
    "endless blank lines": lambda: ["info", write("a.csv.gz", endless(b"1,0,0,0,0\n", b"\n"))],
    "npy": lambda: ["info", write("a.npy", npy_header((10**10, 28, 28)))],
    "npz": lambda: ["info", zip_bomb("a.npz", "images.npy", npy_header((10**10, 28, 28)))],
    "archive": lambda: ["download", "--from", zip_bomb("a.zip", "train-images-idx3-ubyte", TERABYTES)],
    "tar": lambda: ["download", "--from", write("a.tar.gz", endless(tar_header(), b"\0"))],
    "model": lambda: ["predict", SAMPLE, "--model", write("a.pkl", endless(b"\x80\4", b"N"))],
    "picture": lambda: ["predict", write("a.pgm", b"P5 50000 50000 255\n")],
}


def tar_header():
    import tarfile

    member = tarfile.TarInfo("padding")
    member.size = 1 << 32
    return member.tobuf()


@linux_only
@pytest.mark.parametrize("kind", BOMBS)
def test_input_past_a_limit_is_refused_in_little_time_and_memory(kind):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    done = run(*BOMBS[kind](), text=True, preexec_fn=cap, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode == 1 and "Error: " in done.stderr, done.stderr
    assert "Traceback" not in done.stderr and "memory" not in done.stderr


class Masks(LazyRows):
    """Nearly blank images, which pack a thousand times over."""

    def __init__(self, count):
        self.shape, self.dtype = (count, 256, 256), np.dtype(np.uint8)

    def __getitem__(self, index):
        rows = np.arange(len(self))[index]
        block = np.zeros((len(rows), 256, 256), np.uint8)
        block[:, 9, 9] = rows % 251
        return block


@pytest.mark.parametrize(("name", "count"), [("a.csv.gz", 400), ("a.npz", 9000), ("a.idx.gz", 9000)])
def test_what_packs_very_well_is_read_back(name, count):
    path = idxkit.save(Dataset(Masks(count), np.arange(count) % 2), name)
    assert path.stat().st_size < count * 256 * 256 / 200
    found = idxkit.load(path)
    assert (len(found), found[-1:].images[0, 9, 9]) == (count, (count - 1) % 251)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.npz", "a.idx.gz"])
def test_unpacking_stops_before_the_disk_is_full(name, monkeypatch):
    idxkit.save(Dataset(Masks(1100)), name)
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=70_000_000))
    with pytest.raises(IdxkitError, match=r"room for 63,000,000 bytes.*TMPDIR"):
        idxkit.load(name)


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (Dataset(np.broadcast_to(np.uint8(255), (1, 2100, 2100))), "a.csv", "lines past the limit"),
        (Dataset(np.broadcast_to(np.uint8(0), (1, 12_000, 12_000))), "folder", "limit of 130,000,000 pixels"),
        (Dataset(noise(0, 4, 4)), "folder", "no rows"),
        (Dataset(np.full((1, 2, 2), 2**62 + 1)), "a.csv", "would round"),
        ([1, 2], "a.npz", "takes a Dataset or a NumPy array, not a list"),
        (Dataset(noise(2), [0, 1]), "a.npz", "cannot have labels"),
    ],
)
def test_what_could_not_be_read_back_is_not_written(data, name, cause):
    with pytest.raises(IdxkitError, match=cause):
        idxkit.save(data, name)
    assert not tree()


def test_the_limit_on_unpacked_bytes_holds_for_writing_too(monkeypatch):
    monkeypatch.setattr("idxkit.base.streams.MAX_UNPACKED", 1000)
    with pytest.raises(IdxkitError, match="Write it uncompressed"):
        idxkit.write("a.gz", noise(1001))
    assert not tree()
