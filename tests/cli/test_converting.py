"""Converting arrays that are no images, and writing to standard output."""

import io
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import idxkit
from idxkit import Dataset
from tests.helpers import COMMAND, assert_same, linux_only, noise, tree, write


def test_a_labels_file_is_dumped_and_rebuilt(cli, small_mnist, drawn):
    source = small_mnist / "train-labels-idx1-ubyte"
    assert cli("to-csv", source, "-o", "-").stdout.split() == list(map(str, drawn.labels[:600]))
    assert cli("to-idx", source, "-o", "-").stdout_bytes == source.read_bytes()
    assert Path(cli.json("to-csv", source)["path"]).name == "train-labels.csv"
    assert Path(cli.json("to-idx", source, "--force")["path"]).name == "train-labels-converted-idx1-ubyte"


def test_rows_are_chosen_from_a_vector(cli):
    idxkit.write("a.idx", np.arange(10))
    assert cli("to-csv", "a.idx", "a.idx", "--skip", 8, "--max", 4, "-o", "-").stdout == "8\n9\n0\n1\n"
    cli("to-npy", "a.idx", "--shuffle", "--split", 0.3, "-o", "b.npy", "--split-output", "c.npy")
    values = [*np.load("b.npy"), *np.load("c.npy")]
    assert len(np.load("c.npy")) == 3 and values != sorted(values) == list(range(10))
    idxkit.write("images.idx", noise(2, 2, 2))
    assert "holds a vector of 10 uint8 values" in cli.error("to-csv", "a.idx", "images.idx", "-o", "-")


@pytest.mark.parametrize("shape", [(), (3, 0)])
@pytest.mark.parametrize("choice", [["--max", 0], ["--skip", 1], ["--shuffle"], ["a.idx"]])
def test_an_array_without_rows_is_taken_whole(cli, shape, choice):
    idxkit.write("a.idx", np.ones(shape))
    assert "has no rows to" in cli.error("to-npy", "a.idx", *choice, "-o", "a.npy")
    cli("to-npy", "a.idx", "-o", "a.npy")
    assert np.load("a.npy").shape == shape


def test_joining_never_rounds(cli):
    np.save("a.npy", np.full((1, 2, 2), 2**63 + 1, np.uint64))
    np.save("b.npy", np.full((1, 2, 2), -1))
    assert "both uint64 and signed" in cli.error("to-npy", "a.npy", "b.npy", "-o", "c.npy")


@pytest.mark.parametrize(("command", "read"), [("to-idx", idxkit.read), ("to-npy", np.load)])
def test_labels_are_not_dropped_in_silence(cli, small_mnist, drawn, command, read):
    source = small_mnist / "t10k-images-idx3-ubyte"
    refused = cli(command, source, "-o", "-", status=2)
    assert "--label-column none" in refused.stderr and not refused.stdout_bytes
    streamed = cli(command, source, "--label-column", "none", "-o", "-").stdout_bytes
    np.testing.assert_array_equal(read(io.BytesIO(streamed)), drawn.images[600:800])


@pytest.mark.parametrize("packing", ["--compress", "--no-compress"])
def test_npz_on_standard_output_has_everything(cli, packing):
    pets = Dataset(noise(3, 2, 2), ["dog", "cat", "dog"])
    idxkit.save(pets, "a.npz")
    with open("b.npz", "ab") as appended:
        subprocess.run([*COMMAND, "to-npz", "a.npz", packing, "-o", "-"], stdout=appended, check=True)
    assert_same("b.npz", pets)
    assert "label numbers only" in cli("to-csv", "a.npz", "-o", "-").stderr


def test_a_value_that_idx_cannot_hold_is_refused_before_the_first_byte(cli):
    np.save("a.npy", np.full((2, 2, 2), 2**40))
    assert cli("to-idx", "a.npy", "-o", "-", status=1).stdout_bytes == b""


@linux_only
def test_binary_is_not_written_to_a_terminal():
    idxkit.write("a.idx", [1, 2])
    master, terminal = os.openpty()
    with open(master), open(terminal, "w") as stdout:
        done = subprocess.run([*COMMAND, "to-npy", "a.idx", "-o", "-"], stdout=stdout, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"is a terminal" in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [["to-idx", "--gzip", "-o", "-"], ["to-idx", "--gzip", "-o", "b.xz"], ["to-npy", "--json", "-o", "-"]],
)
def test_options_that_could_not_act_are_refused(cli, arguments):
    idxkit.write("a.idx", [1, 2])
    assert not cli(*arguments, "a.idx", status=2).stdout_bytes
    assert list(tree()) == ["a.idx"]


def test_stale_npy_labels_follow_the_overwrite_rules(cli, small_mnist):
    cli("to-npy", "test")
    cli("to-npy", "test", "-o", "a.npy")
    assert "is an input" in cli.error("to-npy", "a.npy", "-o", "a.npy", "--force")
    write("b-labels.npy", "mine")
    assert "b-labels.npy: already exists" in cli.error("to-npy", "test", "-o", "b.npy")
    assert {"t10k.npy", "t10k-labels.npy"} <= set(os.listdir(small_mnist))


def test_each_source_gets_one_line_of_notes(cli):
    for name in "abc":
        np.savez(f"{name}.npz", foo=noise(2, 784), bar=[0, 1])
    lines = cli("to-npz", "a.npz", "b.npz", "--test", "c.npz", "-o", "out.npz").stderr.splitlines()
    notes = 'took "bar" as the labels; took its rows as 28 x 28 images'
    assert [line for line in lines if "took" in line] == [f"{name}.npz: {notes}" for name in "abc"]
