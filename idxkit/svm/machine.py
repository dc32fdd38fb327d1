"""A fitted one-against-one kernel machine, and its decisions. Needs only numpy."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from typing import Any

import numpy as np

from idxkit.arrays import Array
from idxkit.parallel import cores, ordered_map, spans
from idxkit.svm.kernel import Kernel, kernel_block, swapped

FEW_ROWS = 4
BLOCK_ROWS = 1000
BLOCK_VECTORS = 1024


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def blas_threads(count: int) -> AbstractContextManager[Any]:
    return _blas().limit(limits=count)  # type: ignore[no-any-return]


def class_pairs(classes: int) -> tuple[Array, Array]:
    first, second = np.triu_indices(classes, 1)
    return first, second


class Machine:
    """In libsvm's layout: `vectors` are grouped by class, `counts` of each; `weights[j, v]` is the weight
    of vector v against the j-th of the other classes; a positive decision favours a pair's first class."""

    def __init__(self, vectors: Array, counts: Array, weights: Array, biases: Array, gamma: float) -> None:
        self.vectors, self.counts, self.weights, self.biases, self.gamma = vectors, counts, weights, biases, gamma

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in self.__dict__.items() if key != "_embedded"}

    @cached_property
    def _kernel(self) -> Kernel:
        sample = self.vectors[:: max(1, len(self.vectors) // 200)]
        return Kernel.around(sample, self.gamma, sample.mean(axis=0, dtype=np.float64))

    @cached_property
    def _embedded(self) -> Array:
        embedded = np.empty((len(self.vectors), self._kernel.width), self._kernel.dtype)
        for _ in ordered_map(lambda span: self._kernel.embed(self.vectors[span], out=embedded[span]), spans(len(embedded), 4096)):
            pass
        return embedded

    def _blocks(self, size: int) -> Iterator[tuple[int, slice]]:
        for label, (stop, count) in enumerate(zip(np.cumsum(self.counts).tolist(), self.counts.tolist(), strict=True)):
            for span in spans(count, -(-count // max(1, -(-count // size)))):
                yield label, slice(stop - count + span.start, stop - count + span.stop)

    def _decide(self, x: Array, embedded: Array | None) -> Array:
        kernel, classes = self._kernel, len(self.counts)
        left = swapped(kernel.embed(x))
        sums = np.zeros((classes, len(x), classes - 1))
        memory = np.empty(len(x) * BLOCK_VECTORS, kernel.dtype)
        for label, span in self._blocks(BLOCK_VECTORS if embedded is not None else 256):
            right = kernel.embed(self.vectors[span]) if embedded is None else embedded[span]
            values = kernel_block(left, right, memory[: len(x) * len(right)].reshape(len(x), -1))
            sums[label] += values @ self.weights[:, span].T.astype(kernel.dtype)
        first, second = class_pairs(classes)
        return np.asarray((sums[first, :, second - 1] + sums[second, :, first]).T + self.biases)

    def decision_blocks(self, x: Array) -> Iterator[Array]:
        """Every pair's decision value, for a block of rows at a time."""
        if len(x) <= FEW_ROWS and "_embedded" not in self.__dict__ and not self.__dict__.get("_used"):
            self._used = True  # for one picture, embedding all the vectors at once costs more than it saves
            yield self._decide(x, None)
            return
        embedded, step = self._embedded, min(BLOCK_ROWS, 2_000_000 // len(self.counts) ** 2)
        parallel = len(x) * self.vectors.size > 1 << 28 and len(x) >= 32 * cores()
        if parallel:
            step = -(-len(x) // (cores() * -(-len(x) // (cores() * max(step, 1)))))
        with blas_threads(1) if parallel else nullcontext():
            yield from ordered_map(lambda span: self._decide(x[span], embedded), spans(len(x), step), cores() if parallel else 1)

    def tally(self, decisions: Array) -> tuple[Array, Array]:
        """Each class's votes, and its margin against each class (infinite against itself)."""
        classes = len(self.counts)
        first, second = class_pairs(classes)
        margins = np.full((len(decisions), classes, classes), np.inf, np.float32)
        margins[:, first, second], margins[:, second, first] = decisions, -decisions
        ties = np.tri(classes, k=-1, dtype=bool) & (margins == 0)  # libsvm gives them to the later class
        return ((margins > 0) | ties).sum(axis=2) - 1, margins

    def classify(self, x: Array) -> tuple[Array, Array]:
        """The class with the most votes, and each class's worst margin, where the winner's is the best."""
        winners, scores = [], []
        for decisions in self.decision_blocks(x):
            votes, margins = self.tally(decisions)
            winner, score = votes.argmax(axis=1), margins.min(axis=2)
            rows = np.flatnonzero(score.argmax(axis=1) != winner)  # where classes beat one another in a circle
            score[rows, winner[rows]] = score[rows].max(axis=1) + 1e-3
            winners.append(winner)
            scores.append(score)
        return np.concatenate(winners), np.concatenate(scores)
