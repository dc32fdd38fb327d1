"""Other people's formats, each beside the usual script for it, and their memory at ten times the size."""

import gzip
import io
import os
import pickle
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import idxkit
from benchmarks import inputs
from benchmarks import source_peers as peers
from benchmarks.harness import Process, command, compare, growth, wanted
from idxkit.formats.pictures.pixels import png_blocks


def _flat(data: idxkit.Dataset) -> Any:
    return data.images.reshape(len(data), -1)


def _lines(data: idxkit.Dataset, texts: list[str], separator: str = ",") -> Iterator[tuple[int, str]]:
    cells = np.array(texts, object)
    return zip(data.labels.tolist(), (separator.join(cells[image]) for image in _flat(data)), strict=True)


def _float_csv(style: str, data: idxkit.Dataset, path: str) -> None:
    texts = [style.format(value / 255) for value in range(256)]
    with open(path, "w") as file:
        file.writelines(f"{label},{pixels}\n" for label, pixels in _lines(data, texts))


def _csv_in_zip(data: idxkit.Dataset, path: str) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(idxkit.save(data, "a.csv"))
    os.remove("a.csv")


def _pictures(data: idxkit.Dataset) -> Iterator[tuple[str, bytes]]:
    for span, pngs in png_blocks(data):
        for number, png in enumerate(pngs, span.start):
            yield f"{data.labels[number]}/{number}.png", png


def _pictures_in_zip(data: idxkit.Dataset, path: str) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, png in _pictures(data):
            archive.writestr(name, png)


def _pictures_in_tar(data: idxkit.Dataset, path: str) -> None:
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, png in _pictures(data):
            member = tarfile.TarInfo(name)
            member.size = len(png)
            archive.addfile(member, io.BytesIO(png))


def _mat(data: idxkit.Dataset, path: str) -> None:
    import scipy.io

    scipy.io.savemat(path, {"data": _flat(data).T, "label": data.labels}, do_compression=True)


def _hdf5(data: idxkit.Dataset, path: str) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.create_dataset("images", data=data.images, compression="gzip", compression_opts=1)
        file["labels"] = data.labels


def _libsvm(data: idxkit.Dataset, path: str) -> None:
    from sklearn.datasets import dump_svmlight_file

    with open(path, "wb") as file:
        for images, labels in data.blocks():
            dump_svmlight_file(images.reshape(len(images), -1).astype(int), labels.astype(int), file, zero_based=False)


def _arff(data: idxkit.Dataset, path: str) -> None:
    with open(path, "w") as file:
        file.write("@relation digits\n")
        file.writelines(f"@attribute pixel{place} real\n" for place in range(784))
        file.write("@attribute class {0,1,2,3,4,5,6,7,8,9}\n@data\n")
        file.writelines(f"{pixels},{label}\n" for label, pixels in _lines(data, list(map(str, range(256)))))


def _pickled(data: idxkit.Dataset, path: str) -> None:
    with gzip.open(path, "wb", 1) as file:
        pickle.dump((_flat(data) / np.float32(256), data.labels.astype(np.int64)), file, 4)


def _tensors(data: idxkit.Dataset, path: str) -> None:
    import torch

    torch.save((torch.from_numpy(data.images), torch.from_numpy(data.labels).long()), path)


def _parquet_table(data: idxkit.Dataset, path: str) -> None:
    data.to_pandas().to_parquet(path)


def _pixels_in_a_cell(data: idxkit.Dataset, path: str) -> None:
    with open(path, "w") as file:
        file.write("emotion,pixels\n")
        file.writelines(f"{label},{pixels}\n" for label, pixels in _lines(data, list(map(str, range(256))), " "))


def _raw(data: idxkit.Dataset, path: str) -> None:
    data.images.tofile(path)


class Source(NamedTuple):
    path: str
    write: Callable[[idxkit.Dataset, str], None]
    peer_name: str
    peer: Callable[[str], Any]
    is_raw: bool = False


SOURCES = {
    "CSV over 255, 17 digits": Source("in/a.csv", partial(_float_csv, "{}"), "polars", peers.float_csv),
    "CSV over 255, 4 decimals": Source("in/a.csv", partial(_float_csv, "{:.4f}"), "polars", peers.float_csv),
    "CSV in a zip": Source("in/a.zip", _csv_in_zip, "zipfile and polars", peers.csv_in_zip),
    "pixels in one cell": Source("in/a.csv", _pixels_in_a_cell, "pandas", peers.pixels_in_a_cell),
    "PNGs in a zip": Source("in/a.zip", _pictures_in_zip, "zipfile and Pillow", peers.pictures_in_zip),
    "PNGs in a tar.gz": Source("in/a.tar.gz", _pictures_in_tar, "tarfile and Pillow", peers.pictures_in_tar),
    "MATLAB": Source("in/a.mat", _mat, "scipy", peers.mat),
    "HDF5": Source("in/a.h5", _hdf5, "h5py", peers.hdf5),
    "libsvm": Source("in/a.txt", _libsvm, "scikit-learn", peers.libsvm),
    "ARFF": Source("in/a.arff", _arff, "polars", peers.arff),
    "pkl.gz": Source("in/a.pkl.gz", _pickled, "pickle", peers.pickled),
    "torch": Source("in/a.pt", _tensors, "torch", peers.tensors),
    "Parquet table": Source("in/a.parquet", _parquet_table, "polars", peers.parquet_table),
    "Parquet table, the usual way": Source("in/a.parquet", _parquet_table, "pandas", peers.parquet_table_by_pandas),
    "raw bytes": Source("in/a.bin", _raw, "numpy", peers.raw, is_raw=True),
}


def _write(source: Source, data: idxkit.Dataset) -> None:
    shutil.rmtree("in", ignore_errors=True)
    Path("in").mkdir()
    source.write(data, source.path)


def _load(source: Source) -> Any:
    return idxkit.load(source.path, shape=(28, 28) if source.is_raw else None).images


def sources() -> None:
    data = inputs.real("mnist")

    totals = data.images.sum(axis=0, dtype=np.int64)  # class folders give the rows in another order

    def verdict(images: Any, _: object) -> str:
        is_whole = images.shape == data.images.shape and (images.sum(axis=0, dtype=np.int64) == totals).all()
        return "same pixels" if is_whole else "WRONG"

    for name, source in SOURCES.items():
        if wanted(name):
            _write(source, data)
            peer = {source.peer_name: partial(source.peer, source.path)}
            compare(name, partial(_load, source), peer, runs=5, note=verdict)


def _conversions(source: Source) -> Iterator[Process]:
    for kind in ("mnist", inputs.KINDS[3]):
        _write(source, inputs.dataset(kind))
        yield command("to-npy", source.path, *(["--shape", "28x28"] if source.is_raw else []), "-o", "in/out.npy")


def sources_large() -> None:
    """`to-npy` at MNIST's size and at ten times that."""
    for name, source in SOURCES.items():
        if wanted(name):
            growth(name, _conversions(source))
