"""Start-up, reading, writing and converting."""

import filecmp
import itertools
import os
import shutil
from functools import partial
from pathlib import Path

import numpy as np

import idxkit
from benchmarks import file_peers as peers
from benchmarks import inputs
from benchmarks.harness import Process, command, compare, growth, script, wanted

_names = (f"out/{number}" for number in itertools.count())


def _peer_script(code: str) -> Process:
    return script(f"import sys; sys.path.append({str(Path(__file__).parent)!r}); from file_peers import *; {code}")


def _clear() -> None:
    shutil.rmtree("out", ignore_errors=True)
    os.mkdir("out")


def start() -> None:
    inputs.real("mnist")
    floor = {"`import numpy, click`": script("import numpy, click")}
    for arguments in (["--help"], ["info"], ["show"], ["verify"], ["download"]):
        compare(f"`idxkit {arguments[0]}`", command(*arguments), floor, runs=15)


def _idx_jobs(kind: str, data: idxkit.Dataset, runs: int) -> None:
    plain, packed = (str(idxkit.save(data, f"{name}/in", "idx", compress=name == "gz")) for name in ("plain", "gz"))
    if kind in inputs.REAL:
        packed = str(inputs.original_files(kind) / "train-images-idx3-ubyte.gz")
    rows = np.random.default_rng(0).integers(len(data), size=256)
    compare(f"read .gz IDX, {kind}", partial(idxkit.read, packed), {"idx2numpy": partial(peers.read_idx, packed)}, runs)
    compare(
        f"256 random images, {kind}",
        lambda: idxkit.memmap(plain)[rows],
        {"idx2numpy": lambda: peers.read_idx(plain)[rows]},
        runs,
    )
    write = {
        "`ndarray.tofile`": lambda: data.images.astype(data.images.dtype.newbyteorder(">"), copy=False).tofile("out/b")
    }
    compare(f"write IDX, {kind}", partial(idxkit.write, "out/a", data.images), write, runs, between=_clear)


def _csv_jobs(kind: str, data: idxkit.Dataset, runs: int) -> None:
    idxkit.save(data, "in.csv")

    def same(*_: object) -> str:
        peers.polars_out(data.images, data.labels, "out/b.csv")
        return "same bytes" if filecmp.cmp("in.csv", "out/b.csv", shallow=False) else "other bytes"

    polars = {"polars": partial(peers.polars_out, data.images, data.labels, "out/b.csv")}
    compare(f"CSV out, {kind}", partial(idxkit.save, data, "out/a.csv"), polars, runs, note=same, between=_clear)
    polars = {"polars": _peer_script("polars_out(*read_pair('plain/in'), 'out/b.csv')")}
    compare(f"`to-csv`, {kind}", command("to-csv", "plain/in", "-o", "out/a.csv"), polars, runs, between=_clear)
    layout = "in.csv", str(data.images.dtype), data.images[0].size + 1
    readers = {name: partial(getattr(peers, f"{name}_in"), *layout) for name in ("polars", "pyarrow", "pandas")}
    compare(f"CSV in, {kind}", lambda: idxkit.load("in.csv").images, readers, runs)
    polars = {"polars": _peer_script(f"t = polars_in(*{layout}); np.savez('out/b.npz', t[:, 1:], t[:, 0])")}
    compare(
        f"`to-npz` from CSV, {kind}",
        command("to-npz", "in.csv", "--no-compress", "-o", "out/a.npz"),
        polars,
        runs,
        between=_clear,
    )


def _npz_jobs(kind: str, data: idxkit.Dataset, runs: int) -> None:
    def savez(path: str = "out/b.npz") -> int:
        np.savez_compressed(path, images=data.images, labels=data.labels)
        return os.path.getsize(path)

    def sizes(ours: int, theirs: int) -> str:
        return f"{ours / theirs - 1:+.1%} in size"

    compare(
        f"npz out, {kind}",
        lambda: idxkit.save(data, "out/a.npz").stat().st_size,
        {"numpy": savez},
        runs,
        2,
        sizes,
        _clear,
    )
    idxkit.save(data, "in.npz")
    compare(
        f"npz in, {kind}", lambda: idxkit.load("in.npz").images, {"numpy": lambda: np.load("in.npz")["images"]}, runs
    )


def _png_jobs(kind: str, data: idxkit.Dataset) -> None:
    def compared(name: str, ours: object, peer: object) -> None:
        compare(f"{name}, {kind}", ours, {"Pillow": peer}, 2, memory=False)

    _clear()
    compared(
        "PNGs out",
        lambda: idxkit.save(data, next(_names)),
        lambda: peers.pillow_out(data.images, data.labels, next(_names)),
    )
    if wanted(f"PNGs in, {kind}"):
        peers.pillow_out(data.images, data.labels, "out/in")  # Pillow's files, with its line filters
        compared("PNGs in", lambda: idxkit.load("out/in").images, partial(peers.pillow_in, "out/in"))
    if kind != "fashion-mnist" and (wanted(f"Parquet out, {kind}") or wanted(f"Parquet in, {kind}")):
        peers.parquet_out(data.images, data.labels, "out/b.parquet")
        compared(
            "Parquet out",
            partial(idxkit.save, data, "out/a.parquet"),
            partial(peers.parquet_out, data.images, data.labels, "out/b.parquet"),
        )
        compared("Parquet in", lambda: idxkit.load("out/b.parquet").images, partial(peers.parquet_in, "out/b.parquet"))


def files() -> None:
    for kind in inputs.KINDS:
        data = inputs.dataset(kind)
        runs = 21 if len(data) <= 100 else 5 if len(data) <= 60_000 else 2
        for folder in ("plain", "gz"):
            shutil.rmtree(folder, ignore_errors=True)
        _clear()
        for jobs in (_idx_jobs, _csv_jobs, _npz_jobs):
            jobs(kind, data, runs)
        if data.images.dtype == np.uint8 and len(data) <= 60_000:
            _png_jobs(kind, data)
    _clear()


def scaling() -> None:
    """Each conversion as a command, at MNIST's size and at ten times that."""
    _clear()
    for size, kind in (("1", "mnist"), ("10", inputs.KINDS[3])):
        idxkit.save(inputs.dataset(kind), f"out/{size}.idx")
    steps = [
        ("csv", "idx", "csv"),
        ("npz", "csv", "npz"),
        ("idx", "npz", "copy.idx"),
        ("parquet", "idx", "parquet"),
        ("npz", "parquet", "p.npz"),
        ("images", "idx", "folder"),
        ("npz", "folder", "f.npz"),
    ]
    for format, source, target in steps:
        if not wanted(name := f"`to-{format}` from {source}"):
            continue
        growth(
            name, (command(f"to-{format}", f"out/{size}.{source}", "-o", f"out/{size}.{target}") for size in (1, 10))
        )
    _clear()
