"""What `torch.save` writes, such as torchvision's training.pt, as a zip archive or in the format before that."""

import re
import sys
import warnings
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import IO, Any

from idxkit.base.extras import require
from idxkit.base.limits import check_unpacked_size
from idxkit.base.nodes import Node
from idxkit.base.streams import CHUNK, ZIP, reading
from idxkit.dataset.rows import IN_MEMORY, FileRows
from idxkit.errors import DataError
from idxkit.formats.contents import Contents, Stored
from idxkit.formats.nested import arrays_in

require("torch", "torch")

import torch  # noqa: E402

MAX_HELD_BYTES = 1 << 30  # of an archive that was packed again; torch.save packs nothing
MAX_MEMBERS_ON_DISK = 100  # with more, the tensors are single samples
_PARAMETER = re.compile(r"\.(weight|bias)$|(^|/)bias$")  # a plain "weight" may be that of each sample


class _NeedsValues(Exception):
    """A tensor cannot be read from the file a row at a time."""


def _model_error(node: Node, kind: str) -> DataError:
    return DataError(f"{node}: is a model ({kind}), not a dataset. Name a file of images instead.")


def _load(node: Node, file: IO[bytes], device: str) -> Any:
    file.seek(0)
    try:
        with warnings.catch_warnings(action="ignore"):  # of pickle protocols and old classes
            return torch.load(file, map_location=device, weights_only=True)
    except UnpicklingError as error:  # torch's own message advises turning the protection off
        found = re.search(r"GLOBAL ([\w.]{1,80})", str(error))
        if not found and "Unsupported operand" in str(error):
            raise DataError(
                f"{node}: is damaged, or was saved with a pickle protocol that torch cannot load safely. "
                "Save it again with torch's default protocol."
            ) from None
        if not found:
            raise ValueError("it holds more than tensors and plain values") from None
        if found[1].startswith("torch.nn."):
            raise _model_error(node, found[1]) from None
        raise DataError(
            f"{node}: is a torch file that refers to {found[1]!r}, which idxkit does not load, since a pickle can "
            "run code. If you trust it, open it with torch and save only its tensors."
        ) from None


def _values(tensor: Any, file_bytes: int) -> Any:
    if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided or tensor.is_quantized:
        return None
    declared = max(tensor.nbytes, tensor.untyped_storage().nbytes())
    if declared > file_bytes:
        raise ValueError(f"a tensor declares {declared:,} bytes, and the file has {file_bytes:,}")
    if tensor.dtype == torch.bfloat16:  # numpy lacks it
        tensor = tensor.float()
    return tensor.numpy(force=True) if tensor.ndim else tensor.item()


def _left_in_file(tensor: Any, path: Path, stored_bytes: set[int]) -> FileRows | None:
    """For a tensor on the meta device, which has no values but knows where they lie."""
    if not isinstance(tensor, torch.Tensor):
        return None
    if tensor.layout != torch.strided or tensor.dtype == torch.bfloat16 or not (tensor.ndim and tensor.is_contiguous()):
        raise _NeedsValues
    storage, start = tensor.untyped_storage(), int(tensor.storage_offset()) * tensor.element_size()
    offset = getattr(storage, "_checkpoint_offset", None)
    if offset is None or storage.nbytes() not in stored_bytes or start + tensor.nbytes > storage.nbytes():
        raise _NeedsValues
    return FileRows(path, offset + start, torch.empty(0, dtype=tensor.dtype).numpy().dtype, tuple(tensor.shape))


def _can_stay_on_disk(archive: zipfile.ZipFile) -> bool:
    members = archive.infolist()
    if len(members) > MAX_MEMBERS_ON_DISK or any(member.compress_type != zipfile.ZIP_STORED for member in members):
        return False
    orders = {archive.read(member) for member in members if member.filename.endswith("/byteorder")}
    return orders <= {sys.byteorder.encode()} and sum(member.file_size for member in members) > IN_MEMORY


def _arrays(node: Node, content: Any, plain: Callable[[Any], Any]) -> dict[str, Stored]:
    kind = content.get("format") if isinstance(content, dict) else None
    if kind in ("idxkit network", "idxkit checkpoint"):
        raise _model_error(node, f"an {kind}")
    arrays = arrays_in(content, node, plain)
    if any(map(_PARAMETER.search, arrays)):
        raise _model_error(node, "a torch state dict")
    return arrays


def _check_sums(archive: zipfile.ZipFile) -> None:
    """torch itself does not, and can be told to write none."""
    for member in archive.infolist():
        if member.CRC:
            with archive.open(member) as file:
                while file.read(CHUNK):
                    pass


def _arrays_in_zip(node: Node, file: IO[bytes]) -> dict[str, Stored]:
    archive = zipfile.ZipFile(file)
    if any(name.endswith("/constants.pkl") for name in archive.namelist()):
        raise _model_error(node, "TorchScript")
    sizes = [member.file_size for member in archive.infolist()]
    check_unpacked_size(node, sum(sizes), max(MAX_HELD_BYTES, node.unpacked.size or 0))
    _check_sums(archive)
    if node.path and node.unpacked is node and _can_stay_on_disk(archive):
        with suppress(_NeedsValues):
            place = partial(_left_in_file, path=node.path, stored_bytes=set(sizes))
            return _arrays(node, _load(node, file, "meta"), place)
    return _arrays(node, _load(node, file, "cpu"), partial(_values, file_bytes=sum(sizes)))


def open_contents(node: Node) -> Contents:
    with reading(node, "torch file"), node.unpacked.open() as file:
        if node.head.startswith(ZIP):
            arrays = _arrays_in_zip(node, file)
        else:
            arrays = _arrays(node, _load(node, file, "cpu"), partial(_values, file_bytes=node.unpacked.size or 0))
    if not arrays:
        raise DataError(f"{node}: is a torch file, but holds no plain tensor. Name a file of images instead.")
    return Contents(arrays)
