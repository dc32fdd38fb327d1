"""What a command may replace, and where its output goes."""

import gzip
import os
import subprocess
from pathlib import Path

import pytest
from PIL import Image

import idxkit
from idxkit import Dataset
from idxkit.cli.receipts import fingerprint
from idxkit.formats.csv import writer
from tests.helpers import COMMAND, SAMPLE, assert_same, linux_only, noise, tree, write


@pytest.mark.parametrize(
    ("command", "name"), [("to-csv", "train.csv"), ("to-npz", "train.npz"), ("svm-fit", "mnist.pkl")]
)
def test_only_our_own_unchanged_default_output_is_replaced(cli, small_mnist, command, name):
    arguments, path = [command, *["train"] * (command != "svm-fit"), "--max", 50], small_mnist / name
    write(path, "mine")
    assert "not written by idxkit" in cli.error(*arguments)
    assert path.read_text() == "mine"
    cli(*arguments, "--force"), cli(*arguments)
    write(path, path.read_bytes() + b"\n")
    assert "has changed" in cli.error(*arguments)
    cli(*arguments, "-o", "other")
    assert "--force" in cli.error(*arguments, "-o", "other")


@pytest.mark.parametrize("command", ["to-idx", "to-images"])
def test_default_outputs_of_several_files_are_replaced_on_a_rerun(cli, small_mnist, command):
    before = tree()
    cli(command, "train", "--max", 30)
    assert len(idxkit.load(cli.json(command, "train", "--max", 20)["path"])) == 20
    assert before.items() <= tree().items()


def test_an_input_is_never_overwritten(cli, small_mnist):
    cli("to-csv", "train", "-o", "a.csv"), cli("to-images", "test", "-o", "pictures")
    os.link("a.csv", "same.csv")
    before = tree()
    for arguments in (
        ["to-csv", "a.csv", "-o", "same.csv"],
        ["to-idx", "train", "-o", small_mnist / "train"],
        ["to-images", "pictures/3", "-o", "pictures"],
        ["svm-fit", "--train", "a.csv", "-o", "a.csv"],
    ):
        assert "never overwritten" in cli.error(*arguments, "--force")
    assert tree() == before


@pytest.mark.parametrize("selection", [["--skip", 1], ["--shuffle"], ["--classes", 1], ["test"]])
def test_a_selection_cannot_take_the_default_path(cli, small_mnist, selection):
    assert "-o" in cli.error("to-csv", "train", *selection, status=2)


def test_another_source_cannot_pose_as_the_split(cli, drawn):
    idxkit.save(drawn[:5], "train.npz")
    assert "-o" in cli.error("to-csv", "train.npz", status=2)


@pytest.mark.parametrize(
    "command",
    [
        "predict test -o data/mnist/t10k-images-idx3-ubyte",
        "predict test -o data/mnist/t10k-labels-idx1-ubyte",
        "predict data/mnist/t10k-images-idx3-ubyte -o data/mnist/t10k-labels-idx1-ubyte",
        "predict test -o data/mnist/mnist.pkl",
        "verify data/mnist/t10k-images-idx3-ubyte --repair -o data/mnist/t10k-labels-idx1-ubyte",
        "to-npz train --keras -o data/mnist/t10k-images-idx3-ubyte",
        "to-csv signs -o signs/plus/1.png",
        "show signs -o signs/plus/1.png",
        "to-images signs -o signs/plus",
        "predict signs -o signs/plus/1.png",
        "evaluate figures/confusion.png --labels one.idx --plots figures",
    ],
)
def test_no_part_of_an_input_is_overwritten(cli, small_mnist, drawn, command):
    cli("svm-fit", "--max", 50)
    idxkit.save(Dataset(drawn.images[:2], [0, 1], ["minus", "plus"]), "signs")
    write("figures/confusion.png", Path("signs/plus/1.png").read_bytes())
    idxkit.write("one.idx", [1])
    before = tree()
    assert "never overwritten" in cli.error(*command.split(), "--force")
    assert tree() == before


@linux_only
def test_an_input_behind_a_link_or_on_standard_input_is_not_overwritten(cli, drawn):
    Image.fromarray(drawn.images[0]).save("real.png")
    os.makedirs("signs/plus")
    Path("signs/plus/1.png").symlink_to("../../real.png")
    assert "never overwritten" in cli.error("show", "signs", "-o", "real.png", "--force")
    with open(idxkit.save(drawn[:9], "a.csv"), "rb") as file:
        arguments = ["to-csv", "-", "--max", "1", "-o", "a.csv", "--force"]
        assert b"never overwritten" in subprocess.run([*COMMAND, *arguments], stdin=file, capture_output=True).stderr


def test_an_output_may_lie_in_an_input_folder(cli, drawn):
    idxkit.save(drawn[:9], "signs")
    for _ in range(2):
        cli("to-csv", "signs", "-o", "signs/all.csv", "--force")
    assert_same("signs/all.csv", drawn[:9])


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("scan.2023.csv", "scan.2023.npz"),
        ("scan.2023.csv.gz", "scan.2023.npz"),
        ("v1.2-images-idx3-ubyte.gz", "v1.2.npz"),
        ("photos.2024", "photos.2024.npz"),
    ],
)
def test_a_default_name_keeps_all_but_the_format(cli, drawn, source, name):
    idxkit.save(drawn[:5], source, "images" if source.startswith("photos") else None)
    assert Path(cli.json("to-npz", source)["path"]).name == name


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("to-csv", "scan-earlier.csv"),
        ("to-npz", "scan-earlier.npz"),
        ("to-idx", "scan-earlier-images-idx3-ubyte"),
        ("to-images", "scan-pictures-earlier"),
    ],
)
def test_another_jobs_output_is_kept_whole(cli, command, kept):
    first = Dataset(noise(3, 4, 4), [0, 1, 0], ["cat", "dog"])
    second = Dataset(noise(2, 4, 4, 3, seed=1))
    idxkit.save(first, "a/scan.npz"), idxkit.save(second, "b/scan.npz")
    cli(command, "a/scan.npz")
    assert kept in cli(command, "b/scan.npz").stderr
    files = tree()
    assert_same(cli.json(command, "./b/../b/scan.npz")["path"], second)
    assert_same(f"data/mnist/{kept}", first)
    assert tree().keys() == files.keys()


def test_each_pipe_is_another_job(cli):
    for label in (1, 2, 3):
        cli("to-npz", "-", stdin=f"label,1x1,1x2,2x1,2x2\n{label},0,0,9,0\n")
    labels = {path.name: idxkit.load(path).labels.tolist() for path in Path("data/mnist").glob("*.npz")}
    assert labels == {"input-earlier.npz": [1], "input-earlier-2.npz": [2], "input.npz": [3]}


@pytest.mark.parametrize(
    ("command", "presets", "suffix"), [("svm-fit", ("best", "baseline"), "pkl"), ("train", ("mlp", "cnn"), "pt")]
)
def test_two_presets_both_survive_and_the_last_is_used(cli, small_mnist, command, presets, suffix):
    pytest.importorskip("torch" if command == "train" else "numpy")
    arguments, path = [command, "--max", 60, "--preset"], small_mnist / f"mnist.{suffix}"
    cli(*arguments, presets[0])
    first = path.read_bytes()
    for _ in range(2):
        cli(*arguments, presets[1])
    models = {model.name: model.read_bytes() for model in small_mnist.glob(f"*.{suffix}")}
    assert models.pop(f"mnist-{presets[0]}.{suffix}") == first != models.pop(path.name) and not models
    assert f"Using {path}" in cli("predict", SAMPLE).stderr


def test_force_replaces_another_jobs_output(cli, small_mnist):
    cli("to-csv", "test"), cli("to-csv", "test", "--header", "--force")
    assert [path.name for path in small_mnist.glob("*.csv")] == ["t10k.csv"]


def test_a_receipt_that_names_no_job_still_lets_the_command_run(cli, small_mnist):
    path = write(small_mnist / "train.csv", "from the first release")
    write(small_mnist / ".train.csv.idxkit", fingerprint(path))
    cli("to-csv", "train")
    assert (small_mnist / "train-earlier.csv").read_text() == "from the first release"


def test_looking_at_a_default_folder_does_not_make_it_the_users(cli, small_mnist):
    folder = Path(cli.json("to-images", "test", "--max", 9)["path"])
    write(folder / ".DS_Store", "x"), write(next(folder.glob("?")) / "desktop.ini", "x")
    assert cli.json("to-images", "test", "--max", 5)["rows"] == len(idxkit.load(folder)) == 5


@pytest.mark.parametrize("command", ["to-csv", "to-npz", "to-idx", "to-images"])
@pytest.mark.parametrize(("first", "second"), [("file/a", "b"), ("a", "file/b"), ("folder", "b"), ("a", "folder")])
def test_a_split_lands_in_both_places_or_in_neither(cli, small_mnist, command, first, second):
    write("file", "in the way"), write("folder/mine", "x"), write("folder-labels-idx1-ubyte/mine", "x")
    before = tree()
    cli.error(command, "test", "--split", 0.5, "-o", first, "--split-output", second, "--force")
    assert tree() == before


@pytest.mark.parametrize(
    ("command", "first", "second"),
    [
        ("to-csv", "a.csv", "./o/../a.csv"),
        ("to-idx", "o/x", "o/x-images-idx3-ubyte"),
        ("to-idx", "o/x", "o/x.gz"),
        ("to-idx", "o/x.idx", "o/x"),
        ("to-images", "o", "o/part"),
    ],
)
def test_a_split_needs_two_places(cli, small_mnist, command, first, second):
    before = tree()
    message = cli.error(command, "test", "--split", 0.5, "-o", first, "--split-output", second, status=2)
    assert "its own" in message and tree() == before


@pytest.mark.parametrize(
    "command",
    [
        "to-csv test -o z.npz",
        "to-csv test -o z.tsv",
        "to-csv test -o z.csv.zst",
        "to-csv test --split 0.5 -o a.csv --split-output z.parquet",
        "to-npz test -o z.csv",
        "to-npz test -o z.npz.gz",
        "to-idx test -o z.npy",
        "to-images test -o z.zip",
        "predict test -o p.npy",
        "predict test -o p.json",
        "show -o grid.csv",
        "svm-fit -o m.onnx",
        "verify data/mnist/t10k-images-idx3-ubyte --repair -o a.npy",
    ],
)
def test_a_name_that_says_another_format_is_refused(cli, small_mnist, command):
    cli("svm-fit", "--max", 50)
    before = tree()
    assert "the name says" in cli.error(*command.split(), status=2)
    assert tree() == before


@pytest.mark.parametrize("command", ["to-parquet test", "to-images test", "show", "svm-fit"])
def test_a_dash_or_nothing_is_no_file_name(cli, small_mnist, command):
    before = tree()
    assert "standard output" in cli.error(*command.split(), "-o", "-", status=2)
    assert "empty" in cli.error(*command.split(), "-o", "", status=2)
    assert tree() == before


def test_an_output_has_the_format_that_its_name_says(cli, small_mnist):
    cli("svm-fit", "--max", 50, "-o", "m.pkl.gz")
    assert Path("m.pkl.gz").read_bytes().startswith(b"\x1f\x8b")
    answers = cli("predict", "test", "--model", "m.pkl.gz", "-o", "-").stdout
    assert answers.startswith("ImageId,Label\n1,") and answers.count("\n") == 201 and not Path("-").exists()
    cli("predict", "test", "--model", "m.pkl.gz", "-o", "p.csv.gz")
    assert gzip.decompress(Path("p.csv.gz").read_bytes()).decode() == answers
    for name, start in {"a.pdf": b"%PDF", "a.JPG": b"\xff\xd8", "a": b"\x89PNG"}.items():
        cli("show", "--max", 1, "-o", name)
        assert Path(name).read_bytes().startswith(start)


def test_a_failure_after_saving_says_that_the_model_is_there(cli, small_mnist):
    idxkit.save(Dataset(noise(2, 28, 28), [0, 1], ["cat", "dog"]), "pets.npz")
    assert "was saved as m.pkl" in cli.error("svm-fit", "--max", 50, "--test", "pets.npz", "-o", "m.pkl")
    assert idxkit.load_model("m.pkl").shape == (28, 28)


def test_a_rerun_with_the_same_result_keeps_no_copy(cli, small_mnist):
    cli("to-csv", "test")
    write(small_mnist / ".t10k.csv.idxkit", fingerprint(small_mnist / "t10k.csv"))
    assert "kept" not in cli("to-csv", "test").stderr and len(list(small_mnist.glob("*.csv"))) == 1


@linux_only
def test_a_kept_file_stays_private(cli, small_mnist):
    Path(cli.json("to-csv", "test")["path"]).chmod(0o600)
    cli("to-csv", "test", "--header")
    assert (small_mnist / "t10k-earlier.csv").stat().st_mode & 0o777 == 0o600


def test_another_models_figures_are_kept(cli, small_mnist):
    for rows in (30, 90):
        cli("svm-fit", "--max", rows, "--force")
        cli("evaluate", "--plots", "figures")
    assert Path("figures/confusion-earlier.png").read_bytes() != Path("figures/confusion.png").read_bytes()


@pytest.mark.parametrize("at_default_path", [False, True])
def test_a_file_that_comes_during_the_work_is_not_lost(cli, small_mnist, monkeypatch, at_default_path):
    def stream_after_another_run(*arguments):
        monkeypatch.setattr(writer, "stream", stream)
        done = subprocess.run([*COMMAND, "to-csv", "test", "--header", *output], capture_output=True)
        assert done.returncode == 0, done.stderr
        stream(*arguments)

    output, stream = [] if at_default_path else ["-o", small_mnist / "a.csv"], writer.stream
    monkeypatch.setattr(writer, "stream", stream_after_another_run)
    cli("to-csv", "test", *output, status=0 if at_default_path else 1)
    survivor = "t10k-earlier.csv" if at_default_path else "a.csv"
    assert (small_mnist / survivor).read_text().startswith("label,")


@pytest.mark.parametrize(
    ("command", "output", "cause"),
    [
        ("to-idx", "new/", "is a folder"),
        ("to-idx", ".", "is a folder"),
        ("to-csv", "new/", "is a folder"),
        ("to-csv", "../data", "holds an input"),
        ("to-npz", "../other", "is a folder"),
        ("to-images", ".", "working folder"),
        pytest.param("to-idx", "../pipe", "device or pipe", marks=linux_only),
    ],
)
def test_a_folder_or_device_is_no_file_name(cli, small_mnist, monkeypatch, command, output, cause):
    os.mkdir("here"), write("other/mine", "x")
    if "pipe" in output:
        os.mkfifo("pipe")
    monkeypatch.chdir("here")
    before = tree("..")
    assert cause in cli.error(command, "test", "--data-dir", "../data", "-o", output, "--force")
    assert tree("..") == before


def test_a_default_stem_that_ends_like_a_format(cli, drawn):
    idxkit.save(drawn[:5], "k.csv.npz")
    assert Path(cli.json("to-idx", "k.csv.npz")["path"]).name == "k.csv-converted-images-idx3-ubyte"


def test_chosen_classes_hold_for_the_test_split_too(cli, small_mnist):
    cli("to-npz", "train", "--keras", "--classes", "1,7", "-o", "k.npz")
    assert list(idxkit.load("k.npz", key="test").class_counts()) == [1, 7]


def test_kept_idx_files_never_share_a_stem(cli):
    datasets = [Dataset(noise(3, 2, 2, seed=n), None if n == 1 else [n, 0, 1]) for n in range(3)]
    for number, data in enumerate(datasets):
        cli("to-idx", idxkit.save(data, f"{number}/s.npz"), *["--gzip"] * (number == 0))
    for stem, data in zip(("s-earlier", "s-earlier-2", "s"), datasets, strict=True):
        assert_same(f"data/mnist/{stem}", data)


def test_a_model_of_other_rows_is_kept_and_one_of_the_same_rows_is_not(cli, small_mnist):
    for rows in (90, 50, 50):
        cli("to-csv", "train", "--max", rows), cli("svm-fit")
    assert sorted(path.name for path in small_mnist.glob("*.pkl")) == ["mnist-baseline.pkl", "mnist.pkl"]
