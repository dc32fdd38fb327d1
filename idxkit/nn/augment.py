"""Random changes to a whole batch of images at once."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from idxkit.nn.network import channels_first
from idxkit.nn.recipes import Augmentation


def _neighbourhood_max(images: Tensor) -> Tensor:
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    vertical = torch.maximum(padded[..., :-2, 1:-1], padded[..., 2:, 1:-1])
    return torch.maximum(padded[..., 1:-1, :-2], padded[..., 1:-1, 2:]).maximum(vertical).maximum(images)


def augment(pixels: Tensor, change: Augmentation) -> Tensor:
    """Float images, N x H x W (x C), each changed by its own draw from torch's generator."""
    images = channels_first(pixels)
    count, _, height, width = images.shape

    def draw(limit: float, *shape: int) -> Tensor:
        return torch.empty(count, *shape, device=pixels.device).uniform_(-limit, limit)

    if change.thickness:
        amount = draw(change.thickness, 1, 1, 1)
        sign = amount.sign()  # the maximum of the negative is the minimum, which thins
        peak = images.amax(dim=(1, 2, 3), keepdim=True)
        images = images.lerp(_neighbourhood_max(images * sign) * sign, amount.abs())
        images = images * (peak / images.amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-6))
    angle, shear = draw(math.radians(change.rotate)), draw(math.radians(change.shear)).tan()
    zoom, shift = 1 + draw(change.scale, 2), draw(change.shift, 2)
    if change.flip:
        zoom[:, 0] *= torch.where(draw(1) < 0, -1, 1)
    if not (change.rotate or change.shear or change.scale or change.elastic):
        sides = shift.new_tensor([width, height])
        shift = (shift * sides).round() / sides  # whole pixels, which do not blur
    cos, sin, aspect = angle.cos(), angle.sin(), height / width
    across = [cos * zoom[:, 0], (shear * cos - sin) * zoom[:, 1] * aspect, 2 * shift[:, 0]]
    down = [sin * zoom[:, 0] / aspect, (shear * sin + cos) * zoom[:, 1], 2 * shift[:, 1]]
    grid = functional.affine_grid(torch.stack(across + down, 1).view(count, 2, 3), list(images.shape), False)
    if change.elastic:
        grid += functional.interpolate(draw(2 * change.elastic, 2, 5, 5), (height, width), mode="bilinear").permute(
            0, 2, 3, 1
        )
    # Outside the picture lies its background, which the corners show.
    background = (
        images[..., :: max(height - 1, 1), :: max(width - 1, 1)].flatten(2).median(dim=2).values[..., None, None]
    )
    warped = functional.grid_sample(images - background, grid, align_corners=False) + background
    return warped.permute(0, 2, 3, 1).reshape(pixels.shape)
