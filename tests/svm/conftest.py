import pytest

from idxkit.svm import solver


@pytest.fixture
def own_solver(monkeypatch):
    """Small data and few features would go to libsvm."""
    monkeypatch.setattr(solver, "SMALL_ROWS", 0)
    monkeypatch.setattr(solver, "FEW_FEATURES", 0)
