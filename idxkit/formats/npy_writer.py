"""Writing NumPy's .npy files, a block at a time."""

import re
from pathlib import Path
from typing import IO

from numpy.lib import format as npy_format

from idxkit.base.arrays import raw_bytes
from idxkit.base.staging import changing
from idxkit.base.streams import CHUNK, create
from idxkit.dataset import Dataset
from idxkit.dataset.plain import whole_shape
from idxkit.errors import UsageError
from idxkit.formats import neighbours, sidecar
from idxkit.formats.options import WriteOptions

_IMAGES_WORD = re.compile(r"(.*)(?<![a-z])(?:images|imgs)(?![a-z])", re.IGNORECASE)


def labels_name(images_name: str) -> str | None:
    """a-labels.npy for a.npy or a-images.npy; y.npy for X.npy; y_train.npy for x_train.npy."""
    path = Path(images_name)
    if path.suffix.lower() != ".npy":
        return None
    if _IMAGES_WORD.match(images_name):
        return _IMAGES_WORD.sub(r"\1labels", images_name, count=1)
    if re.match(r"[xX](_|$)", path.stem):
        return "y" + images_name[1:]
    return f"{path.stem}-labels{path.suffix}"


def _shape_in(path: Path) -> tuple[int, ...]:
    with open(path, "rb") as file:
        try:
            if npy_format.read_magic(file) == (1, 0):
                return npy_format.read_array_header_1_0(file)[0]
            return npy_format.read_array_header_2_0(file)[0]
        except OSError:
            raise
        except Exception:  # numpy's parser raises many kinds on a damaged header
            return ()


def write_array(data: Dataset, file: IO[bytes]) -> None:
    """The values, without their labels, as `np.save` writes them in C order."""
    header = {"descr": data.rows.dtype.str, "fortran_order": False, "shape": whole_shape(data)}
    npy_format.write_array_header_1_0(file, header)
    for block, _ in data.blocks(CHUNK):
        file.write(raw_bytes(block))


def stream(data: Dataset, file: IO[bytes], options: WriteOptions) -> None:
    write_array(data, file)


def write(data: Dataset, path: Path, options: WriteOptions) -> Path:
    """The labels go in a file of their own, and the class names in the sidecar."""
    arrays = {path: data}
    if data.labels is not None:
        if (name := labels_name(path.name)) is None:
            raise UsageError(f"{path}: a reader would not find the labels beside this name. End it with .npy.")
        arrays[path.with_name(name)] = Dataset(data.labels)
    with changing(path) as changes:
        for target, array in arrays.items():
            with create(changes.stage(target)) as file:
                write_array(array, file)
        neighbours.settle(changes, path, data, neighbours.Pairing(labels_name, _shape_in))
        sidecar.write_beside(changes, path, sidecar.about_labels(data))
    return path
