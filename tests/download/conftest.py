"""Fixtures of the download tests."""

import pytest

from idxkit.download import http
from tests.download.samples import shrink


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(http, "PAUSE", 0)


@pytest.fixture
def mnist():
    return shrink("mnist")
