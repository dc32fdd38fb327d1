"""A fitted one-against-one kernel machine, and its decisions. Needs only numpy."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from idxkit.base.arrays import Array
from idxkit.base.parallel import cores, ordered_map, spans
from idxkit.svm import byte_kernel
from idxkit.svm.kernel import Kernel, fits_float32

BLOCK_ROWS = 512
BLOCK_VECTORS = 512
PARALLEL_WORK = 1 << 28  # multiplications
SMALL_MACHINE = 1 << 16  # values in its vectors; float64 costs nothing that matters below this
FLOAT32_WEIGHT = 200  # larger weights are summed in float64


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def blas_threads(count: int) -> AbstractContextManager[Any]:
    """At most `count` BLAS threads; a lower limit that the user has set stays."""
    count = min([count, *(library.num_threads for library in _blas().lib_controllers)])
    return _blas().limit(limits=count)  # type: ignore[no-any-return]


def class_pairs(classes: int) -> tuple[Array, Array]:
    first, second = np.triu_indices(classes, 1)
    return first, second


class Solution(NamedTuple):
    support: Array  # the row of each support vector
    weights: Array  # these two are in Machine's layout
    biases: Array


class Machine:
    """In libsvm's layout: `vectors` are grouped by class, `counts` of each; `weights[j, v]` is the weight
    of vector v against the j-th of the other classes; a positive decision favours a pair's first class.

    One unit of `vectors`, and of the distances that `gamma` multiplies, is `step` units of the input.
    """

    def __init__(
        self, vectors: Array, counts: Array, weights: Array, biases: Array, gamma: float, step: float = 1
    ) -> None:
        self.vectors, self.counts, self.weights, self.biases = vectors, counts, weights, biases
        self.gamma, self.step = gamma, step
        self._prepared: dict[bool, tuple[Kernel, list[Any]]] = {}
        self._calls = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Machine, (self.vectors, self.counts, self.weights, self.biases, self.gamma, self.step)

    @cached_property
    def _blocks(self) -> list[tuple[int, slice]]:
        """Runs of one class's vectors, of about equal length."""
        blocks = []
        for label, (stop, count) in enumerate(zip(np.cumsum(self.counts).tolist(), self.counts.tolist(), strict=True)):
            for span in spans(count, math.ceil(count / max(1, math.ceil(count / BLOCK_VECTORS)))):
                blocks.append((label, slice(stop - count + span.start, stop - count + span.stop)))
        return blocks

    def _float_kernel(self) -> Kernel:
        sample = self.vectors[:: max(1, len(self.vectors) // 200)]
        centre = sample.sum(axis=0, dtype=np.float64) / max(len(sample), 1)
        narrow = fits_float32(sample, self.gamma, centre) and np.abs(self.weights).max(initial=0) < FLOAT32_WEIGHT
        return Kernel(self.gamma, centre, np.float32 if narrow and self.vectors.size > SMALL_MACHINE else np.float64)

    def _prepare(self, in_bytes: bool) -> tuple[Kernel, list[Any]]:
        if in_bytes not in self._prepared:
            kernel = (
                byte_kernel.ByteKernel(self.gamma, self.vectors.max(axis=0) > 0) if in_bytes else self._float_kernel()
            )
            columns = ordered_map(lambda block: kernel.columns(kernel.embed(self.vectors[block[1]])), self._blocks)
            self._prepared[in_bytes] = kernel, list(columns)
        return self._prepared[in_bytes]

    def _decide(self, count: int, kernel_values: Iterator[Array]) -> Array:
        classes = len(self.counts)
        sums = np.zeros((classes, count, classes - 1))
        for (label, span), values in zip(self._blocks, kernel_values, strict=True):
            sums[label] += values @ self.weights[:, span].T.astype(values.dtype)
        first, second = class_pairs(classes)
        return np.asarray((sums[first, :, second - 1] + sums[second, :, first]).T + self.biases)

    def _against_one(self, row: Array) -> Iterator[Array]:
        """Plain distances: for a single picture, preparing all the vectors costs more than it saves."""
        row = row.astype(np.result_type(self.vectors.dtype, np.float32))
        for _, span in self._blocks:
            difference = self.vectors[span] - row
            yield np.exp(-self.gamma * np.einsum("ij,ij->i", difference, difference).astype(np.float64))[None]

    def decision_blocks(self, x: Array, step: float = 1) -> Iterator[Array]:
        """Every pair's decision value for the inputs `x * step`, a block of rows at a time."""
        self._calls += 1
        ratio, work = step / self.step, len(x) * self.vectors.size
        if len(x) == self._calls == 1 and self.vectors.size > SMALL_MACHINE:
            yield self._decide(1, self._against_one(x[0] * float(ratio)))
            return
        in_bytes = False
        small_weights = np.abs(self.weights).max(initial=0) < FLOAT32_WEIGHT
        if self.vectors.dtype == np.uint8 and small_weights and byte_kernel.suits(self.gamma, x.shape[1], work):
            levels = byte_kernel.as_bytes(x, (1 / ratio,))
            x, ratio, in_bytes = (levels[0], 1, True) if levels else (x, ratio, False)
        kernel, columns = self._prepare(in_bytes)

        def decide(span: slice) -> Array:
            rows = kernel.embed(x[span] if ratio == 1 else x[span] * float(ratio))
            memory = np.empty(len(rows) * BLOCK_VECTORS, kernel.dtype)
            outs = (memory[: len(rows) * (part.stop - part.start)].reshape(len(rows), -1) for _, part in self._blocks)
            return self._decide(len(rows), (kernel.block(rows, *pair) for pair in zip(columns, outs, strict=True)))

        threads = cores() if work > PARALLEL_WORK and len(x) >= 32 * cores() else 1
        most = max(1, min(BLOCK_ROWS, 2_000_000 // len(self.counts) ** 2))
        size = math.ceil(len(x) / (threads * math.ceil(len(x) / threads / most)))
        with blas_threads(1) if threads > 1 else nullcontext():
            yield from ordered_map(decide, spans(len(x), size), threads)

    def tally(self, decisions: Array) -> tuple[Array, Array]:
        """Each class's votes, and its margin against each class (infinite against itself)."""
        classes = len(self.counts)
        first, second = class_pairs(classes)
        margins = np.full((len(decisions), classes, classes), np.inf)
        margins[:, first, second], margins[:, second, first] = decisions, -decisions
        ties = np.tri(classes, k=-1, dtype=bool) & (margins == 0)  # libsvm gives them to the later class
        return ((margins > 0) | ties).sum(axis=2) - 1, margins

    def classify(self, x: Array, step: float = 1) -> tuple[Array, Array]:
        """The class with the most votes, and each class's worst margin, where the winner's is the best."""
        winners, scores = [], []
        for decisions in self.decision_blocks(x, step):
            votes, margins = self.tally(decisions)
            winner, score = votes.argmax(axis=1), margins.min(axis=2)
            rows = np.flatnonzero(score.argmax(axis=1) != winner)  # where classes beat one another in a circle
            score[rows, winner[rows]] = score[rows].max(axis=1) + 1e-3
            winners.append(winner)
            scores.append(score)
        return np.concatenate(winners), np.concatenate(scores)
