"""The SVC as a scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from idxkit import IdxkitError
from idxkit.svm import SVC


@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    assert all(check["status"] != "failed" for check in check_estimator(SVC()))


def test_works_with_scikit_learns_tools():
    x, y = make_blobs(120, 4, centers=3, random_state=0)
    frame, names = pd.DataFrame(x, columns=list("abcd")), np.array(["cat", "dog", "eel"])[y]
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC(class_weight="balanced")), {"svc__C": [0.5, 2]}, cv=3)
    assert pickle.loads(pickle.dumps(clone(search).fit(frame, names))).score(frame, names) > 0.95


@pytest.mark.parametrize(
    "options", [{"kernel": "poly"}, {"probability": True}, {"degree": 2}, {"C": 0}, {"gamma": "big"}]
)
def test_options_are_refused_by_name(options):
    with pytest.raises((IdxkitError, TypeError), match=next(iter(options))):
        SVC(**options).fit([[0], [1]], [0, 1])
