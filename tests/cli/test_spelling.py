"""Errors name parameters to Python callers, and options on the command line."""

import ast
import re

import pytest

import idxkit
from idxkit.cli import main
from idxkit.cli.spelling import PARAMETER, respelled
from tests.helpers import ROOT, noise, write

OPTIONS = {spelling for command in main.commands.values() for option in command.params for spelling in option.opts}
ONLY_IN_PYTHON = ("stock_options.py", "estimator.py")  # the scikit-learn estimator has no command


def library_texts():
    """Every string in the library but its docstrings, with its place."""
    for path in (ROOT / "idxkit").rglob("*.py"):
        if path.relative_to(ROOT / "idxkit").parts[0] == "cli":
            continue
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        passed_over = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        passed_over |= {id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in nodes:
            if id(node) in passed_over:
                continue
            if isinstance(node, ast.JoinedStr):
                parts = [part.value if isinstance(part, ast.Constant) else "{}" for part in node.values]
                yield f"{path.name}:{node.lineno}", "".join(parts)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield f"{path.name}:{node.lineno}", node.value


def test_the_library_names_no_option_outside_a_whole_command():
    for place, text in library_texts():
        assert not re.search(r"(^|\s)--[a-z]|\s-[oC]\b", re.sub(r"(`|^)idxkit [^`]*", "", text)), place


def test_every_parameter_that_the_library_names_is_an_option():
    named = [(place, found[0]) for place, text in library_texts() for found in PARAMETER.finditer(text)]
    named = [(place, name) for place, name in named if not place.startswith(ONLY_IN_PYTHON)]
    assert len(named) > 25
    assert [(place, name) for place, name in named if respelled(name).split()[0] not in OPTIONS] == []


@pytest.mark.parametrize(
    ("parameter", "option"),
    [
        ("`labels=`", "--labels"),
        ("`prepare=True`", "--prepare"),
        ('`label_column="first"`', "--label-column first"),
        ("`shape=(H, W)`", "--shape HxW"),
        ("`mirrors=[URL]`", "--mirror URL"),
        ("`plain=False`", "--prep auto"),
        ("`idxkit download`", "`idxkit download`"),
    ],
)
def test_respelling(parameter, option):
    assert respelled(f"Pass {parameter}.") == f"Pass {option}."


def test_one_fault_in_both_spellings(cli):
    write("a.csv", "".join(",".join(row) + "\n" for row in noise(50, 785).astype(str)))
    with pytest.raises(idxkit.IdxkitError, match='`label_column="last"`'):
        idxkit.load("a.csv")
    assert "--label-column last" in cli.error("info", "a.csv")
    assert "--label-column last" in cli.json("verify", "a.csv", status=1)["findings"][0]["message"]
    idxkit.svm.fit(idxkit.Dataset(noise(4, 28, 28), [0, 1, 0, 1])).save("m.pkl")
    assert "--label-column last" in cli.json("predict", "a.csv", "--model", "m.pkl", status=1)[0]["error"]
