"""Choosing C and gamma."""

import pytest

from idxkit import IdxkitError, svm


def test_gammas_are_multiples_of_scikit_learns_scale(drawn):
    data = drawn[:120]
    trials = svm.search(data, C=2)
    scale = 1 / (784 * (data.images / 256).var())
    assert sorted(trial.gamma / scale for trial in trials) == pytest.approx([0.5, 1, 2, 4], rel=1e-5)
    assert {trial.C for trial in trials} == {2}
    assert trials[0].accuracy == max(trial.accuracy for trial in trials) > trials[-1].accuracy


def test_too_few_rows_are_refused(drawn):
    with pytest.raises(IdxkitError, match="needs 3 rows in each of two classes"):
        svm.search(drawn[:5])
