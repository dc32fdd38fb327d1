from collections import Counter

import pytest

from idxkit.svm.solver import all_pairs, libsvm, pair, plan


@pytest.fixture
def own_solver(monkeypatch):
    """Small data and few features would go to libsvm."""
    monkeypatch.setattr(plan, "SMALL_ROWS", 0)
    monkeypatch.setattr(plan, "FEW_FEATURES", 0)


@pytest.fixture
def solved_by(monkeypatch):
    """How many problems each method has finished. Every method reaches the same optimum, so only this tells."""
    counts = Counter()

    def watch(module, function, method):
        original = getattr(module, function)

        def counting(*arguments):
            result = original(*arguments)
            counts[method] += 1
            return result

        monkeypatch.setattr(module, function, counting)

    watch(all_pairs, "solve_pair", "newton")
    watch(pair, "_solve_in_pools", "pools")
    watch(libsvm, "solve_all", "libsvm on a matrix")
    watch(libsvm, "solve_pair", "libsvm on rows")
    return counts
