import pytest

from idxkit.svm.solver import plan


@pytest.fixture
def own_solver(monkeypatch):
    """Small data and few features would go to libsvm."""
    monkeypatch.setattr(plan, "SMALL_ROWS", 0)
    monkeypatch.setattr(plan, "FEW_FEATURES", 0)
