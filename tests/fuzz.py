"""Fuzzes our own parsers, outside CI: python -m tests.fuzz idx|csv|model -max_total_time=60

Needs `pip install atheris`. Any exception but IdxkitError is a finding, and its input belongs in a test.
"""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["idxkit"]):
    import idxkit.formats.csv.reader
    import idxkit.formats.idx_pair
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
    import numpy as np

    model = idxkit.svm.loading.load_svm(path)
    model.classify(np.zeros((2, *model.shape), np.uint8))


def small_model():
    data = idxkit.load(ROOT / "tests" / "fixtures" / "v1" / "data.csv")[:5]
    idxkit.svm.fit(data.replace(images=data.images[:, :2, 4:6])).save("seed.pkl")
    return Path("seed.pkl").read_bytes()


TARGETS = {
    "idx": ("a.idx", read_idx, lambda: [TINY, bytes.fromhex("00000d01 00000001 3f800000")]),
    "csv": (
        "a.csv",
        lambda path: idxkit.load(path).images,
        lambda: [b"label,1x1,1x2,2x1,2x2\n1,0,255,3,4\n", b'T\n"a";0,5;0;1;0,25\r\n'],
    ),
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
