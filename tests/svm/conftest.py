import pytest

from idxkit.svm.solver import fitting


@pytest.fixture
def own_solver(monkeypatch):
    """Small data and few features would go to libsvm."""
    monkeypatch.setattr(fitting, "SMALL_ROWS", 0)
    monkeypatch.setattr(fitting, "FEW_FEATURES", 0)
