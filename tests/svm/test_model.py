"""The state that an SVC saves."""

import pytest

import idxkit
from idxkit import IdxkitError
from tests.helpers import ROOT


def test_a_newer_format_asks_for_an_upgrade(monkeypatch):
    monkeypatch.setattr("idxkit.svm.model.VERSION", 0)
    with pytest.raises(IdxkitError, match="Upgrade"):
        idxkit.load_model(ROOT / "tests" / "fixtures" / "v1" / "baseline.pkl")
