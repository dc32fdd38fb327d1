"""Every writing command, with each of its file-system calls failing, or being its last, in turn."""

import errno
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner

import idxkit
from idxkit.base import staging, workfolder
from idxkit.cli import main
from tests.file_system import watching
from tests.helpers import SAMPLE, linux_only, run, tree, write

# Each is run with "old" and then with "new" in place of {}.
WRITERS = {
    "to-csv": "to-csv {}.npz -o out/a.csv --force",
    "to-csv, packed": "to-csv {}.npz -o out/a.csv.gz --force",
    "to-npy": "to-npy {}.npz -o out/a.npy --force",
    "to-npy, labels go": "to-npy {}-shape.npz -o out/a.npy --force",
    "to-npz": "to-npz {}.npz -o out/a.npz --force",
    "to-npz, split": "to-npz {}.npz --split 0.5 -o out/a.npz --split-output out/b.npz --force",
    "to-idx": "to-idx {}.npz -o out/a --force",
    "to-idx, other shape": "to-idx {}-shape.npz -o out/a --force",
    "to-idx, default path": "to-idx {}/a.npz --data-dir out",
    "to-idx, vector": "to-idx {}-labels.idx -o out/a --force",
    "to-images": "to-images {}.npz --max 3 -o out/a --force",
    "to-parquet": "to-parquet {}.npz -o out/a.parquet --force",
    "verify": "verify {}.idx --repair -o out/a --force",
    "show": "show {}.npz --max 1 -o out/a.png --force",
    "svm-fit": "svm-fit --train {}.npz -o out/a.pkl --force",
    "svm-fit, default path": "svm-fit --train {}/a.npz --data-dir out",
    "train": "train --preset linear --epochs 1 --train {}.npz -o out/a.pt --force",
    "predict": "predict {}.npz --model old.pkl -o out/a.csv --force",
    "predict, explain": "predict {}.bmp --model old.pkl --explain out/a.png --force",
    "evaluate": "evaluate {}-few.npz --model old.pkl --plots out --force",
    "export": "export {}.pt -o out/a.onnx --force",
}
NEEDS = {"train": "torch", "export": "torch", "to-parquet": "pyarrow"}


def visible(folder="out"):
    files = {Path(name).relative_to(folder).as_posix(): content for name, content in tree(folder).items()}
    return {name: content for name, content in files.items() if "/." not in f"/{name}"}


def leftovers(folder="out"):
    return list(Path(folder).rglob(workfolder.PREFIX + "*"))


def settle_later(folder="out"):
    """As the next write does, once a folder that never got its lock has aged."""
    for work in leftovers(folder):
        os.utime(work, (0, 0))
    for parent in {work.parent for work in leftovers(folder)}:
        workfolder.settle(parent)


class Rewrite(NamedTuple):
    arguments: list
    old: dict
    new: dict

    def reset(self):
        shutil.rmtree("out")
        shutil.copytree("before", "out")

    def run(self, before_call):
        self.reset()
        with watching("out", before_call):
            return CliRunner().invoke(main, self.arguments, catch_exceptions=False)

    def calls(self):
        calls = []
        assert self.run(lambda *call: calls.append(call)).exit_code == 0
        return calls


@pytest.fixture
def quick_figures(monkeypatch):
    """Rendering takes far longer than the writing that is tested."""
    from matplotlib.figure import Figure

    def savefig(figure, file, **_):
        shown = [(axes.get_title(), [image.get_array().sum() for image in axes.images]) for axes in figure.axes]
        file.write(repr([figure.get_suptitle(), shown]).encode())

    monkeypatch.setattr(Figure, "savefig", savefig)


def make_inputs(name, age, data):
    data = data.replace(labels=data.labels % 2, class_names=["even", "odd"])
    for path in (f"{age}.npz", f"{age}/a.npz", f"{age}.idx"):
        idxkit.save(data, path)
    idxkit.save(data[: 1 if age == "old" else 2], f"{age}-few.npz")
    colour = data.images[..., None].repeat(3, axis=3)
    idxkit.save(data if age == "old" else idxkit.Dataset(colour), f"{age}-shape.npz")
    write(f"{age}.bmp", SAMPLE.read_bytes())
    idxkit.svm.fit(data).save(f"{age}.pkl")
    if name == "export":
        idxkit.nn.train(data, "linear").save(f"{age}.pt")


@pytest.fixture(params=WRITERS)
def rewrite(request, cli, drawn, monkeypatch, quick_figures):
    """With the old output in ./out and in ./before."""
    name = request.param
    pytest.importorskip(NEEDS.get(name, "numpy"))
    monkeypatch.setattr(staging, "RENAME_SECONDS", 0)
    make_inputs(name, "old", drawn[:20])
    make_inputs(name, "new", drawn[20:50])
    cli(*WRITERS[name].format("old").split())
    old = visible()
    shutil.copytree("out", "before")
    if name == "export":  # exporting takes seconds, so the same program is written each time
        import torch

        real, exported = torch.onnx.export, []

        def export(*arguments, **options):
            exported[:] = exported or [real(*arguments, **options)]
            return exported[0]

        monkeypatch.setattr(torch.onnx, "export", export)
    arguments = WRITERS[name].format("new").split()
    cli(*arguments)
    assert old and visible() != old
    return Rewrite(arguments, old, visible())


def failing(first, last, code=errno.ENOSPC):
    """Fails the calls with these numbers."""
    seen = []

    def before(name, path):
        seen.append(name)
        if first < len(seen) <= last + 1:
            raise OSError(code, os.strerror(code), path)

    return before


def test_one_failed_call_leaves_the_old_output_or_the_new_and_says_which(rewrite):
    calls, failures = rewrite.calls(), 0
    assert {"write", "replace"} <= {name for name, _ in calls}
    for number, call in enumerate(calls):
        result = rewrite.run(failing(number, number))
        assert visible() == (rewrite.new if result.exit_code == 0 else rewrite.old), (call, result.output)
        if result.exit_code:
            failures += 1
            # mkdir(exist_ok=True) can report its own failed look as the folder being there.
            assert re.search("No space left|File exists", result.stderr) and "Wrote" not in result.stdout, (
                call,
                result.output,
            )
            assert not leftovers() or call[0] in ("stat", "lstat", "mkdir"), call
        settle_later()
        assert not leftovers() and visible() in (rewrite.old, rewrite.new), call
    assert failures >= 5


def test_a_disk_that_stays_broken_loses_nothing(rewrite):
    calls = rewrite.calls()
    for number in (number for number, (name, _) in enumerate(calls) if name in ("replace", "write", "rmdir")):
        result = rewrite.run(failing(number, 10**6, errno.EIO))
        if "half replaced" not in result.stderr:
            assert visible() == (rewrite.new if result.exit_code == 0 else rewrite.old), (number, result.output)
        settle_later()
        assert visible() in (rewrite.old, rewrite.new), number


def test_ctrl_c_at_any_call_leaves_the_old_output_or_the_new(rewrite):
    for number, (name, _) in enumerate(rewrite.calls()):
        if name in ("replace", "mkdir", "close"):
            seen = []

            def interrupt(*call, number=number, seen=seen):
                seen.append(call)
                if len(seen) == number + 1:
                    raise KeyboardInterrupt

            assert rewrite.run(interrupt).exit_code == 130
            assert visible() in (rewrite.old, rewrite.new), number


def test_a_kill_at_any_call_mixes_nothing_and_the_next_write_settles_it(rewrite):
    states = []

    def keep_state(name, path):
        if name not in ("stat", "lstat", "listdir", "scandir"):
            states.append(shutil.copytree("out", f"killed/{len(states)}"))

    rewrite.run(keep_state)
    assert len(states) > 5
    for state in states:
        found = visible(state)
        assert found.items() <= rewrite.old.items() or found.items() <= rewrite.new.items(), state
        is_whole = found in (rewrite.old, rewrite.new)
        assert is_whole or any(workfolder.WorkFolder(work).is_half_finished() for work in leftovers(state)), state
        settle_later(state)
        assert visible(state) in (rewrite.old, rewrite.new) and not leftovers(state), state


@pytest.mark.parametrize("rewrite", ["svm-fit", "svm-fit, default path", "train", "export"], indirect=True)
def test_a_model_is_on_the_disk_before_it_replaces_the_old_one(rewrite):
    calls = [(name, Path(path).name) for name, path in rewrite.calls()]
    model = next(file for name, file in calls if name == "write")
    assert calls.index(("fsync", model)) < calls.index(("replace", model))


@pytest.mark.parametrize("rewrite", ["to-npz", "svm-fit", "predict"], indirect=True)
def test_a_single_file_takes_one_rename(rewrite):
    assert [name for name, _ in rewrite.calls() if name in ("rename", "replace")] == ["replace"]


# Dies, with no chance to clean up, just before its N-th rename.
KILLED = """
import os, sys
left = int(sys.argv.pop(1))
def watch(event, arguments):
    global left
    if event == "os.rename" and ".idxkit-tmp" in str(arguments):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(watch)
from idxkit.cli import main
main()
"""


@linux_only
@pytest.mark.parametrize("rewrite", ["to-idx"], indirect=True)
@pytest.mark.parametrize("rename", [2, 4, 6])
def test_after_a_real_kill_readers_refuse_and_a_rerun_finishes(rewrite, cli, rename):
    rewrite.reset()
    assert subprocess.run([sys.executable, "-c", KILLED, str(rename), *rewrite.arguments]).returncode == -9
    before = tree("out")
    for source in ("out/a", "out/a-images-idx3-ubyte"):
        message = cli.error("info", source)
        assert "half replaced" in message
    assert tree("out") == before
    shutil.copytree("out", "killed")
    stranded = Path(message.partition("move what is in ")[2].partition(" into ")[0])
    for file in stranded.iterdir():
        file.rename(Path("out", file.name))
    assert visible() in (rewrite.old, rewrite.new) and cli.json("info", "out/a")["classes"]
    shutil.rmtree("out")
    os.rename("killed", "out")
    cli(*rewrite.arguments)
    assert visible() == rewrite.new and not leftovers()


@linux_only
@pytest.mark.parametrize("rewrite", ["to-csv", "to-npz", "to-idx", "to-images", "to-parquet", "svm-fit"], indirect=True)
def test_a_really_full_disk_leaves_the_old_output(rewrite):
    import resource

    rewrite.reset()
    before = tree("out")
    done = run(*rewrite.arguments, text=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert done.returncode == 1 and "cannot be written" in done.stderr and "Traceback" not in done.stderr
    assert tree("out") == before


@pytest.mark.parametrize("rewrite", ["to-idx, default path", "svm-fit, default path"], indirect=True)
def test_a_rerun_after_a_kill_needs_no_force(rewrite, cli):
    states = []
    rewrite.run(lambda name, _: name == "replace" and states.append(shutil.copytree("out", f"killed/{len(states)}")))
    assert len(states) > 3
    for state in states:
        shutil.rmtree("out")
        os.rename(state, "out")
        cli(*rewrite.arguments)
        assert visible() == rewrite.new, state
