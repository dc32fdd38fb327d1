"""The training loop."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from isal.isal_zlib import crc32
from torch import Tensor
from torch.nn import functional

from idxkit.base.arrays import Array, raw_bytes
from idxkit.base.parallel import spans
from idxkit.base.streams import PathLike, reading
from idxkit.dataset import Dataset
from idxkit.dataset.units import UNIT, fit_scaling, model_input
from idxkit.errors import DataError, UsageError
from idxkit.models.model import ModelInfo
from idxkit.nn.augment import augment
from idxkit.nn.checkpoints import Checkpoint, Identity
from idxkit.nn.devices import Place, training_place
from idxkit.nn.model import History, NetworkModel, cpu_weights, recipe_json
from idxkit.nn.network import Network
from idxkit.nn.optimizer import Optimizer
from idxkit.nn.recipes import GENTLE, PRESETS, Recipe
from idxkit.selection import held_out

Report = Callable[[float, dict[str, float]], None]  # the share done, and the newest entry of the history
CHUNK_VALUES = 1 << 20  # batches are gathered, augmented and scaled this many pixels at a time
CHECKPOINT_SECONDS = 1.0
PLAIN_ENDING = 0.05  # the last steps see unchanged images, so that batch norm settles on them


def _fitted_to_size(recipe: Recipe, rows: int, is_picture: bool) -> Recipe:
    recipe = recipe._replace(batch_size=min(recipe.batch_size, rows))
    if recipe.min_steps:
        recipe = recipe._replace(batch_size=min(recipe.batch_size, max(rows // 8, 32)))
    needed = recipe.min_steps / (rows // recipe.batch_size)
    if needed > max(recipe.epochs, 3) and recipe.gentle and is_picture and not any(recipe.augmentation):
        recipe = recipe._replace(augmentation=GENTLE)
    if any(recipe.augmentation) and not is_picture:
        raise UsageError("augmentation needs pictures, and these rows are flat. Pass `shape=(H, W)`.")
    return recipe._replace(epochs=max(recipe.epochs, needed))


def _with_drawn_digits(images: Array, targets: Array, info: ModelInfo, share: float, seed: int) -> tuple[Array, Array]:
    from idxkit.images.handwriting import drawn_digits

    if info.class_names != tuple("0123456789") or info.framing.kind != "strokes" or images.dtype != np.uint8:
        raise DataError("this preset draws extra digits, so it needs uint8 digits 0 to 9, light on black. Use another.")
    drawn, digits = drawn_digits(int(share * len(images)), info.framing, seed)
    return np.concatenate([images, drawn]), np.concatenate([targets, digits])


class _Run:
    """One training run. Its randomness depends only on the seed and the epoch, so it can be resumed."""

    def __init__(self, data: Dataset, recipe: Recipe, seed: int, place: Place) -> None:
        images = model_input(data)
        self.info, self.seed, self.place = ModelInfo.of(data, images), seed, place
        targets = np.searchsorted(self.info.classes, data.require_labels("training"))
        self.validation = None
        if recipe.validation and (mask := held_out(targets, recipe.validation, seed)).any():
            self.validation = self._resident(images[mask]), self._resident(targets[mask])
            images, targets = images[~mask], targets[~mask]
        if recipe.drawn:
            images, targets = _with_drawn_digits(images, targets, self.info, recipe.drawn, seed)
        self.recipe = recipe = _fitted_to_size(recipe, len(images), images.ndim > 2)
        self.images, self.targets = self._resident(images), self._resident(targets)
        smallest = place.world * (1 + recipe.batch_norm)
        if recipe.batch_size < smallest:
            raise UsageError(f"this run needs batches of at least {smallest} rows. Raise `batch_size=`.")
        # A short last batch would upset batch norm's statistics.
        keeps_rest = not recipe.batch_norm and len(images) % recipe.batch_size >= smallest
        self.epoch_steps = len(images) // recipe.batch_size + keeps_rest
        self.steps = max(1, round(recipe.epochs * self.epoch_steps))
        self.step = 0
        self.history: History = []

        torch.manual_seed(seed)
        self.network = Network(recipe, self.info.framing.shape, len(self.info.classes))
        self.network.offset, self.network.divisor = map(torch.from_numpy, fit_scaling(recipe.scaling, images))
        self.network.to(place.device)
        large = recipe.convs or sum(weight.numel() for weight in self.network.parameters()) > 200_000
        self.dtype = place.fast_dtype if large else torch.float32
        self.optimizer = Optimizer(self.network, recipe, self.steps, self.dtype)
        self.layers: torch.nn.Module = self.network.layers
        if place.world > 1:
            self.layers = torch.nn.parallel.DistributedDataParallel(self.layers)

    def _resident(self, array: Array) -> Tensor:
        return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(self.place.device)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.place.device.type, torch.bfloat16, enabled=self.dtype != torch.float32)

    @staticmethod
    def _raw(images: Tensor) -> Tensor:
        return images * UNIT if images.is_floating_point() else images.float()

    def _chunks(self, epoch: int) -> Iterator[list[tuple[Tensor, Tensor]]]:
        """This process's share of the epoch's batches, ready for the layers."""
        size, (_, rank, world) = self.recipe.batch_size, self.place
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.images))
        torch.manual_seed(int(np.random.default_rng([self.seed, epoch, rank + 1]).integers(2**62)))
        batches = [batch[rank::world] for batch in self._resident(order).split(size)]
        batches = batches[: min(self.epoch_steps, self.steps - self.step)]
        for span in spans(len(batches), min(CHUNK_VALUES // (size * self.images[0].numel()), 16)):
            rows, sizes = torch.cat(batches[span]), [len(batch) for batch in batches[span]]
            pixels = self._raw(self.images.index_select(0, rows))
            settling = self.recipe.batch_norm and self.step >= (1 - PLAIN_ENDING) * self.steps
            if any(self.recipe.augmentation) and not settling:
                pixels = augment(pixels, self.recipe.augmentation)
            inputs = self.network.scaled(pixels).to(self.dtype)
            yield list(zip(inputs.split(sizes), self.targets[rows].split(sizes), strict=True))

    def _learn(self, batches: list[tuple[Tensor, Tensor]]) -> dict[str, float]:
        losses, answers = [], []
        for inputs, targets in batches:
            with self._autocast():
                logits = self.layers(inputs)
            loss = functional.cross_entropy(logits.float(), targets, label_smoothing=self.recipe.smoothing)
            loss.backward()
            self.optimizer.step(self.step)
            self.step += 1
            losses.append(loss.detach())
            answers.append(logits.detach())
        right = torch.cat(answers).argmax(dim=1) == torch.cat([targets for _, targets in batches])
        mean_loss = float(torch.stack(losses).mean())
        self._require_finite(math.isfinite(mean_loss))
        return {"epoch": self.step / self.epoch_steps, "loss": mean_loss, "accuracy": float(right.float().mean())}

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            raise DataError(
                f"the loss became NaN or infinite by step {self.step}, so no model was saved. "
                "Lower `learning_rate=`, or choose another `scaling=`."
            )

    @torch.inference_mode()
    def _validate(self, images: Tensor, targets: Tensor) -> dict[str, float]:
        self.network.eval()
        with self._autocast():
            blocks = images.split(max(1, CHUNK_VALUES // 2 // images[0].numel()))
            logits = torch.cat([self.network.layers(self.network.scaled(self._raw(b))) for b in blocks]).float()
        self.network.train()
        loss = functional.cross_entropy(logits, targets, label_smoothing=self.recipe.smoothing)
        return {
            "validation_loss": float(loss),
            "validation_accuracy": float((logits.argmax(1) == targets).float().mean()),
        }

    def epoch(self, report: Report | None) -> None:
        for batches in self._chunks(self.step // self.epoch_steps):
            self.history.append(self._learn(batches))
            if report:
                report(self.step / self.steps, self.history[-1])
        self._require_finite(all(weight.isfinite().all() for weight in self.network.parameters()))
        if self.validation:
            self.history[-1] |= self._validate(*self.validation)

    def identity(self) -> Identity:
        checksum = crc32(raw_bytes(self.targets.cpu().numpy()))
        checksum = crc32(raw_bytes(self.images.cpu().numpy()), checksum)
        return Identity(recipe_json(self.recipe), self.seed, checksum, self.place.world)

    def progress(self) -> dict[str, Any]:
        state = {key: [tensor.cpu() for tensor in tensors] for key, tensors in self.optimizer.state.items()}
        return {"step": self.step, "history": self.history, "weights": cpu_weights(self.network), "optimizer": state}

    def restore(self, progress: dict[str, Any]) -> None:
        self.network.load_state_dict(progress["weights"])
        for key, tensors in self.optimizer.state.items():
            for tensor, saved in zip(tensors, progress["optimizer"][key], strict=True):
                tensor.copy_(saved)
        self.step, self.history = int(progress["step"]), list(progress["history"])

    @property
    def is_finished(self) -> bool:
        return self.step >= self.steps


def _run_with_checkpoint(run: _Run, checkpoint: Checkpoint, resume: bool, report: Report | None) -> None:
    if progress := checkpoint.begin(run.identity(), resume):
        with reading(checkpoint.path, "checkpoint"):
            run.restore(progress)
    leads = run.place.rank == 0
    saved = time.monotonic()
    with checkpoint.hint_if_interrupted() if leads else nullcontext():
        while not run.is_finished:
            run.epoch(report)
            if leads and not run.is_finished and time.monotonic() - saved >= CHECKPOINT_SECONDS:
                checkpoint.write(run.progress())
                saved = time.monotonic()


def train(
    data: Dataset,
    recipe: Recipe | str = "fast",
    *,
    seed: int = 0,
    device: str = "auto",
    checkpoint: PathLike | Checkpoint | None = None,
    resume: bool = False,
    report: Report | None = None,
) -> NetworkModel:
    """Train a network. `checkpoint` is written as epochs end, and with `resume` is read if it is there."""
    if isinstance(recipe, str):
        if recipe not in PRESETS:
            raise UsageError(f"there is no preset {recipe!r}. Choose one of {', '.join(PRESETS)}.")
        recipe = PRESETS[recipe]
    if checkpoint and not isinstance(checkpoint, Checkpoint):
        checkpoint = Checkpoint(checkpoint)
    with training_place(device) as place:
        run = _Run(data, recipe, seed, place)
        if isinstance(checkpoint, Checkpoint):
            _run_with_checkpoint(run, checkpoint, resume, report)
        else:
            while not run.is_finished:
                run.epoch(report)
        return NetworkModel(run.network, run.recipe, run.info, run.history)
