"""The usual script for each kind of source, from the file to N x 28 x 28 bytes and their labels."""

from typing import Any

import numpy as np


def _pixels(values: Any, scale: int = 1) -> Any:
    if scale != 1:
        values = np.rint(values * np.float32(scale))
    return np.ascontiguousarray(values, np.uint8).reshape(-1, 28, 28)


def csv_in_zip(path: str) -> Any:
    import zipfile

    import polars as pl

    schema = {str(column): pl.UInt8 for column in range(785)}
    table = pl.read_csv(zipfile.ZipFile(path).read("a.csv"), has_header=False, schema=schema).to_numpy()
    return _pixels(table[:, 1:]), table[:, 0]


def float_csv(path: str) -> Any:
    import polars as pl

    schema = {str(column): pl.Float32 for column in range(785)}
    return pl.read_csv(path, has_header=False, schema=schema).to_numpy()


def pictures_in_zip(path: str) -> Any:
    import io
    import zipfile

    from PIL import Image

    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".png")]
        return np.array([np.asarray(Image.open(io.BytesIO(archive.read(name)))) for name in names])


def pictures_in_tar(path: str) -> Any:
    import tarfile

    from PIL import Image

    with tarfile.open(path, "r|gz") as archive:
        files = (archive.extractfile(member) for member in archive if member.name.endswith(".png"))
        return np.array([np.asarray(Image.open(file)) for file in files])


def mat(path: str) -> Any:
    import scipy.io

    arrays = scipy.io.loadmat(path)
    return _pixels(arrays["data"].T), arrays["label"].ravel()


def hdf5(path: str) -> Any:
    import h5py

    with h5py.File(path) as file:
        return file["images"][:], file["labels"][:]


def libsvm(path: str) -> Any:
    from sklearn.datasets import load_svmlight_file

    rows, labels = load_svmlight_file(path, n_features=784, dtype=np.float32, zero_based=False)
    return _pixels(rows.astype(np.uint8).toarray()), labels


def arff(path: str) -> Any:
    import polars as pl

    schema = {str(column): pl.UInt8 for column in range(785)}
    table = pl.read_csv(path, has_header=False, schema=schema, comment_prefix="@").to_numpy()
    return _pixels(table[:, :-1]), table[:, -1]


def pickled(path: str) -> Any:
    import gzip
    import pickle

    with gzip.open(path) as file:
        images, labels = pickle.load(file, encoding="latin1")
    return _pixels(images, 256), labels


def tensors(path: str) -> Any:
    import torch

    images, labels = torch.load(path, weights_only=True)
    return images.numpy(), labels.numpy()


def parquet_table(path: str) -> Any:
    import polars as pl

    table = pl.read_parquet(path).to_numpy()
    return _pixels(table[:, 1:]), table[:, 0]


def parquet_table_by_pandas(path: str) -> Any:
    import pandas as pd

    table = pd.read_parquet(path).to_numpy()
    return _pixels(table[:, 1:]), table[:, 0]


def pixels_in_a_cell(path: str) -> Any:
    import pandas as pd

    frame = pd.read_csv(path)
    return _pixels(np.array([np.fromstring(cell, np.uint8, sep=" ") for cell in frame["pixels"]])), frame["emotion"]


def raw(path: str) -> Any:
    return _pixels(np.fromfile(path, np.uint8))
