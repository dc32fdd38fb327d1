"""Fused Adam, and Muon for inner weights. `torch.optim`'s classes cost a second of imports."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from idxkit.nn.recipes import Recipe

WARM_UP = 0.15


def orthogonalised(gradient: Tensor, dtype: torch.dtype) -> Tensor:
    """The gradient with its singular values pushed towards 1, by Muon's Newton-Schulz steps."""
    matrix = gradient.flatten(1).to(dtype)
    tall = matrix.shape[0] > matrix.shape[1]
    matrix = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return (matrix.T if tall else matrix).reshape(gradient.shape)


class Optimizer:
    def __init__(self, network: nn.Module, recipe: Recipe, steps: int, dtype: torch.dtype) -> None:
        self.recipe, self.total_steps, self.dtype = recipe, steps, dtype
        weights: list[Tensor] = list(network.parameters())
        self.inner = [weight for weight in weights if weight.ndim > 1][1:-1] if recipe.muon_rate else []
        self.outer = [weight for weight in weights if not any(weight is inner for inner in self.inner)]
        self.state = {
            "momenta": [torch.zeros_like(weight) for weight in self.inner],
            "means": [torch.zeros_like(weight) for weight in self.outer],
            "squares": [torch.zeros_like(weight) for weight in self.outer],
            "steps": [weight.new_zeros(()) for weight in self.outer],
        }

    def rate(self, step: int) -> float:
        rising, falling = (step + 1) / WARM_UP, (self.total_steps - step) / (1 - WARM_UP)
        share = min(rising / self.total_steps, falling / self.total_steps, 1) if self.recipe.one_cycle else 1
        return self.recipe.learning_rate * share

    @torch.no_grad()
    def step(self, step: int) -> None:
        recipe, state, rate = self.recipe, self.state, self.rate(step)
        adam(
            self.outer,
            [weight.grad for weight in self.outer],  # type: ignore[misc]
            state["means"],
            state["squares"],
            [],
            state["steps"],
            fused=True,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=recipe.betas[0],
            beta2=recipe.betas[1],
            lr=rate,
            weight_decay=recipe.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        rate *= recipe.muon_rate
        for weight, momentum in zip(self.inner, state["momenta"], strict=True):
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 1 - recipe.betas[0])
            direction = orthogonalised(weight.grad.lerp(momentum, recipe.betas[0]), self.dtype)
            weight.mul_(1 - rate * recipe.weight_decay).add_(direction, alpha=-rate)
        for weight in self.outer + self.inner:
            weight.grad = None
