"""Fuzzes the readers, outside CI: python -m tests.fuzz TARGET -max_total_time=60

Needs `pip install atheris`. Any exception but IdxkitError is a finding, and its input belongs in a test.
"""

import os
import pickle
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["idxkit"]):
    import idxkit.base.archives
    import idxkit.formats.arff
    import idxkit.formats.csv.opener
    import idxkit.formats.idx_pair
    import idxkit.formats.interpret.picture_sets
    import idxkit.formats.libsvm
    import idxkit.formats.mat
    import idxkit.formats.npz
    import idxkit.formats.pickles
    import idxkit.sources.describe
    import idxkit.sources.verify
    import idxkit.svm.loading

from idxkit.sources.loading import Loader
from tests.helpers import ROOT, TINY, write


def read_idx(path):
    with suppress(idxkit.IdxkitError):
        idxkit.read(path)
    idxkit.sources.verify.verify(path, Loader())
    idxkit.sources.describe.describe(path, Loader())


def read_model(path):
    model = idxkit.svm.loading.load_svm(path)
    model.classify(np.zeros((2, *model.shape), np.uint8))


def small_model():
    data = idxkit.load(ROOT / "tests" / "fixtures" / "v1" / "data.csv")[:5]
    idxkit.svm.fit(data.replace(images=data.images[:, :2, 4:6])).save("seed.pkl")
    return Path("seed.pkl").read_bytes()


def read_data(path):
    idxkit.sources.describe.describe(path, Loader())


def read_raw(path):
    idxkit.load(path, shape=(2, 2)).images  # noqa: B018


def read_labels(path):
    idxkit.load(idxkit.save(SMALL.replace(labels=None), "pictures"), labels=path).images  # noqa: B018


SMALL = idxkit.Dataset(np.arange(192, dtype=np.uint8).reshape(3, 8, 8), [0, 1, 0])
TABLE = np.c_[SMALL.images.reshape(3, -1) / 255, [1, 0, 1]]
ARRAYS = {"x_train": SMALL.images, "y_train": SMALL.labels, "test": TABLE}


def saved(name, **options):
    return idxkit.save(SMALL, name, **options).read_bytes()


def archives():
    idxkit.save(SMALL, "set/train")
    idxkit.save(SMALL, "set/test.csv")
    return [Path(shutil.make_archive("seed", kind, "set")).read_bytes() for kind in ("zip", "tar")]


def mat_files():
    import scipy.io

    scipy.io.savemat("5.mat", {"set": ARRAYS, "names": np.array(["a", "b"], object)} | ARRAYS)
    scipy.io.savemat("4.mat", {"test": TABLE}, format="4")
    return [Path(name).read_bytes() for name in ("5.mat", "4.mat")]


def hdf5_files():
    import h5py

    with h5py.File("seed.h5", "w") as file:
        file.create_dataset("train/data", data=SMALL.images, compression="gzip")
        file["train/target"] = SMALL.labels
    return [Path("seed.h5").read_bytes()]


def torch_files():
    import torch

    torch.save((torch.tensor(SMALL.images), torch.tensor(SMALL.labels)), "seed.pt")
    return [Path("seed.pt").read_bytes()]


def parquet_files():
    SMALL.to_pandas().to_parquet("table.parquet")
    return [saved("seed.parquet"), Path("table.parquet").read_bytes()]


CSV = [b"label,1x1,1x2,2x1,2x2\n1,0,255,3,4\n", b'T\n"a";0,5;0;1;0,25\r\n', b"y,pixels,Usage\n1,0 1 2 3,Training\n"]
ARFF = b"@relation r\n" + b"@attribute p real\n" * 4 + b"@attribute class {a,'b c'}\n@data\n1,2,3,4,a\n"
TARGETS = {
    "idx": ("a.idx", read_idx, lambda: [TINY, bytes.fromhex("00000d01 00000001 3f800000")]),
    "csv": ("a.csv", read_data, lambda: [*CSV, saved("seed.csv")]),
    "labels": ("a.csv", read_labels, lambda: [b"1\n2\n3\n", b"file,label\n0.png,a\n1.png,b\n2.png,a\n"]),
    "arff": ("a.arff", read_data, lambda: [ARFF]),
    "libsvm": ("a.txt", read_data, lambda: [b"+1 1:3 4:0.5 # a\n-1 qid:2 2:7\n"]),
    "npz": ("a.npz", read_data, lambda: [saved("seed.npz", compress=False), saved("seed.npy")]),
    "archive": ("a.zip", read_data, archives),
    "pickle": ("a.pkl", read_data, lambda: [pickle.dumps(ARRAYS, protocol) for protocol in (0, 2, 5)]),
    "mat": ("a.mat", read_data, mat_files),
    "hdf5": ("a.h5", read_data, hdf5_files),
    "torch": ("a.pt", read_data, torch_files),
    "parquet": ("a.parquet", read_data, parquet_files),
    "raw": ("a.bin", read_raw, lambda: [bytes(range(20))]),
    "model": ("a.pkl", read_model, lambda: [small_model()]),
}

if __name__ == "__main__":
    name, read, seeds = TARGETS[sys.argv.pop(1)]
    os.chdir(tempfile.mkdtemp(prefix="idxkit-fuzz-"))
    print("Findings are written to", os.getcwd())
    for number, seed in enumerate(seeds()):
        write(f"corpus/{number}", seed)

    def one_input(content):
        with suppress(idxkit.IdxkitError):
            read(write(name, content))

    atheris.Setup([*sys.argv, "corpus"], one_input)
    atheris.Fuzz()
