"""A model's scores, against scikit-learn's."""

import numpy as np
import pytest

from idxkit import metrics
from tests.helpers import noise


def test_the_report_matches_scikit_learns():
    from sklearn.metrics import classification_report, confusion_matrix

    truth, answers = noise(99) % 3, noise(99, seed=1) % 2
    result = metrics.Evaluation(list("012"), truth, answers, np.full(99, 0.9))
    expected = classification_report(truth, answers, output_dict=True, zero_division=0)
    for name, row in result.per_class().items():
        assert list(row.values()) == pytest.approx(list(expected[name].values()))
    np.testing.assert_array_equal(result.confusion, confusion_matrix(truth, answers))
    assert result.calibration_error == pytest.approx(0.9 - result.accuracy)
