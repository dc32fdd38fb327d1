"""scikit-learn's linear, polynomial and sigmoid kernels, which idxkit predicts with but does not fit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import spans
from idxkit.svm.machine import BLOCK_ROWS, Machine

KERNEL_NAMES = ("linear", "poly", "sigmoid")


class DotProductKernel(NamedTuple):
    name: str
    coef0: float
    degree: int

    def values(self, products: Array, gamma: float) -> Array:
        if self.name == "linear":
            return products
        shifted = gamma * products + self.coef0
        if self.name == "poly":
            return np.asarray(shifted**self.degree)
        return np.asarray(np.tanh(shifted))


class DotProductMachine(Machine):
    def __init__(
        self,
        vectors: Array,
        counts: Array,
        weights: Array,
        biases: Array,
        gamma: float,
        step: float,
        kernel: DotProductKernel,
    ) -> None:
        if kernel.name not in KERNEL_NAMES:
            raise ValueError("its kernel is of an unknown kind")
        super().__init__(vectors, counts, weights, biases, gamma, step)
        self.kernel = DotProductKernel(kernel.name, float(kernel.coef0), int(kernel.degree))

    def __reduce__(self) -> tuple[Any, ...]:
        _, arguments = super().__reduce__()
        return DotProductMachine, (*arguments, self.kernel)

    def decision_blocks(self, x: Array, step: float = 1) -> Iterator[Array]:
        for span in spans(len(x), BLOCK_ROWS):
            rows = x[span].astype(np.float64) * (step / self.step)
            values = (self.kernel.values(rows @ self.vectors[part].T, self.gamma) for _, part in self._blocks)
            yield self._decide(len(rows), values)
