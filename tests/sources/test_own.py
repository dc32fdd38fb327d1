"""A user's own source as the dataset, and the split that a job takes from a source."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import idxkit
from tests.helpers import assert_same, tree


@pytest.fixture
def keras(drawn):
    return str(idxkit.save(drawn[:200], "keras.npz", test=drawn[200:250]))


@pytest.mark.parametrize("given", [["--dataset", "keras.npz"], ["--train", "keras.npz"]])
@pytest.mark.parametrize("test", [[], ["--test", "keras.npz"]])
def test_training_is_scored_on_the_sources_own_test_split(cli, keras, given, test):
    facts = cli.json("svm-fit", *given, *test)
    assert (facts["rows"], sum(map(sum, facts["confusion_matrix"]))) == (200, 50)


def test_scoring_on_the_training_rows_is_said(cli, drawn):
    idxkit.save(drawn[:100], "a.npz")
    assert "the rows that it is trained on" in cli("svm-fit", "--train", "a.npz", "--test", "a.npz").stderr


def test_every_command_takes_a_path_as_the_dataset(cli, keras, drawn):
    cli("to-csv", "test", "--dataset", keras)
    assert_same("data/keras/test.csv", drawn[200:250])
    cli("svm-fit", "--dataset", keras)
    assert cli.json("evaluate", "--dataset", keras)["rows"] == 50
    assert cli.json("evaluate", keras, "--model", "data/keras/keras.pkl")["rows"] == 50
    assert len(cli.json("predict", "test", "--dataset", keras)) == 50
    assert cli.json("info", "--dataset", keras)["shape"] == [200, 28, 28]
    assert cli.json("verify", "--dataset", keras)["ok"]


def test_a_folder_in_the_data_dir_is_not_confused_by_its_outputs(cli, drawn):
    idxkit.save(drawn[:100], "data/mine/train", "images")
    idxkit.save(drawn[100:130], "data/mine/test", "images")
    for command in ("to-csv", "to-idx", "to-images"):
        cli(command, "train", "--max", 20, "--dataset", "mine")
    assert cli.json("svm-fit", "--dataset", "mine")["rows"] == 100
    assert_same(idxkit.load("test", "mine"), drawn[100:130])


def test_a_pickle_of_data_is_not_taken_for_the_latest_model(cli, drawn):
    Path("data/mine").mkdir(parents=True)
    Path("data/mine/train.pkl").write_bytes(pickle.dumps((drawn.images[:100], drawn.labels[:100])))
    cli("svm-fit", "--dataset", "mine")
    shutil.copy("data/mine/train.pkl", "data/mine/test.pkl")
    assert Path(cli.json("evaluate", "--dataset", "mine")["model"]).name == "mine.pkl"


def test_a_path_still_means_itself_once_it_has_outputs(cli, drawn):
    idxkit.save(drawn[:100], "mine/train.npz")
    cli("to-csv", "train", "--max", 20, "--dataset", "mine")
    assert len(idxkit.load("train", "mine")) == 100


def test_a_source_named_like_a_known_dataset_keeps_out_of_its_folder(cli, keras, small_mnist):
    before = tree(small_mnist)
    shutil.copy(keras, "mnist.npz")
    cli("to-csv", "train", "--dataset", "mnist.npz")
    assert tree(small_mnist) == before
    assert Path("data/mnist-own/train.csv").exists()


def test_a_dataset_without_test_labels_is_scored_on_a_hold_out(cli, drawn):
    idxkit.save(drawn[:100], "kaggle/train.csv", header=True)
    idxkit.save(drawn[100:130].replace(labels=None), "kaggle/test.csv", header=True)
    assert "held out" in cli.json("svm-fit", "--dataset", "kaggle")["test"]


def test_what_is_no_dataset(cli, drawn):
    idxkit.save(drawn[:20], "a.npz")
    assert "has no splits" in cli.error("info", "train", "--dataset", "a.npz")
    assert "there is no dataset 'nothing'" in cli.error("info", "--dataset", "nothing", status=2)


def test_options_act_on_a_known_split(cli, small_mnist):
    assert cli.json("info", "train", "--size", "14x14")["shape"] == [600, 14, 14]
    assert cli.json("info", "train", "--label-column", "none")["classes"] is None
    assert cli.json("svm-fit", "--size", "14x14", "--transpose")["accuracy"] > 0.8
    assert "--key" in cli.error("info", "train", "--key", "test", status=2)


def test_verify_and_diff_cover_every_split(cli, keras, drawn):
    arrays = dict(np.load(keras))
    np.savez("other.npz", **arrays | {"x_test": 255 - arrays["x_test"]})
    assert "in the test split" in cli("diff", keras, "other.npz", status=1).stdout
    cli("diff", keras, "other.npz", "--key", "train")
    np.savez("short.npz", **arrays | {"y_test": arrays["y_test"][1:]})
    assert "short.npz (test): " in cli.error("verify", "short.npz")


def test_outputs_in_a_datasets_folder_are_no_part_of_it(cli, drawn):
    for split, data in (("train", drawn[:100]), ("test", drawn[100:130])):
        idxkit.save(data, f"data/mine/x_{split}.npy")
    cli("to-npy", "train", "--max", 20, "--dataset", "mine")
    cli("to-images", "train", "--max", 20, "--dataset", "mine")
    cli("svm-fit", "--dataset", "mine")
    cli("evaluate", "--dataset", "mine", "--plots", "data/mine/figures")
    assert_same(idxkit.load("train", "mine"), drawn[:100])


@pytest.mark.parametrize("option", ["--key test", "--label-column last", "--label-pattern (a)", "--scale 255"])
def test_an_option_must_act_on_one_of_several_sources(cli, drawn, option):
    for name in ("a.npz", "b.npz"):
        idxkit.save(drawn[:20], name)
    assert option.split()[0] in cli.error("to-npz", "a.npz", "b.npz", *option.split(), "-o", "c.npz", status=2)


def test_numbers_scored_as_named_classes_are_said(cli, drawn):
    idxkit.save(drawn[:100].replace(class_names=list("abcdefghij")), "named.npz")
    idxkit.save(drawn[100:130], "plain.npz")
    assert '0 is "a"' in cli("svm-fit", "--train", "named.npz", "--test", "plain.npz").stderr
