"""The contract that every kind of model shares, and its files."""

import gzip
import os
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import idxkit
from idxkit import Dataset, IdxkitError, metrics, nn, svm
from tests.helpers import ROOT, noise, python, write

FIXTURES = ROOT / "tests" / "fixtures"
NAMES = ["", *"ABCDEFGHIJ"]


@pytest.fixture(scope="module")
def lettered(drawn):
    return Dataset(drawn.images, drawn.labels + 1, NAMES)


@pytest.fixture(scope="module", params=["baseline", "best", "mlp", "fast", "onnx"])
def saved(request, lettered, tmp_path_factory):
    path, kind = tmp_path_factory.mktemp("model") / "model", request.param
    if kind in ("baseline", "best"):
        svm.fit(lettered[:1000], kind).save(path)
        return path
    pytest.importorskip("torch")
    network = nn.train(
        lettered[:1000], nn.PRESETS["mlp" if kind == "mlp" else "fast"].adapted(epochs=12, scaling="256")
    )
    nn.export(network, path) if kind == "onnx" else network.save(path)
    return path


def test_learns_and_keeps_labels_and_names(saved, lettered):
    model, test = idxkit.load_model(saved), lettered[1000:]
    assert model.score(test.images, test.labels) > 0.85
    assert (model.classes_.tolist(), model.class_names) == (list(range(1, 11)), NAMES[1:])
    chances = model.predict_proba(test.images)
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(model.classes_[chances.argmax(axis=1)], model.predict(test.images))


def test_integers_and_floats_in_any_shape_agree(saved, lettered):
    model, x = idxkit.load_model(saved), lettered.images[:20]
    expected = model.predict_proba(x)
    for same in (x / 256, x.astype(np.int64), x.reshape(20, -1), x[:, None], pd.DataFrame(x.reshape(20, -1) / 256)):
        np.testing.assert_allclose(model.predict_proba(same), expected, atol=0.02)
    for one in (x[0], x[0].ravel(), x[:1]):
        np.testing.assert_allclose(idxkit.load_model(saved).predict_proba(one), expected[:1], atol=1e-3)
    assert model.predict(x[:0]).shape == (0,)


def test_wrong_input_is_explained(saved, lettered):
    model = idxkit.load_model(saved)
    with pytest.raises(IdxkitError, match="already divided by 256"):
        model.predict(lettered.images[:2].astype(float))
    with pytest.raises(IdxkitError, match=r"28 x 28.*32 x 32"):
        model.predict(noise(32, 32))
    with pytest.raises(IdxkitError, match=r"28 x 28.*8 x 8"):
        metrics.evaluate(model, Dataset(noise(2, 8, 8), [1, 2]))
    with pytest.raises(IdxkitError, match=r"A, B.*cat, dog"):
        metrics.evaluate(model, Dataset(noise(2, 28, 28), [0, 1], ["cat", "dog"]))


def test_classes_are_matched_by_name(saved, lettered):
    model, test = idxkit.load_model(saved), lettered[1000:]
    shuffled = Dataset(test.images.astype(np.float32), 10 - test.labels, NAMES[:0:-1])
    assert metrics.evaluate(model, shuffled).accuracy == pytest.approx(model.score(test.images, test.labels), abs=0.005)


def test_a_damaged_file_gets_a_message(saved):
    content = saved.read_bytes()
    for length in (0, 1, 50, len(content) // 2, len(content) - 30):
        with pytest.raises(IdxkitError, match="cut"):
            idxkit.load_model(write("cut", content[:length]))


def test_the_report_matches_scikit_learns():
    from sklearn.metrics import classification_report, confusion_matrix

    truth, answers = noise(99) % 3, noise(99, seed=1) % 2
    result = metrics.Evaluation(list("012"), truth, answers, np.full(99, 0.9))
    expected = classification_report(truth, answers, output_dict=True, zero_division=0)
    for name, row in result.per_class().items():
        assert list(row.values()) == pytest.approx(list(expected[name].values()))
    np.testing.assert_array_equal(result.confusion, confusion_matrix(truth, answers))
    assert result.calibration_error == pytest.approx(0.9 - result.accuracy)


@pytest.mark.parametrize("rows", [600, 1500])
def test_the_baseline_is_stock_svc_and_joblib_opens_it_without_scikit_learn(drawn, rows):
    x, y = drawn.images.reshape(1500, -1) / 256, drawn.labels % (10 if rows == 600 else 2)
    svm.fit(Dataset(drawn.images[:rows], y[:rows])).save("m.pkl")
    np.testing.assert_array_equal(joblib.load("m.pkl").predict(x), SVC().fit(x[:rows], y[:rows]).predict(x))
    code = "import sys, joblib; joblib.load('m.pkl').predict([[0] * 784] * 9); print('sklearn' in sys.modules)"
    assert python(code) == "False"


@pytest.mark.parametrize("shape", [(8, 8), (12, 20), (16, 16, 3)])
def test_best_takes_any_image_size(shape):
    images, labels = noise(60, *shape) // 4, np.arange(60) % 2
    images[labels == 1, 3:5] = 255
    svm.fit(Dataset(images[:40], labels[:40]), "best").save("m.pkl")
    assert joblib.load("m.pkl").score(images[40:] / 256, labels[40:]) == 1


@pytest.mark.parametrize("channels", [1, 3])
def test_channels_may_come_first(drawn, channels):
    first = np.stack([drawn.images[:200] // (n + 1) for n in range(channels)], axis=1)
    model = svm.fit(Dataset(first, drawn.labels[:200]))
    assert model.shape[:2] == (28, 28)
    np.testing.assert_array_equal(model.predict(first), model.predict(first.transpose(0, 2, 3, 1)))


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


def test_a_newer_format_asks_for_an_upgrade(monkeypatch):
    monkeypatch.setattr("idxkit.svm.model.VERSION", 0)
    with pytest.raises(IdxkitError, match="Upgrade"):
        idxkit.load_model(FIXTURES / "v1" / "baseline.pkl")


@pytest.mark.parametrize("name", ["baseline.pkl", "best.pkl", "network.pt", "network.onnx"])
def test_stored_models_still_open(name):
    if name.endswith(".pt"):
        pytest.importorskip("torch")
    data, stored = idxkit.load(FIXTURES / "v1" / "data.csv"), np.load(FIXTURES / "v1" / "answers.npz")
    assert (data.class_names, data.image_shape) == (["ring", "bar", "hook"], (12, 10))
    for load in [idxkit.load_model] + [joblib.load] * name.endswith(".pkl"):
        model = load(FIXTURES / "v1" / name)
        np.testing.assert_allclose(model.predict_proba(data.images), stored[name], atol=2e-3)
        assert model.class_names == data.class_names
