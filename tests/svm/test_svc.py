"""The solver and the estimator, against libsvm."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm as stock
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from idxkit import IdxkitError
from idxkit.svm import SVC, byte_kernel, solver
from idxkit.svm.kernel import Kernel
from tests.helpers import noise


@pytest.fixture
def own_solver(monkeypatch):
    """Small data and few features would go to libsvm."""
    monkeypatch.setattr(solver, "SMALL_ROWS", 0)
    monkeypatch.setattr(solver, "FEW_FEATURES", 0)


def objective(model, x, gamma):
    weights, vectors = model.dual_coef_[0], x[model.support_].astype(float)
    return weights @ rbf_kernel(vectors, gamma=gamma) @ weights / 2 - np.abs(weights).sum()


def assert_same_optimum(x, y, cache_size=1000, **options):
    ours = SVC(decision_function_shape="ovo", cache_size=cache_size, **options).fit(x, y)
    theirs = stock.SVC(decision_function_shape="ovo", tol=1e-6, **options).fit(x, y)
    assert ours.gamma_ == pytest.approx(theirs._gamma, rel=1e-5)
    difference = ours.decision_function(x) - theirs.decision_function(x)
    assert np.abs(difference).max() < 0.01
    if len(ours.classes_) == 2:
        assert objective(ours, x, ours.gamma_) == pytest.approx(objective(theirs, x, ours.gamma_), rel=1e-5, abs=1e-5)
    return ours


@settings(max_examples=60)
@given(
    st.integers(0, 1000),
    st.sampled_from([10, 200, 1200]),
    st.sampled_from([2, 10, 60]),
    st.sampled_from([0.01, 1, 100]),
    st.sampled_from([1e-3, 1, 30]),
    st.sampled_from(["plain", "wrong labels", "uneven", "duplicates", "three classes", "weights"]),
)
def test_the_optimum_is_libsvms(own_solver, seed, rows, features, cost, sharpness, kind):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % (3 if kind == "three classes" else 2)
    y = np.where(np.arange(rows) < 4, y, 0) if kind == "uneven" else y
    x = rng.normal(size=(rows, features)) + y[:, None] * 2 / features**0.5
    y = np.where(rng.random(rows) < 0.2, 1 - y, y) if kind == "wrong labels" else y
    x = x[rng.integers(0, rows // 3, rows)] if kind == "duplicates" else x
    assert_same_optimum(x, y, C=cost, gamma=sharpness / features, class_weight={0: 3} if kind == "weights" else None)


@pytest.mark.parametrize("divisor", [1, 255, 256])
@pytest.mark.parametrize("integers", [True, False])
def test_pixels_through_either_kernel(own_solver, drawn, monkeypatch, divisor, integers):
    monkeypatch.setattr(byte_kernel, "WORTHWHILE", 0 if integers else np.inf)
    x = drawn.images.reshape(1500, -1)[:600]
    model = assert_same_optimum(x / divisor if divisor > 1 else x, drawn.labels[:600] % 3)
    np.testing.assert_allclose(model.support_vectors_, x[model.support_] / divisor)
    off_grid = x[:9] / divisor * 0.999
    np.testing.assert_allclose(model.decision_function(off_grid), model.decision_function(x[:9] / divisor), atol=0.02)


def test_the_integer_kernel_is_exact_where_it_is_used():
    x = np.vstack([noise(70, 301), np.full((1, 301), 255, np.uint8)])
    kernel = byte_kernel.ByteKernel(1e-7, np.ones(301, bool))
    if not byte_kernel.is_exact_here():
        kernel = Kernel(1e-7, x.mean(axis=0), np.float32)
    rows = kernel.embed(x)
    values = kernel.block(rows, kernel.columns(rows), np.empty((71, 71), np.float32))
    np.testing.assert_allclose(values, rbf_kernel(x.astype(float), gamma=1e-7), atol=1e-6)


def test_small_data_matches_stock():
    x, y = load_digits(return_X_y=True)
    ours, theirs = SVC().fit(x[:900], y[:900]), stock.SVC().fit(x[:900], y[:900])
    np.testing.assert_array_equal(ours.predict(x), theirs.predict(x))
    np.testing.assert_allclose(ours.decision_function(x[:20]), theirs.decision_function(x[:20]), atol=0.01)
    assert len(set(ours.support_) ^ set(theirs.support_)) < 5


@pytest.mark.parametrize(("features", "classes"), [(2, 2), (20, 6)])
def test_pairs_that_go_to_libsvm(features, classes):
    x, y = make_blobs(2400, features, centers=classes, cluster_std=8, random_state=0)
    assert_same_optimum(x, y)


def test_a_stalled_pair_still_reaches_the_optimum(own_solver, monkeypatch):
    monkeypatch.setattr("idxkit.svm.solver.pair.MAX_SETBACKS", -1)
    assert_same_optimum(*make_blobs(300, 20, centers=2, cluster_std=12, random_state=0))


def test_a_tiny_budget_reaches_the_same_optimum_within_it():
    x, y = make_blobs(6000, 40, centers=2, cluster_std=14, random_state=0)
    assert_same_optimum(x, y, cache_size=2)
    tracemalloc.start()
    SVC(cache_size=20).fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("rows", [300, 2000])
def test_large_offsets_lose_nothing(rows):
    x, y = make_blobs(rows, 5, centers=2, cluster_std=6, random_state=0)
    near, far = SVC(gamma=0.02).fit(x, y), SVC(gamma=0.02).fit(x + 1e9, y)
    np.testing.assert_allclose(far.decision_function(x + 1e9), near.decision_function(x), atol=0.01)


def test_constant_columns_still_count_in_prediction(own_solver):
    x, y = make_blobs(200, 3, centers=2, random_state=0)
    x[:, 0] = 5
    ours, theirs = SVC().fit(x, y), stock.SVC().fit(x, y)
    np.testing.assert_allclose(ours.decision_function(x + 2), theirs.decision_function(x + 2), atol=0.01)
    assert len(SVC().fit(np.ones((9, 2)), np.arange(9) % 2).predict(np.ones((3, 2)))) == 3


@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    assert all(check["status"] != "failed" for check in check_estimator(SVC()))


def test_works_with_scikit_learns_tools():
    x, y = make_blobs(120, 4, centers=3, random_state=0)
    frame, names = pd.DataFrame(x, columns=list("abcd")), np.array(["cat", "dog", "eel"])[y]
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC(class_weight="balanced")), {"svc__C": [0.5, 2]}, cv=3)
    assert pickle.loads(pickle.dumps(clone(search).fit(frame, names))).score(frame, names) > 0.95


@pytest.mark.parametrize(
    "options", [{"kernel": "poly"}, {"probability": True}, {"degree": 2}, {"C": 0}, {"gamma": "big"}]
)
def test_options_are_refused_by_name(options):
    with pytest.raises((IdxkitError, TypeError), match=next(iter(options))):
        SVC(**options).fit([[0], [1]], [0, 1])
