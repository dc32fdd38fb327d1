import numpy as np

import idxkit
from idxkit.predict import predict
from tests.helpers import SAMPLE


def test_one_path_and_the_parameter_that_an_error_names(drawn):
    model = idxkit.svm.fit(drawn[:300])
    assert [answer.label for answer in predict(model, SAMPLE)] == ["7"]
    np.savez("many.npz", a=drawn.images[:3], b=drawn.images[:5])
    (failed,) = predict(model, "many.npz")
    assert "`key=" in failed.error
    assert [answer.label for answer in predict(model, "many.npz", key="a")] == list(map(str, drawn.labels[:3]))
