import pytest

import idxkit
from tests.helpers import ROOT, noise

FIXTURES = ROOT / "tests" / "fixtures" / "v1"


def test_info_describes_a_model(cli):
    idxkit.svm.fit(idxkit.Dataset(noise(4, 3, 5), ["dog", "cat"] * 2)).save("a.pkl")
    assert cli("info", "a.pkl").stdout == "Model    a.pkl\nKind     SVC\nInput    3 x 5\nClasses  2: cat, dog\n"
    assert "--shape says how to read a dataset" in cli.error("info", "a.pkl", "--shape", "3x5", status=2)


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("bundled", "ONNX network"),
        (FIXTURES / "network.onnx", "ONNX network"),
        (FIXTURES / "network.pt", "torch network"),
    ],
)
def test_every_kind(cli, source, kind):
    assert cli.json("info", source)["kind"] == kind
