"""Every path through the solver, against libsvm."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm as stock
from sklearn.datasets import load_digits, make_blobs

from idxkit.svm import SVC
from tests.svm.optimum import assert_same_optimum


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
