from pathlib import Path

import numpy as np
import pytest

import idxkit
from idxkit.errors import UsageError
from idxkit.predict import predict
from tests.helpers import SAMPLE


def test_one_path_and_the_parameter_that_an_error_names(drawn):
    model = idxkit.svm.fit(drawn[:300])
    assert [answer.label for answer in predict(model, SAMPLE)] == ["7"]
    np.savez("many.npz", a=drawn.images[:3], b=drawn.images[:5])
    (failed,) = predict(model, "many.npz")
    assert "`key=" in failed.error
    assert [answer.label for answer in predict(model, "many.npz", key="a")] == list(map(str, drawn.labels[:3]))


def test_a_datasets_notes_come_with_its_answers(cli, small_mnist, drawn):
    model = idxkit.svm.fit(drawn[:100])
    model.save("m.pkl")
    Path("test").mkdir()
    notes = idxkit.load("test").notes
    assert notes and next(predict(model, "test")).notes == notes
    for output in ([], ["-o", "-"]):
        assert cli("predict", "test", "--model", "m.pkl", *output).stderr.count("write ./NAME") == 1


def test_an_option_that_would_not_act_is_refused(small_mnist, drawn):
    model = idxkit.svm.fit(drawn[:100])
    with pytest.raises(UsageError, match="`multi=True` is for pictures"):
        predict(model, [SAMPLE, "test"], multi=True)
    with pytest.raises(UsageError, match="`plain=True` is for pictures"):
        predict(model, "test", plain=True)
    with pytest.raises(UsageError, match="`shape=` says how to read a dataset"):
        predict(model, SAMPLE, shape=(28, 28))
    assert next(predict(model, "missing.csv", shape=(28, 28))).error.startswith("missing.csv")
