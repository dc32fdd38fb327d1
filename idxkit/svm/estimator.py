"""The solver as a scikit-learn estimator."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from idxkit.base.arrays import Array
from idxkit.errors import DataError, UsageError
from idxkit.svm.defaults import CACHE_MB
from idxkit.svm.solver import fit_machines
from idxkit.svm.stock_options import UnsupportedOption, refusing_sample_weight, refusing_stock_options


def positive(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise UsageError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


class SVC(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The model of `sklearn.svm.SVC` with the RBF kernel, on dense features, which it never scales.

    `cache_size` is in MB, and bounds all the memory that fitting takes beyond the data.
    The fit is always the same for the same data, so `random_state` changes nothing.
    """

    @refusing_stock_options
    def __init__(
        self,
        C: float = 1.0,
        gamma: float | str = "scale",
        *,
        kernel: str = "rbf",
        tol: float = 1e-3,
        cache_size: float = CACHE_MB,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        random_state: Any = None,
    ) -> None:
        self.C, self.gamma, self.kernel, self.tol = C, gamma, kernel, tol
        self.cache_size, self.class_weight = cache_size, class_weight
        self.decision_function_shape, self.random_state = decision_function_shape, random_state

    set_params = refusing_stock_options(BaseEstimator.set_params)

    @refusing_sample_weight
    def fit(self, X: Any, y: Any) -> Self:
        if self.kernel != "rbf":
            raise UnsupportedOption.naming(f"kernel={self.kernel!r}")
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise UsageError(
                f'`decision_function_shape=` must be "ovr" or "ovo", not {self.decision_function_shape!r}.'
            )
        cost, tolerance, cache = (positive(f"`{name}=`", getattr(self, name)) for name in ("C", "tol", "cache_size"))
        x, y = validate_data(self, X, y)
        if y.dtype.kind not in "iu":
            check_classification_targets(y)
        self.classes_, targets = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError("fitting needs at least two classes, and y has 1 class.")
        self.class_weight_ = np.ones(len(self.classes_))
        if self.class_weight is not None:
            self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
            positive("every class weight", self.class_weight_.min())
        gamma = (
            None
            if self.gamma == "scale"
            else 1 / x.shape[1]
            if self.gamma == "auto"
            else positive("`gamma=`", self.gamma)
        )
        costs = cost * self.class_weight_[targets]
        (fit,) = fit_machines(x, targets, [costs], gamma, tolerance=tolerance, cache_mb=cache)
        self._machine, self.support_, self.kernel_values_ = fit
        self.gamma_ = fit.machine.gamma / fit.machine.step**2
        sign = -1 if len(self.classes_) == 2 else 1  # as in scikit-learn, a lone pair favours its second class
        self.n_support_, self.dual_coef_, self.intercept_ = (
            fit.machine.counts,
            sign * fit.machine.weights,
            sign * fit.machine.biases,
        )
        return self

    @property
    def support_vectors_(self) -> Array:
        return self._machine.vectors * float(self._machine.step)

    def _rows(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False))

    def predict(self, X: Any) -> Array:
        rows = self._rows(X)
        return np.asarray(self.classes_[self._machine.classify(rows)[0]])

    def decision_function(self, X: Any) -> Array:
        """As scikit-learn's: one column for each pair ("ovo"), or votes with margins to break ties ("ovr")."""
        rows, blocks = self._rows(X), []
        for decisions in self._machine.decision_blocks(rows):
            if len(self.classes_) == 2:
                blocks.append(-decisions[:, 0])
            elif self.decision_function_shape == "ovo":
                blocks.append(decisions)
            else:
                votes, margins = self._machine.tally(decisions)
                sums = margins.sum(axis=2, where=np.isfinite(margins))
                blocks.append(votes + sums / (3 * (np.abs(sums) + 1)))
        return np.concatenate(blocks)
