"""Locales, read-only folders, pipes and links."""

import errno
import io
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import idxkit
from idxkit import Dataset
from idxkit.cli import main
from tests.helpers import COMMAND, SAMPLE, assert_same, linux_only, run, tree, write


@linux_only
def test_korean_names_and_spaces_under_the_c_locale(drawn):
    idxkit.save(Dataset(drawn.images[:60], drawn.labels[:60] % 2, ["짝수", "홀 수"]), "내 그림")
    environment = {"LANG": "C", "LC_ALL": "C", "PYTHONIOENCODING": "ascii", "IDXKIT_DATA": "자료 폴더", "PATH": ""}
    for arguments in (
        ["to-csv", "내 그림", "-o", "표 1.csv.gz"],
        ["svm-fit", "--train", "표 1.csv.gz"],
        ["predict", "내 그림"],
    ):
        done = run(*arguments, env=os.environ | environment, stdin=subprocess.DEVNULL)
        assert done.returncode == 0 and b"\x1b" not in done.stderr, done.stderr
    assert idxkit.load_model(data_dir="자료 폴더").class_names == ["짝수", "홀 수"]


def test_a_read_only_data_dir(cli, small_mnist, monkeypatch):
    def refuse(path, *arguments, **options):  # permissions do not stop root
        if "data" in path.parts:
            raise PermissionError(13, "Permission denied", str(path))
        os.makedirs(path, exist_ok=True)

    monkeypatch.setattr(Path, "mkdir", refuse)
    before = tree("data")
    cli("info"), cli("to-csv", "train", "-o", "a.csv"), cli("svm-fit", "--max", 50, "-o", "a.pkl")
    for arguments in (["to-csv", "train"], ["svm-fit"]):
        assert "Permission denied" in cli.error(*arguments)
    assert tree("data") == before


@linux_only
@pytest.mark.parametrize("arguments", [["to-csv", "train", "-o", "-"], ["show", "--max", "400"], ["info"]])
def test_a_closed_pipe_ends_quietly(small_mnist, arguments):
    process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


@linux_only
def test_links_modes_and_pipes_at_the_output_path(cli, small_mnist):
    write("real.csv", "old").chmod(0o600)
    Path("link.csv").symlink_to("real.csv")
    cli("to-csv", "test", "-o", "link.csv", "--force")
    assert Path("link.csv").is_symlink() and len(idxkit.load("real.csv")) == 200
    assert stat.S_IMODE(Path("real.csv").stat().st_mode) == 0o600
    os.mkfifo("pipe")
    assert "device or pipe" in cli.error("to-csv", "test", "-o", "pipe", "--force")


@linux_only
def test_a_loaded_dataset_holds_no_file_open_or_mapped(small_mnist):
    data = idxkit.load("train")
    assert len(data[[5, 1]].images) + len(data[:9].images) == 11
    held = Path("/proc/self/maps").read_text() + str([path.resolve() for path in Path("/proc/self/fd").iterdir()])
    assert str(small_mnist.resolve()) not in held


class ClosedOnWindows(io.RawIOBase):
    def writable(self):
        return True

    def write(self, data):
        raise OSError(errno.EINVAL, "Invalid argument")


@pytest.mark.parametrize(
    "command", ["to-csv train -o -", "show", "info --json", "predict test", "predict test -o -", "--help", "info -h"]
)
def test_a_closed_pipe_ends_quietly_on_windows_too(cli, small_mnist, monkeypatch, capsys, command):
    cli("svm-fit", "--max", 50)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(ClosedOnWindows(), write_through=True))
        assert main(command.split(), standalone_mode=False) in (None, 0)
    assert "Error" not in capsys.readouterr().err


@linux_only
def test_the_work_is_done_even_if_no_one_reads_the_remarks(small_mnist):
    process = subprocess.Popen([*COMMAND, "svm-fit", "--max", "50"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    process.stdout.close()
    assert process.wait() == 0 and (small_mnist / "mnist.pkl").exists()


@linux_only
def test_a_full_standard_output_is_an_error(small_mnist):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, "to-csv", "test", "-o", "-"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr == "Error: standard output: cannot be written (No space left on device).\n"


@linux_only
def test_class_names_are_found_through_a_link(drawn):
    Path("link.csv").symlink_to("elsewhere/real.csv")
    data = Dataset(drawn.images[:4], [0, 1, 0, 1], ["cat", "dog"])
    idxkit.save(data, "link.csv")
    assert_same("link.csv", data)


@linux_only
def test_a_standard_output_that_was_never_open(small_mnist):
    done = run("to-csv", "test", "-o", "a.csv", preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr, len(idxkit.load("a.csv"))) == (0, b"", 200)


@linux_only
def test_a_figure_titled_with_a_name_that_is_not_utf8(cli, small_mnist):
    cli("svm-fit", "--max", 50)
    cli("predict", write(os.fsdecode(b"b\xff.bmp"), SAMPLE.read_bytes()), "--explain", "steps.png")
    assert Path("steps.png").read_bytes().startswith(b"\x89PNG")
