"""The promises in docs/faults.md."""

import gzip
import os
import shutil
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import idxkit
from idxkit import Dataset
from idxkit.base import staging
from tests.helpers import COMMAND, SAMPLE, TINY, assert_same, run, tree, write

posix = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux signals, limits or devices")

# The source or model goes last; "old" and "new" give different outputs.
WRITERS = {
    "to-csv": ["to-csv", "-o", "out/a.csv", "{}.npz"],
    "to-npz": ["to-npz", "-o", "out/a.npz", "{}.npz"],
    "to-idx": ["to-idx", "-o", "out/a", "{}.npz"],
    "to-images": ["to-images", "-o", "out/a", "{}.npz"],
    "to-parquet": ["to-parquet", "-o", "out/a.parquet", "{}.npz"],
    "verify": ["verify", "--repair", "-o", "out/a", "{}.idx"],
    "show": ["show", "--max", "2", "-o", "out/a.png", "{}.npz"],
    "svm-fit": ["svm-fit", "-o", "out/a.pkl", "--train", "{}.npz"],
    "train": ["train", "--preset", "linear", "--epochs", "1", "-o", "out/a.pt", "--train", "{}.npz"],
    "predict": ["predict", "-o", "out/a.csv", "{}.npz"],
    "evaluate": ["evaluate", "--plots", "out", "{}.idx"],
    "export": ["export", "-o", "out/a.onnx", "{}.pt"],
}
NEEDS = {"train": "torch", "export": "torch", "to-parquet": "pyarrow"}

# Dies, with no chance to clean up, just before its N-th change to the output folder.
KILLER = """
import os, sys
left = int(sys.argv.pop(1))
def watch(event, arguments):
    global left
    changes = event in ("os.rename", "os.mkdir", "os.remove", "os.chmod", "shutil.rmtree", "open")
    if changes and ".idxkit-tmp" in str(arguments[0]):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(watch)
from idxkit.cli import main
main()
"""


@pytest.fixture(params=WRITERS)
def rewrite(request, cli, drawn):
    """With an old output in place: the arguments that replace it, and the old and new contents."""
    pytest.importorskip(NEEDS.get(request.param, "numpy"))
    outputs = {}
    for age, data in (("new", drawn[:30]), ("old", drawn[30:50])):
        idxkit.save(data.replace(class_names=[age + digit for digit in "0123456789"]), f"{age}.npz")
        idxkit.save(data, f"{age}.idx")
        if request.param == "export":
            idxkit.nn.train(data, "linear").save(f"{age}.pt")
        cli(*(part.format(age) for part in WRITERS[request.param]), "--force")
        outputs[age] = visible()
    return [part.format("new") for part in WRITERS[request.param]] + ["--force"], outputs["old"], outputs["new"]


def visible():
    return {name: content for name, content in tree("out").items() if "/." not in name}


@posix
def test_a_kill_leaves_the_old_output_or_the_new(rewrite, cli):
    arguments, old, new = rewrite
    shutil.copytree("out", "before")
    slow = arguments[0] not in ("to-csv", "to-idx")
    for point in np.random.default_rng(len(str(arguments))).permutation(range(6, 13))[:2] if slow else range(2, 20):
        shutil.rmtree("out"), shutil.copytree("before", "out")
        done = subprocess.run([sys.executable, "-c", KILLER, str(point), *arguments], capture_output=True)
        assert done.returncode in (-9, 0), done.stderr
        assert all(content in (old.get(name), new.get(name)) for name, content in visible().items())
        for left in Path("out").glob(".idxkit-tmp*"):
            os.utime(left, (0, 0))
        staging.settle(Path("out"))  # as any later read or write does
        assert visible() in (old, new)
        assert not list(Path("out").glob(".idxkit-tmp*"))


@posix
def test_a_full_disk_leaves_the_old_output(rewrite):
    import resource

    before = tree("out")
    done = run(*rewrite[0], text=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert done.returncode == 1 and "cannot be written" in done.stderr and "Traceback" not in done.stderr
    assert tree("out") == before


def test_a_reader_finishes_the_renames_of_a_killed_writer(drawn, monkeypatch):
    idxkit.save(drawn[:5], "a.idx")

    def die_halfway(stage):
        stage.path("a.idx").replace("a.idx")
        shutil.copytree(stage.work, ".idxkit-tmp-dead")

    with monkeypatch.context() as patch:
        patch.setattr(staging.Stage, "finish", die_halfway)
        idxkit.save(drawn[5:10], "a.idx")
    assert_same("a.idx", drawn[5:10])


def test_live_work_and_resumable_downloads_are_not_cleared():
    part = write(".a.gz.part", "half")
    with idxkit.Writer("live") as writer:
        writer.write([1, 2])
        assert run("to-csv", write("tiny", TINY), "-o", "a.csv").returncode == 0
    assert idxkit.read("live").tolist() == [1, 2] and part.exists()


def endless(start, block, megabytes=1500):
    """A small gzip file of many members."""
    return gzip.compress(start) + gzip.compress(block * ((1 << 20) // len(block))) * megabytes


def zip_bomb(name, member, start):
    with (
        zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(member, "w") as file,
    ):
        file.write(start)
        for _ in range(900 if name.endswith("npz") else 50):
            file.write(bytes(1 << 20))
    return name


def npy_header(shape):
    text = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}".ljust(117) + "\n"
    return b"\x93NUMPY\1\0\x76\0" + text.encode()


TERABYTES = bytes.fromhex("00000803 7fffffff 0000001c 0000001c")
BOMBS = {
    "header": lambda: ["info", write("a", TERABYTES + bytes(1 << 20))],
    "gzipped header": lambda: ["info", write("a", endless(TERABYTES, b"\0"))],
    "gigabytes of zeros": lambda: [
        "info",
        write("a", endless(bytes.fromhex("00000803 00200000 0000001c 0000001c"), b"\0")),
    ],
    "endless tail": lambda: ["info", write("a", endless(TINY, b"\0"))],
    "verify": lambda: ["verify", write("a", endless(TINY, b"\0"))],
    "endless line": lambda: ["info", write("a.csv.gz", endless(b"", b"1,"))],
    "long plain line": lambda: ["info", write("a.csv", b"1," * 20_000_000)],
    "endless rows": lambda: ["info", write("a.csv.gz", endless(b"", b"1" + b",0" * 784 + b"\n"))],
    "endless blank lines": lambda: ["info", write("a.csv.gz", endless(b"1,0,0,0,0\n", b"\n"))],
    "npy": lambda: ["info", write("a.npy", npy_header((10**10, 28, 28)))],
    "npz": lambda: ["info", zip_bomb("a.npz", "images.npy", npy_header((900, 1024, 1024)))],
    "archive": lambda: ["download", "--from", zip_bomb("a.zip", "train-images-idx3-ubyte", TERABYTES)],
    "tar": lambda: ["download", "--from", write("a.tar.gz", endless(tar_header(), b"\0"))],
    "model": lambda: ["predict", SAMPLE, "--model", write("a.pkl", endless(b"\x80\4", b"N"))],
    "picture": lambda: ["predict", write("a.pgm", b"P5 50000 50000 255\n")],
}


def tar_header():
    import tarfile

    member = tarfile.TarInfo("padding")
    member.size = 1 << 32
    return member.tobuf()


@posix
@pytest.mark.parametrize("kind", BOMBS)
def test_input_past_a_limit_is_refused_in_little_time_and_memory(kind):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    done = run(*BOMBS[kind](), text=True, preexec_fn=cap, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode == 1 and "Error: " in done.stderr, done.stderr
    assert "Traceback" not in done.stderr and "memory" not in done.stderr


@posix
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


@posix
@pytest.mark.parametrize("arguments", [["to-csv", "train", "-o", "-"], ["show", "--max", "400"], ["info"]])
def test_a_closed_pipe_ends_quietly(small_mnist, arguments):
    process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


@posix
def test_links_modes_and_pipes_at_the_output_path(cli, small_mnist):
    write("real.csv", "old").chmod(0o600)
    Path("link.csv").symlink_to("real.csv")
    cli("to-csv", "test", "-o", "link.csv", "--force")
    assert Path("link.csv").is_symlink() and len(idxkit.load("real.csv")) == 200
    assert stat.S_IMODE(Path("real.csv").stat().st_mode) == 0o600
    os.mkfifo("pipe")
    assert "device or pipe" in cli.error("to-csv", "test", "-o", "pipe", "--force")


@posix
def test_a_loaded_dataset_holds_no_file_open_or_mapped(small_mnist):
    data = idxkit.load("train")
    assert len(data[[5, 1]].images) + len(data[:9].images) == 11
    held = Path("/proc/self/maps").read_text() + str([path.resolve() for path in Path("/proc/self/fd").iterdir()])
    assert str(small_mnist.resolve()) not in held
