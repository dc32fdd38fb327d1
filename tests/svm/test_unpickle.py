"""Reading a model file that cannot be trusted."""

import os
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.svm import SVC

import idxkit
from idxkit import IdxkitError
from tests.helpers import write


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def hidden_in_an_object_array(name):
    model = SVC().fit([[0], [1]], [0, 1])
    model.classes_ = np.array([MakesAFolder()], object)
    joblib.dump(model, name)


@pytest.mark.parametrize(
    "dump",
    [
        lambda name: joblib.dump(MakesAFolder(), name),
        lambda name: write(name, pickle.dumps(MakesAFolder(), 0)),
        lambda name: pytest.importorskip("torch").save({"weights": MakesAFolder()}, name),
        hidden_in_an_object_array,
    ],
)
def test_a_model_file_runs_no_code(dump):
    dump("m")
    with pytest.raises(IdxkitError):
        idxkit.load_model("m")
    assert not Path("ran").exists()
