import json

import numpy as np
import pytest

import idxkit
from idxkit.dataset.rows import FileRows
from tests.helpers import noise, tree

BLOCK = np.arange(60, dtype=np.int16).reshape(5, 3, 4)


@pytest.fixture(autouse=True)
def block(isolated):
    idxkit.write("a.idx", BLOCK)


@pytest.mark.parametrize("text", ["1:3", ":2", "-3:", "::-2", ":", "3:99", "-1:,1", "1:4,:2,-2:", "2:,0,1"])
def test_ranges_are_numpys(cli, text):
    shown = cli.json("show", "a.idx", text, "--values")
    assert [item["pixels"] for item in shown] == eval(f"BLOCK[{text}]").tolist()
    assert [item["row"] for item in shown] == eval(f"np.arange(5)[{text.split(',')[0]}]").tolist()


def test_the_text(cli):
    assert cli("show", "a.idx", "-1,1:,:2", "--values").stdout == "Row 4 [1:,:2]: no label\n52  53\n56  57\n"
    idxkit.write("b.idx", np.arange(4).reshape(1, 2, 1, 2))
    assert cli("show", "b.idx", "--values").stdout == "Row 0: no label\n[0]\n0  1\n[1]\n2  3\n"
    idxkit.write("c.idx", np.float32([[0.1, 1 / 3, -0.0, np.nan]]))
    assert cli("show", "c.idx", "--values").stdout == "Row 0: no label\n0.1  0.33333334  -0.0  nan\n"


def test_vectors_and_single_values(cli):
    idxkit.write("v.idx", np.float32([0.1, np.nan, -np.inf]))
    assert cli("show", "v.idx", ":2").stdout == "Row 0: 0.1\nRow 1: nan\n"
    shown = json.loads(cli("show", "v.idx", "1:", "--json").stdout, parse_constant=pytest.fail)
    assert [item["pixels"] for item in shown] == ["NaN", "-Infinity"]
    idxkit.write("one.idx", 2.5)
    assert cli("show", "one.idx", "--values").stdout == "2.5\n"
    assert "has no rows" in cli.error("show", "one.idx", 0)
    idxkit.write("none.idx", np.empty((3, 0)))
    assert cli.json("show", "none.idx", "--values") == []
    assert "no images to draw" in cli.error("show", "v.idx", "-o", "v.png")


def test_only_the_rows_asked_for_are_read(cli, monkeypatch):
    idxkit.write("b.idx", noise(1000, 4, 4))
    real, read = FileRows.__getitem__, []
    monkeypatch.setattr(FileRows, "__getitem__", lambda rows, index: read.append(index) or real(rows, index))
    cli("show", "b.idx", "500:502", "-1", "--values")
    assert read == [slice(500, 502), slice(999, 1000)]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("0 --max 2", 2, "either by number"),
        ("0 --per-class", 2, "either by number"),
        ("--values -o a.png", 2, "--values prints"),
        ("0,1", 2, "goes with --values"),
        ("1-3", 2, "not of the form"),
        ("::0", 2, "step of 0"),
        ("--value", 2, "No such option"),
        ("0 5", 1, "no row 5"),
        ("-6", 1, "no row -6"),
        ("7:9", 1, "no row 7:9"),
        ("0,3 --values", 1, "axis 1 has nothing at 3"),
        ("0,0,0,0 --values", 1, "no axis for 4 indices"),
    ],
)
def test_refusals(cli, arguments, status, cause):
    refused = cli("show", "a.idx", *arguments.split(), status=status)
    assert cause in refused.stderr and not refused.stdout and list(tree()) == ["a.idx"]


def test_max_caps_the_classes(cli, small_mnist):
    assert [item["label"] for item in cli.json("show", "--per-class", "--max", 3)] == ["0", "1", "2"]
    assert "No such option" in cli.error("show", "--nonsense", status=2)
