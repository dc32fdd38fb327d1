"""Holding a fit against libsvm's."""

import numpy as np
import pytest
from sklearn import svm as stock
from sklearn.metrics.pairwise import rbf_kernel

from idxkit.svm import SVC


def objective(model, x, gamma):
    weights, vectors = model.dual_coef_[0], x[model.support_].astype(float)
    return weights @ rbf_kernel(vectors, gamma=gamma) @ weights / 2 - np.abs(weights).sum()


def assert_same_optimum(x, y, cache_size=1000, tol=1e-3, **options):
    ours = SVC(decision_function_shape="ovo", cache_size=cache_size, tol=tol, **options).fit(x, y)
    theirs = stock.SVC(decision_function_shape="ovo", tol=1e-6, **options).fit(x, y)
    assert ours.gamma_ == pytest.approx(theirs._gamma, rel=1e-5)
    difference = ours.decision_function(x) - theirs.decision_function(x)
    assert np.abs(difference).max() < 0.01
    if len(ours.classes_) == 2:
        assert objective(ours, x, ours.gamma_) == pytest.approx(objective(theirs, x, ours.gamma_), rel=1e-5, abs=1e-5)
    return ours
