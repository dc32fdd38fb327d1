"""The docs, the packaging and the layering, held to the code."""

import ast
import configparser
import gzip
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from PIL import Image

import idxkit
from idxkit.cli import main
from idxkit.sources import catalog
from tests.download.test_download import idx_bytes, pack, sha
from tests.helpers import ROOT, SAMPLE, TINY, python, run, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture
def newcomer(drawn, serve):
    """A mirror with a small MNIST, and the files that the examples name."""
    parts = {"train": drawn[:300], "t10k": drawn[300:400]}
    entry = catalog.entry("mnist")
    plain = {}
    for name, part in parts.items():
        plain |= {entry.splits[name].images: idx_bytes(part.images), entry.splits[name].labels: idx_bytes(part.labels)}
    served = {f"{name}.gz": gzip.compress(content) for name, content in plain.items()}
    catalog.entries()["mnist"] = entry._replace(
        splits={name: entry.splits[name]._replace(rows=len(part)) for name, part in parts.items()},
        files=[
            catalog.Remote(name, len(content), f"sha256:{sha(content)}", sha(plain[name[:-3]]))
            for name, content in served.items()
        ],
        mirrors=[serve(served).url],
    )
    pack("zip", plain)
    write("data/test.bmp", SAMPLE.read_bytes())
    write("wrong-images-idx3-ubyte", TINY + bytes(6))
    Image.open(SAMPLE).save("photo.jpg")
    idxkit.save(drawn[400:500].replace(images=~drawn.images[400:500]), "drawings")
    idxkit.save(drawn[:200], "train.csv", header=True)
    idxkit.save(idxkit.Dataset(drawn.images[:20]), "test.csv", header=True)


def is_possible(example):
    needs = {"torch": "torch", "idxkit train": "torch", "idxkit export": "torch", "to-parquet": "pyarrow"}
    return all(find_spec(module) for word, module in needs.items() if word in example)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_command_examples_run(page, newcomer, cli):
    lines = [line.removeprefix("$ ") for block in blocks(page, "(?:sh|console)") for line in block.splitlines()]
    for line in filter(is_possible, lines):
        if line.startswith("idxkit "):
            assert cli(*shlex.split(line, comments=True)[1:]).stdout


def test_library_examples_run(newcomer):
    examples = [example for page in PAGES for example in blocks(page, "python")]
    assert len(examples) >= 5
    for example in filter(is_possible, examples):
        exec(example, {})


@pytest.mark.parametrize("name", main.commands)
def test_every_command_and_option_is_documented(name, cli):
    page, command = (ROOT / "docs" / "commands.md").read_text("utf-8"), main.commands[name]
    assert f"idxkit {name}" in page
    assert f"idxkit {name}" in cli(name, "--help").stdout.partition("Example")[2]
    for option in command.params:
        if option.param_type_name == "option":
            assert option.help and all(spelling in page for spelling in option.opts + option.secondary_opts)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_shell_completion():
    from click.shell_completion import ShellComplete

    assert [item.value for item in ShellComplete(main, {}, "idxkit", "_X").get_completions([], "svm")] == ["svm-fit"]


def test_parts_import_only_from_the_rows_above():
    rows = re.findall(
        r"^\| (`.*?) \|", (ROOT / "docs" / "architecture.md").read_text("utf-8").partition("## Rules")[0], re.MULTILINE
    )
    levels = {part: level for level, row in enumerate(rows) for part in re.findall(r"\w+", row)}
    for path in (ROOT / "idxkit").rglob("*.py"):
        part = path.relative_to(ROOT / "idxkit").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))) if not part.startswith("__") else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("idxkit"):
                used = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                assert all(levels.get(name, 0) <= levels[part] for name in used), f"{path}: {used}"


def test_tox_pins_the_oldest_versions_that_setup_admits():
    (config := configparser.ConfigParser(interpolation=None)).read([ROOT / "setup.cfg", ROOT / "tox.ini"])
    lowest = re.sub(";.*", "", config["options"]["install_requires"]).replace(">=", "==").split()
    pinned = [re.sub(r"(\.0)+$", "", pin) for pin in config["testenv:oldest"]["deps"].split()]
    assert {re.sub(r"(\.0)+$", "", pin) for pin in lowest} <= set(pinned)


def test_importing_and_reading_idx_load_only_numpy():
    code = (
        f"import sys, io, idxkit; print('numpy' in sys.modules); idxkit.read(io.BytesIO({TINY})); print(*sys.modules)"
    )
    before, after = python(code).splitlines()
    assert before == "False" and not {"torch", "sklearn", "joblib", "PIL", "pandas", "click"} & set(after.split())


@pytest.fixture
def installed():
    """The wheel, built from a copy of the checkout and unpacked."""
    for folder in ("idxkit", "tests", "tools", "benchmarks"):
        if (ROOT / folder).exists():
            shutil.copytree(ROOT / folder, Path("source", folder), ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    build = "from setuptools.build_meta import build_wheel; build_wheel('../dist')"
    subprocess.run([sys.executable, "-c", build], cwd="source", check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        wheel.extractall("installed")
    return Path("installed").resolve()


def test_the_wheel_holds_the_whole_package_and_nothing_else(installed):
    assert {path.name for path in installed.iterdir()} == {"idxkit", f"idxkit-{idxkit.__version__}.dist-info"}
    shipped, source = (
        {path.relative_to(top) for path in (top / "idxkit").rglob("*")} for top in (installed, Path("source"))
    )
    assert shipped == source


def test_the_wheel_works_outside_the_checkout(installed):
    assert Path(python("import idxkit; print(idxkit.__file__)", cwd=installed)).is_relative_to(installed)
    assert run("predict", SAMPLE, cwd=installed, text=True).stdout.split("\t")[1] == "7"
    assert "Accuracy" in run("demo", cwd=installed, text=True).stdout
