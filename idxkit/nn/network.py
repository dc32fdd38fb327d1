"""The one network: scaling, then convolutions if the recipe has any, then linear layers."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from idxkit.errors import DataError, shape_text
from idxkit.nn.recipes import Conv, Recipe

LARGEST_SIDE = 64  # larger images are averaged down before the convolutions


def _side_after(convs: tuple[Conv, ...], side: int) -> int:
    for conv in convs:
        side = ((side + 2 * conv.padding - conv.kernel) // conv.stride + 1) // (2 if conv.pool else 1)
        if side < 1:
            return 0
    return side


def _layers(recipe: Recipe, shape: tuple[int, ...], classes: int) -> Iterator[nn.Module]:
    norm, width = recipe.batch_norm, math.prod(shape)
    if recipe.convs:
        width, sides = math.prod(shape[2:]), list(shape[:2])
        if (shrink := min(math.ceil(max(sides) / LARGEST_SIDE), *sides)) > 1:
            yield nn.AvgPool2d(shrink)
            sides = [side // shrink for side in sides]
        if min(_side_after(recipe.convs, side) for side in sides) < 2:
            sides = [max(side, 28) for side in sides]
            yield nn.Upsample((sides[0], sides[1]), mode="bilinear")
        for conv in recipe.convs:
            yield nn.Conv2d(width, conv.width, conv.kernel, conv.stride, conv.padding, bias=not norm)
            width = conv.width
            # Pooling first leaves a quarter of the work for what follows.
            yield from ([nn.MaxPool2d(2)] * conv.pool + [nn.BatchNorm2d(width)] * norm + [nn.ReLU(inplace=True)])
        width *= math.prod(_side_after(recipe.convs, side) for side in sides)
    yield nn.Flatten()
    for size in recipe.hidden:
        yield nn.Linear(width, size, bias=not norm)
        yield from [nn.BatchNorm1d(size)] * norm + [nn.ReLU(inplace=True)]
        if recipe.dropout:
            yield nn.Dropout(recipe.dropout)
        width = size
    if recipe.dropout and not recipe.hidden:
        yield nn.Dropout(recipe.dropout)
    last = nn.Linear(width, classes)
    if recipe.xavier:
        nn.init.xavier_uniform_(last.weight)
    yield last


def channels_first(images: Tensor) -> Tensor:
    """N x H x W (x C) as N x C x H x W, still channels-last in memory."""
    return images.reshape(*images.shape[:3], -1).permute(0, 3, 1, 2) if images.ndim > 2 else images


class Network(nn.Module):
    """Raw pixel values, N x H x W (x C), to class probabilities. `layers` gives logits of scaled pixels."""

    offset: Tensor
    divisor: Tensor

    def __init__(self, recipe: Recipe, shape: tuple[int, ...], classes: int) -> None:
        super().__init__()
        if recipe.convs and len(shape) < 2:
            raise DataError(
                f'rows of {shape_text(shape)} values are no pictures. Pass `shape=(H, W)` or `recipe="mlp"`.'
            )
        self.register_buffer("offset", torch.zeros(shape))
        self.register_buffer("divisor", torch.ones(shape))
        self.layers = nn.Sequential(*_layers(recipe, shape, classes))
        self.floor, self.mirrored = recipe.smoothing / classes, recipe.augmentation.flip
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def scaled(self, pixels: Tensor) -> Tensor:
        return channels_first((pixels - self.offset).div_(self.divisor))

    def forward(self, pixels: Tensor) -> Tensor:
        logits = self.layers(self.scaled(pixels)).float()
        if self.mirrored:
            logits = (logits + self.layers(self.scaled(pixels.flip(2)))) / 2
        chances: Tensor = logits.softmax(dim=1)
        if self.floor:  # label smoothing taught the network to give every class this much
            chances = torch.maximum(chances - self.floor, chances / 50)
            chances = chances / chances.sum(dim=1, keepdim=True)
        return chances
