"""Saving over an earlier output: what goes with it, and what is never touched."""

import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import idxkit
from idxkit import Dataset, IdxkitError
from tests.helpers import assert_same, noise, tree, write

GREY = Dataset(noise(3, 4, 4), [0, 1, 1], ["cat", "dog"])
OTHERS = {
    "colour": Dataset(noise(3, 4, 4, 3), [1, 0, 0]),
    "floats": Dataset(noise(3, 4, 4, dtype="float32") / 3, [1, 0, 300]),
    "unlabelled": Dataset(noise(3, 4, 4, seed=1)),
    "same images": Dataset(GREY.images, [1, 1, 0]),
}


@pytest.mark.parametrize("kind", OTHERS)
@pytest.mark.parametrize("packed_first", [False, True])
@pytest.mark.parametrize("packed_second", [False, True])
def test_a_stems_earlier_files_go_with_it(kind, packed_first, packed_second):
    idxkit.save(GREY, "o/x", "idx", compress=packed_first)
    idxkit.save(OTHERS[kind], "o/x", "idx", compress=packed_second)
    assert_same("o/x", OTHERS[kind])
    assert len(os.listdir("o")) == (1 if kind == "unlabelled" else 2)


def test_stale_files_go_only_with_force_and_never_if_they_are_inputs(cli):
    idxkit.save(GREY, "o/x", "idx"), idxkit.save(OTHERS["colour"], "colour.npz")
    before = tree()
    assert "--force" in cli.error("to-idx", "colour.npz", "--gzip", "-o", "o/x")
    assert "never overwritten" in cli.error("to-idx", "o/x", "--max", 2, "--gzip", "-o", "o/x", "--force")
    assert tree() == before


def test_a_packed_copy_of_the_same_data_may_lie_beside_it(cli):
    idxkit.save(GREY, "o/x", "idx")
    before = tree()
    assert_same(cli.json("to-idx", "o/x", "--gzip", "-o", "o/x")["path"], GREY)
    assert before.items() < tree().items()


def test_other_stems_are_left_alone():
    for stem in ("t10k", "test-2", "my-test"):
        idxkit.save(GREY, stem, "idx")
    before = tree()
    idxkit.save(OTHERS["colour"], "test", "idx", compress=True)
    assert before.items() < tree().items()
    assert_same("./test", OTHERS["colour"])


@pytest.mark.parametrize(("theirs", "kind"), [("x-labels.idx1-ubyte", "unlabelled"), ("x-images.idx3-ubyte", "colour")])
def test_a_file_of_another_spelling_that_would_be_mixed_in_is_named(theirs, kind):
    idxkit.write(theirs, [0, 0, 0])
    with pytest.raises(IdxkitError, match=f"together with {theirs}"):
        idxkit.save(OTHERS[kind], "x", "idx")
    assert list(tree()) == [theirs]


def test_another_programs_json_file_is_no_sidecar(drawn):
    write("a.csv.json", '{"made by": "idxkit"}')
    with pytest.raises(IdxkitError, match="another program's file"):
        idxkit.save(GREY, "a.csv")
    idxkit.save(drawn[:9], "a.csv")
    assert json.loads(Path("a.csv.json").read_text()) == {"made by": "idxkit"}


PICTURES = Dataset(noise(12, 4, 4), np.arange(12) % 2 * 7)
USERS_WORK = {
    "dated picture": lambda: shutil.copy("t/7/01.png", "t/7/20240101.png"),
    "next number": lambda: shutil.copy("t/7/01.png", "t/7/12.png"),
    "number of another class": lambda: shutil.copy("t/0/00.png", "t/7/00.png"),
    "relabelled": lambda: os.rename("t/0/00.png", "t/7/00.png"),
    "edited": lambda: Image.new("L", (4, 4)).save("t/0/00.png"),
    "new class": lambda: shutil.copytree("t/7", "t/8"),
    "loose picture": lambda: shutil.copy("t/7/01.png", "t/01.png"),
    "deeper": lambda: write("t/7/more/01.png", "x"),
    "notes": lambda: write("t/7/notes.txt", "x"),
    "hidden": lambda: write("t/.git/HEAD", "x"),
    "no sidecar": lambda: os.remove("t/idxkit.json"),
}


@pytest.mark.parametrize("work", USERS_WORK)
def test_a_folder_with_the_users_work_in_it_is_not_replaced(work):
    idxkit.save(PICTURES, "t")
    USERS_WORK[work]()
    before = tree()
    with pytest.raises(IdxkitError, match="did not write"):
        idxkit.save(GREY, "t")
    assert tree() == before


@pytest.mark.parametrize("old", [PICTURES, Dataset(PICTURES.images)])
def test_litter_deletions_and_copying_leave_a_folder_ours(old):
    idxkit.save(old, "first")
    shutil.copytree("first", "t", copy_function=shutil.copyfile)
    next(Path("t").rglob("03.png")).unlink()
    for folder in ("t", next(Path("t").rglob("01.png")).parent):
        for name in (".DS_Store", "desktop.ini", "Thumbs.db", "._01.png"):
            write(Path(folder, name), "x")
    assert_same(idxkit.save(GREY, "t"), GREY)


@pytest.mark.parametrize("work", [None, *USERS_WORK])
def test_a_folder_from_the_first_release_is_replaced_only_if_untouched(work):
    idxkit.save(PICTURES, "t")
    write("t/idxkit.json", '{"idxkit": 1, "folders": {"0": 0, "7": 7}}')
    assert_same("t", PICTURES)
    if work is None:
        assert_same(idxkit.save(GREY, "t"), GREY)
        return
    time.sleep(0.02)  # file times move in ticks
    USERS_WORK[work]()
    with pytest.raises(IdxkitError, match="did not write"):
        idxkit.save(GREY, "t")


@pytest.mark.parametrize(("name", "option"), [("a.npz", "header"), ("a.csv", "compress"), ("folder", "divide_by")])
def test_an_option_of_another_format_is_refused(name, option):
    with pytest.raises(IdxkitError, match=f"`{option}=` does not apply"):
        idxkit.save(GREY, name, **{option: 1})


@pytest.mark.parametrize("name", ["cat", "x/x.idx", "train-images.idx", "imgs.idx", "imagenet.idx.gz", "labelled.idx"])
def test_a_name_that_looks_like_part_of_the_layout_is_read_back(name):
    assert_same(idxkit.save(GREY, name), GREY)


def test_short_names_keep_their_own_labels():
    other = GREY.replace(labels=[1, 0, 0])
    idxkit.save(GREY, "x-images.idx"), idxkit.save(other, "x.idx")
    assert_same("x-images.idx", GREY), assert_same("x.idx", other)


def test_a_stem_with_two_different_pairs_is_not_guessed_at():
    idxkit.save(GREY, "x", "idx"), idxkit.save(OTHERS["unlabelled"].replace(labels=[0, 0, 0]), "x-images-idx3-ubyte.gz")
    with pytest.raises(IdxkitError, match=r"x-images-idx3-ubyte or x-images-idx3-ubyte\.gz, which differ"):
        idxkit.load("x")


@pytest.mark.parametrize("divisor", [0, -1, 2.5, float("nan"), "255"])
def test_a_divisor_that_could_not_be_undone_is_refused(divisor):
    with pytest.raises(IdxkitError, match="positive whole number"):
        idxkit.save(GREY, "a.csv", divide_by=divisor)
    assert_same(idxkit.save(GREY, "a.csv", divide_by=255.0), GREY)


@pytest.mark.parametrize(
    ("first", "labelled", "second"),
    [
        ("x", False, "x-images-idx3-ubyte.gz"),
        ("x", False, "x.idx"),
        ("x.idx", False, "x"),
        ("x.idx", False, "x.idx.gz"),
        ("x-images.idx3-ubyte", True, "x-images-idx3-ubyte"),
    ],
)
def test_new_labels_never_attach_to_other_images(first, labelled, second):
    other = OTHERS["unlabelled"]
    idxkit.save(other.replace(labels=[1, 0, 0]) if labelled else other, first, "idx")
    before = tree()
    with pytest.raises(IdxkitError, match="would also be read as the labels of x"):
        idxkit.save(GREY, second, "idx")
    assert tree() == before


@pytest.mark.parametrize("work", ["dated picture", "number of another class"])
def test_a_copied_folder_from_the_first_release_still_shows_added_pictures(work):
    idxkit.save(PICTURES, "t")
    USERS_WORK[work]()
    write("t/idxkit.json", '{"idxkit": 1, "folders": {"0": 0, "7": 7}}')  # newest, as a copy may leave it
    with pytest.raises(IdxkitError, match="did not write"):
        idxkit.save(GREY, "t")
