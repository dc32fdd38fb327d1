"""A trained network, and its file: tensors and plain values, which load with `weights_only`."""

import json
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import torch

from idxkit.base import suffixes
from idxkit.base.arrays import Array
from idxkit.base.limits import MAX_UNPACKED_MODEL, check_unpacked_size
from idxkit.base.parallel import spans
from idxkit.base.staging import atomic
from idxkit.base.streams import PathLike, reading
from idxkit.dataset.units import raw_floats
from idxkit.errors import DataError
from idxkit.models.model import Model, ModelInfo, check_version
from idxkit.nn.network import Network
from idxkit.nn.recipes import Augmentation, Conv, Recipe

VERSION = 1
History = list[dict[str, float]]  # epoch, loss and accuracy; at an epoch's end also those on validation rows


def write_tensors(path: PathLike, kind: str, content: dict[str, Any]) -> None:
    buffer = BytesIO()  # torch's own file writer hides a full disk behind a RuntimeError
    torch.save({"format": kind, "version": VERSION, **content}, buffer)
    with atomic(path, durable=True) as file:
        file.write(buffer.getbuffer())


def read_tensors(path: Path, kind: str) -> dict[str, Any]:
    with reading(path, f"{kind} file"):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_unpacked_size(path, size, max(MAX_UNPACKED_MODEL, path.stat().st_size))
        content = torch.load(path, map_location="cpu", weights_only=True)
    if not isinstance(content, dict) or content.get("format") != kind:
        raise DataError(f"{path}: is a torch file, but not an {kind}. Make one with `idxkit train`.")
    check_version(content.get("version"), VERSION, path)
    return content


def cpu_weights(network: Network) -> dict[str, torch.Tensor]:
    return {name: tensor.cpu() for name, tensor in network.state_dict().items()}


def recipe_json(recipe: Recipe) -> str:
    nested = {"convs": [conv._asdict() for conv in recipe.convs], "augmentation": recipe.augmentation._asdict()}
    return json.dumps(recipe._asdict() | nested)


def _parse_recipe(text: str) -> Recipe:
    facts = json.loads(text)
    return Recipe(**facts)._replace(
        convs=tuple(Conv(**conv) for conv in facts["convs"]),
        augmentation=Augmentation(**facts["augmentation"]),
        hidden=tuple(facts["hidden"]),
        betas=tuple(facts["betas"]),
    )


class NetworkModel(Model):
    def __init__(self, network: Network, recipe: Recipe, info: ModelInfo, history: History) -> None:
        self.network, self.recipe, self.info, self.history = network.cpu().eval(), recipe, info, history

    @torch.inference_mode()
    def _classify(self, images: Array) -> tuple[Array, Array]:
        blocks = spans(len(images), 200_000 // images[0].size)
        chances = torch.cat([self.network(torch.from_numpy(raw_floats(images[span]))) for span in blocks]).numpy()
        return chances.argmax(axis=1), chances

    def save(self, path: PathLike) -> None:
        suffixes.NETWORK.check_name(path)
        content = {"recipe": recipe_json(self.recipe), "info": self.info.to_json(), "history": self.history}
        write_tensors(path, "idxkit network", content | {"weights": cpu_weights(self.network)})

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_tensors(path, "idxkit network")
        with reading(path, "model file"):
            recipe, info = _parse_recipe(content["recipe"]), ModelInfo.from_json(content["info"], path)
            with torch.device("meta"):  # so that a false recipe allocates nothing
                network = Network(recipe, info.framing.shape, len(info.classes))
            network.load_state_dict(content["weights"], assign=True)
            return cls(network, recipe, info, content["history"])
