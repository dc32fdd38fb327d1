"""Folders and archives: what in them is the dataset, its labels and its splits."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import idxkit
from idxkit import IdxkitError
from tests.helpers import assert_same, write


@pytest.fixture
def train(drawn):
    return drawn[:60]


@pytest.fixture
def test(drawn):
    return drawn[60:90]


def pictures(data, name):
    for row, (image, label) in enumerate(zip(data.images, data.labels, strict=True)):
        path = Path(name.format(row=row, label=label))
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)


def by_class(data):
    return data[np.argsort(data.labels, kind="stable")]


def four_files(train, test):
    idxkit.save(train, "set/MNIST/raw/train", "idx", compress=True)
    idxkit.save(train, "set/MNIST/raw/train", "idx")
    idxkit.save(test, "set/MNIST/raw/t10k", "idx")


def two_tables(train, test):
    idxkit.save(train, "set/digits_train.csv", header=True)
    idxkit.save(test, "set/digits_test.csv.gz")
    write("set/sample_submission.csv", "ImageId,Label\n1,0\n")
    pictures(train[:2], "set/preview{row}.png")


def four_tables(train, test):
    for name, data in (("Train", train), ("Test", test)):
        Path("set").mkdir(exist_ok=True)
        np.savetxt(f"set/my{name}Images {len(data)}x784.csv", data.images.reshape(len(data), -1), "%d", ",")
        np.savetxt(f"set/my{name}Label {len(data)}x1.csv", data.labels, "%d")


def shards(train, test):
    for number in range(2):
        idxkit.save(train[30 * number : 30 * number + 30], f"set/data/train-0000{number}-of-00002.parquet")
    idxkit.save(test, "set/data/test-00000-of-00001.parquet")


def flat_pictures(train, test):
    for name, data in (("train", train), ("test", test)):
        pictures(data, f"set/{name}/{{row}}.png")
        write(f"set/{name}.csv", "file,digit\n" + "".join(f"{row}.png,{y}\n" for row, y in enumerate(data.labels)))


def keras(train, test):
    idxkit.save(train, "set/inner/keras.npz", test=test)


@pytest.mark.parametrize("make", [four_files, two_tables, four_tables, shards, flat_pictures, keras])
@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_a_source_with_splits(train, test, make, packing):
    make(train, test)
    write("set/README.txt", "Digits, 2024\n")
    source = shutil.make_archive("packed", packing, ".", "set") if packing else "set"
    assert_same(idxkit.load("train", source), train)
    assert_same(idxkit.load("test", source), test)
    assert_same(idxkit.load(source, key="t10k"), test)
    whole = idxkit.load(source)
    assert_same(whole, train)
    assert whole.notes[0] == 'took its train split (`key="test"` takes another)'
    with pytest.raises(IdxkitError, match=r"has no val split.*train, test"):
        idxkit.load("val", source)


def test_split_folders_number_their_classes_alike(train):
    pictures(train[:4], "f/train/cat/{row}.png")
    pictures(train[:4], "f/train/dog/{row}.png")
    pictures(train[:3], "f/test/dog/{row}.png")
    found = idxkit.load("test", "f")
    assert (found.labels.tolist(), found.class_names) == ([1, 1, 1], ["cat", "dog"])


def test_folders_that_are_no_classes(train, test):
    pictures(train, "top/PngData/{row}.png")
    assert_same("top", train.replace(labels=None))
    assert idxkit.load("top", class_names=["other", "PngData"]).labels.tolist() == [1] * 60
    pictures(train, "f/train/{row}.png")
    pictures(test, "f/test/{row}.png")
    assert_same("f", train.replace(labels=None))
    assert_same(idxkit.load("f", key="test"), test.replace(labels=None))


def test_a_class_may_be_called_train(train):
    for name in ("bus", "train", "tram"):
        pictures(train[:2], f"f/{name}/{{row}}.png")
    assert idxkit.load("f").class_names == ["bus", "train", "tram"]


def test_labels_in_file_names(train):
    pictures(train, "f/id_{row}_label_{label}.png")
    assert "`label_pattern=`" in idxkit.load("f").notes[0]
    assert_same(idxkit.load("f", label_pattern=r"label_(\d)"), train)


def test_a_table_among_flat_pictures(train):
    pictures(train, "f/s{row}.png")
    rows = [f"s{row}.png,{label}\n" for row, label in enumerate(train.labels)]
    write("f/labels.csv", "".join(rows[::-1]))
    assert_same("f", train)


def test_the_training_table_does_not_label_numbered_test_pictures(train, test):
    pictures(train, "f/train/{row}.png")
    pictures(test, "f/test/{row}.png")
    write("f/labels.csv", "id,label\n" + "".join(f"{row},{label}\n" for row, label in enumerate(train.labels)))
    assert_same(idxkit.load("train", "f"), train)
    assert idxkit.load("test", "f").labels is None


def test_a_file_for_each_class(train):
    for label in range(10):
        idxkit.save(train.images[train.labels == label], f"f/digit{label}.npy")
    assert "`label_pattern=`" in idxkit.load("f").notes[-1]
    assert_same(idxkit.load("f", label_pattern=r"(\d)"), by_class(train))
    assert len(idxkit.load("f", key="digit3.npy")) == train.class_counts()[3]


def test_a_missing_shard_is_refused(train, test):
    shards(train, test)
    Path("set/data/train-00001-of-00002.parquet").unlink()
    with pytest.raises(IdxkitError, match=r"has 1 shards.*names say 2"):
        idxkit.load("set")


def test_an_archive_of_class_folders_on_standard_input(cli, train):
    pictures(train, "digits/{label}/{row}.png")
    cli("to-npz", "-", "-o", "a.npz", stdin=Path(shutil.make_archive("a", "zip", ".", "digits")).read_bytes())
    assert_same("a.npz", by_class(train))


@pytest.mark.parametrize("figures", [1, 8])
def test_a_projects_figures_do_not_hide_its_data(train, figures):
    idxkit.save(train, "project/digits.npz")
    pictures(train[:figures], "project/images/{row}.png")
    pictures(train[:figures], "project/results/{row}.png")
    assert_same("project", train)


def test_a_projects_figures_do_not_hide_its_class_folders(train):
    pictures(train, "project/dataset/{label}/{row}.png")
    pictures(train[:2], "project/docs/{row}.png")
    assert_same("project", by_class(train))


def test_a_file_beside_class_folders_is_said(train, test):
    pictures(train, "f/{label}/{row}.png")
    idxkit.save(test, "f/copy.npz")
    found = idxkit.load("f")
    assert_same(found, by_class(train))
    assert "not copy.npz" in found.notes[0]


def test_folders_that_are_parts_are_no_classes(train):
    pictures(train[:30], "f/images_part_1/a{row}.png")
    pictures(train[30:], "f/images_part_2/b{row}.png")
    names = [f"{letter}{row}" for letter in "ab" for row in range(30)]
    write("f/metadata.csv", "image_id,dx\n" + "".join(f"{n},{y}\n" for n, y in zip(names, train.labels, strict=True)))
    assert_same("f", train)


def test_a_file_for_the_class_train_is_no_split(train):
    for name in ("cat", "dog", "train"):
        idxkit.save(train.images[:5], f"f/bitmap_{name}.npy")
    assert idxkit.load("f", label_pattern=r"bitmap_(\w+)").class_names == ["cat", "dog", "train"]


def test_an_unreadable_training_file_is_named(test):
    idxkit.save(test, "f/mnist_test.csv")
    write("f/mnist_train.csv", "version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(IdxkitError, match=r"mnist_train\.csv.*Git LFS pointer"):
        idxkit.load("f")


@pytest.mark.parametrize(("learn", "score"), [("a_train_valid.amat", "a_test.amat"), ("usps", "usps.t")])
def test_other_names_for_splits(train, test, learn, score):
    idxkit.save(train, f"f/{learn}", "csv")
    idxkit.save(test, f"f/{score}", "csv")
    assert_same(idxkit.load("train", "f"), train)
    assert_same(idxkit.load("test", "f"), test)


@pytest.mark.parametrize("key", ["two", "two-train-images-idx3-ubyte"])
def test_one_key_chooses_a_dataset_for_every_split(train, test, key):
    for name, data in {"one-train": test, "one-test": train, "two-train": train, "two-test": test}.items():
        idxkit.save(data, f"f/{name}", "idx")
    assert_same(idxkit.load("train", "f", key=key), train)
    assert_same(idxkit.load("test", "f", key=key), test)


def test_a_path_may_lead_into_an_archive(train):
    idxkit.save(train.images, "set/in/a.npy")
    np.savetxt("set/answers.txt", train.labels, "%d")
    shutil.make_archive("set", "zip", "set")
    assert_same(idxkit.load("set.zip/in/a.npy", labels="set.zip/answers.txt"), train)


def test_a_pattern_joins_nested_folders(train):
    for name in ("greek/alpha", "greek/beta", "latin/a", "latin/b"):
        pictures(train[:2], f"f/{name}/{{row}}.png")
    found = idxkit.load("f", label_pattern=r"(\w+/\w+)/\d")
    assert found.class_names == ["greek/alpha", "greek/beta", "latin/a", "latin/b"]


def test_one_table_for_the_pictures_of_both_splits(train, test):
    rows = ["file_name,label\n"]
    for name, data in (("train", train), ("test", test)):
        pictures(data, f"f/{name}/s{{row}}.png")
        rows += [f"{name}/s{row}.png,{label}\n" for row, label in enumerate(data.labels)]
    write("f/metadata.csv", "".join(rows))
    assert_same(idxkit.load("train", "f"), train)
    assert_same(idxkit.load("test", "f"), test)


def test_an_empty_picture_is_left_out_and_said(train):
    pictures(train, "f/{label}/{row}.png")
    write("f/3/broken.png", "")
    found = idxkit.load("f")
    assert_same(found, by_class(train))
    assert "broken.png" in found.notes[0]


@pytest.mark.parametrize(
    ("name", "header"), [("f.csv", "ImageId,Label"), ("f/split.csv", "file,split"), ("labels.csv", "id,label")]
)
def test_tables_that_are_not_these_pictures_labels(train, name, header):
    pictures(train, "f/{row}.png")
    write(name, header + "\n" + "".join(f"{row},{row % 2}\n" for row in range(60)))
    assert idxkit.load("f").labels is None


def test_parquet_partitioned_by_label(train):
    pytest.importorskip("pyarrow")
    train.to_pandas().to_parquet("f", partition_cols=["label"])
    assert_same("f", by_class(train))


def test_numbered_files_with_their_own_labels_are_joined(train):
    for number in range(3):
        idxkit.save(train[20 * number : 20 * number + 20], f"f/mnist_train_{number + 1}.csv")
    assert_same("f", train)


@pytest.mark.parametrize(("second", "words"), [("part_3.csv", "names say 3"), ("part_2.csv", "Git LFS pointer")])
def test_a_part_that_is_missing_or_unreadable_is_refused(train, second, words):
    idxkit.save(train, "f/part_1.csv")
    write(f"f/{second}", "version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(IdxkitError, match=words):
        idxkit.load("f")


@pytest.mark.parametrize("suffix", ["npy", "txt"])
def test_a_file_for_each_image(train, suffix):
    for row, (image, label) in enumerate(zip(train.images, train.labels, strict=True)):
        Path(f"f/{label}").mkdir(parents=True, exist_ok=True)
        (np.save if suffix == "npy" else np.savetxt)(f"f/{label}/{row}.{suffix}", image)
    assert_same(idxkit.load("f", label_pattern=r"(\d)/"), by_class(train))


def test_a_word_among_numbered_classes_is_no_class(train, test):
    pictures(train, "f/{label}/{row}.png")
    pictures(test, "f/test/{row}.png")
    pictures(test, "f/samples/{row}.png")
    assert_same("f", by_class(train))
    assert "samples" in idxkit.load("f").notes[1]
    assert_same(idxkit.load("test", "f"), test.replace(labels=None))


def test_parts_that_each_have_class_folders(train):
    pictures(train[:30], "f/part0/{label}/{row}.png")
    pictures(train[30:], "f/part1/{label}/{row}.png")
    assert idxkit.load("f").labels.tolist() == [*by_class(train[:30]).labels, *by_class(train[30:]).labels]


@pytest.mark.parametrize(("folder", "labels"), [("X", "y.txt"), ("train", "train_labels.txt")])
def test_a_bare_column_beside_numbered_pictures(train, folder, labels):
    pictures(train, f"f/{folder}/{{row}}.png")
    np.savetxt(f"f/{labels}", train.labels, "%d")
    assert_same("f", train)


def test_a_table_beside_an_archive_of_pictures(train):
    pictures(train, "loose/s{row}.png")
    shutil.make_archive("f/train", "zip", "loose")
    flags = [",".join([f"s{row}.png", *map(str, hot)]) for row, hot in enumerate(np.eye(10, dtype=int)[train.labels])]
    write("f/train.csv", "\n".join(["filename,0,1,2,3,4,5,6,7,8,9", *flags]))
    assert_same("f", train)


def test_an_archive_for_each_class(train):
    pictures(train, "loose/{label}/s{row}.png")
    for label in range(10):
        shutil.make_archive(f"f/{label}", "zip", f"loose/{label}")
    assert_same(idxkit.load("f", label_pattern=r"(\d)\.zip"), by_class(train))
