"""Opening an SVC that scikit-learn fitted."""

import gzip
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import idxkit
from tests.helpers import write


@pytest.mark.parametrize(
    ("divisor", "kernel", "labels", "dump"),
    [
        (256, "rbf", int, joblib.dump),
        (255, "rbf", object, joblib.dump),
        (1, "rbf", str, lambda model, name: joblib.dump(model, name, compress=3)),
        (255, "linear", int, lambda model, name: write(name, pickle.dumps(model, 5))),
        (256, "poly", object, lambda model, name: write(name, gzip.compress(pickle.dumps(model, 4)))),
    ],
)
@pytest.mark.parametrize("classes", [2, 10])
def test_a_users_stock_svc_loads(drawn, divisor, kernel, labels, dump, classes):
    x, y = drawn.images.reshape(1500, -1)[:400], (drawn.labels[:400] % classes).astype(str).astype(labels)
    frame = pd.DataFrame(x / divisor).add_prefix("pixel")
    dump(theirs := SVC(kernel=kernel).fit(frame[:200], y[:200]), "stock.pkl")
    model = idxkit.load_model("stock.pkl")
    np.testing.assert_array_equal(model.predict(x), theirs.predict(frame).astype(int))
    assert model.classify(x)[1] is None
    assert (model.info.framing.kind, model.info.framing.box) == ("strokes", 20)
