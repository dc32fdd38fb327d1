"""Which columns of a table are the label and the pixels, and what its values stand for."""

import json
import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idxkit
from idxkit import Dataset, IdxkitError
from tests.helpers import assert_same, noise, write

PIXELS = [f"pixel{place}" for place in range(784)]


@pytest.fixture
def data(drawn):
    return drawn[:60]


@pytest.fixture
def x(data):
    return data.images.reshape(len(data), -1)


def table(*columns, header=None, fmt="%s"):
    np.savetxt("a.csv", np.column_stack(columns), fmt, ",", header=",".join(header or []), comments="")
    return "a.csv"


def test_label_last_on_white_paper(data, x):
    found = idxkit.load(table(255 - x, data.labels))
    assert_same(found, data.replace(images=255 - data.images))
    assert found.notes == ("took the last column as the label", "took its rows as 28 x 28 images")


def test_binary_pixels_stay_as_they_are(data, x):
    assert_same(table(data.labels, x < 128, fmt="%.4f"), data.replace(images=data.images < 128))


@pytest.mark.parametrize(("change", "fmt"), [(lambda x: x / 127.5 - 1, "%.18e"), (lambda x: x / 255, "%.5g")])
def test_scaled_pixels_are_restored_and_that_is_said(data, x, change, fmt):
    found = idxkit.load(table(data.labels, change(x), fmt=fmt))
    assert_same(found, data)
    assert "restore" in found.notes[-1]


def test_values_that_show_no_pixels_name_their_range(data, x):
    table(data.labels, np.sqrt(x / 255) * 2 - 1, fmt="%.3f")
    with pytest.raises(IdxkitError, match=r"run from -1 to 1.*`range=\(-1, 1\)`"):
        idxkit.load("a.csv")
    found = idxkit.load("a.csv", range=(-1, 1))
    assert np.abs(found.images - np.sqrt(data.images / 255) * 255).max() < 0.6
    with pytest.raises(IdxkitError, match=r"line 1, column 2: -1.000 lies outside the range"):
        idxkit.load("a.csv", range=(0, 1))


def test_a_number_too_large_for_its_type_is_refused(data, x):
    cells = x.astype(float)
    cells[3, 7] = 1e99
    with pytest.raises(IdxkitError, match=r'line 4, column 9: 1e\+99 does not fit float32.*dtype="float64"'):
        idxkit.load(table(data.labels, cells), dtype="float32")


def test_label_wins_over_other_names(data, x):
    found = idxkit.load(table(data.labels // 5, data.labels, x, header=["category", "label", *PIXELS]))
    assert_same(found, data)
    assert 'left out column "category"' in found.notes
    small = idxkit.load(write("b.csv", "a,b,x,y,label\n1,2,3,4,7\n5,6,7,8,2\n"))
    assert (small.images.tolist(), small.labels.tolist()) == ([[[1, 2], [3, 4]], [[5, 6], [7, 8]]], [7, 2])


def test_two_likely_label_columns_are_asked_about(data, x):
    table(data.labels, data.labels // 5, x, header=["class", "target", *PIXELS])
    with pytest.raises(IdxkitError, match=r'column "class" or column "target".*label_column='):
        idxkit.load("a.csv")
    assert_same(idxkit.load("a.csv", label_column="Class"), data)


@pytest.mark.parametrize("first", [0, 1, 500])
def test_a_row_number_is_no_label(data, x, first):
    numbers = np.arange(len(data)) + first
    assert_same(table(numbers, data.labels, x), data)
    assert_same(table(numbers, x, data.labels), data)
    found = idxkit.load(table(numbers, x))
    assert_same(found, data.replace(labels=None))
    assert found.notes[-1].startswith("has no labels")
    assert idxkit.load("a.csv", label_column="first").labels.tolist() == numbers.tolist()


def test_an_empty_last_column_and_a_row_of_units_change_nothing(data, x):
    lines = [",".join(map(str, [label, *row])) for label, row in zip(data.labels, x, strict=True)]
    header = ",".join(["label", *PIXELS])
    assert_same(write("a.csv", "".join(f"{line},\n" for line in lines)), data)
    assert_same(write("a.csv", f"{header},remark\n" + "".join(f"{line},\n" for line in lines)), data)
    assert_same(write("a.csv", "\n".join([header, ",".join(["digit"] + ["grey"] * 784), *lines])), data)


def test_one_hot_columns_first(data, x):
    assert_same(table(np.eye(10, dtype=int)[data.labels], x), data)


def test_a_header_one_name_short(data, x):
    assert_same(table(data.labels, x, header=PIXELS), data)
    assert_same(table(np.arange(len(data)) + 1, data.labels, x, header=["label", *PIXELS]), data)


def test_a_row_that_pandas_took_for_a_header(data, x):
    pd.read_csv(table(data.labels, x)).to_csv("b.csv", index=False)
    assert_same("b.csv", data)


def test_colours_in_either_order(data):
    colour = np.stack([data.images, data.images // 2, 255 - data.images], axis=3)
    for stored in (colour, colour.transpose(0, 3, 1, 2)):
        table(data.labels, stored.reshape(len(data), -1))
        assert_same("a.csv", data.replace(images=colour))
        assert_same(idxkit.load("a.csv", shape=(28, 28, 3)), data.replace(images=colour))


def test_images_that_are_not_square_get_their_shape_suggested(data):
    middles = data.images[:, 6:22, 6:22]
    for images in (data.images[:, :, 4:24], np.dstack([np.roll(middles, step, 0) for step in range(4)])):
        table(data.labels, images.reshape(len(data), -1))
        shape = images.shape[1:]
        with pytest.raises(IdxkitError, match=rf"shape=\({shape[0]}, "):
            idxkit.load("a.csv")
        assert_same(idxkit.load("a.csv", shape=shape), data.replace(images=images))


def test_a_matrix_keeps_its_shape_and_values():
    for matrix in (np.arange(600).reshape(20, 30) - 7, noise(40, 64) / 7.3, np.c_[np.arange(30), noise(30, 6)]):
        np.testing.assert_array_equal(idxkit.load(table(matrix)).images, matrix)


def test_a_column_of_labels_is_no_images():
    with pytest.raises(IdxkitError, match=r"3 uint8 values, which are not images.*labels="):
        idxkit.load(write("a.csv", "5\n0\n4\n"))


def test_a_column_that_names_each_rows_split(data, x):
    usage = ["Training"] * 40 + ["PublicTest"] * 5 + ["PrivateTest"] * 15
    pd.DataFrame({"emotion": data.labels, "pixels": [" ".join(map(str, row)) for row in x], "Usage": usage}).to_csv(
        "fer.csv", index=False
    )
    assert_same("fer.csv", data)
    assert_same(idxkit.load("fer.csv", key="train"), data[:40])
    assert_same(idxkit.load("test", "fer.csv"), data[45:])


@pytest.fixture
def named(data):
    named = data.replace(class_names=list("abcdefghij"))
    idxkit.save(named, "a.csv")
    return named


def test_class_names_survive_sorting_and_xz(named):
    lines = Path("a.csv").read_text().splitlines(keepends=True)
    order = sorted(range(len(lines)), key=lines.__getitem__)
    write("a.csv.xz", lzma.compress("".join(sorted(lines)).encode()))
    Path("a.csv").unlink()
    assert_same("a.csv.xz", named[order])


@pytest.mark.parametrize("is_from_first_release", [False, True])
def test_a_sidecar_does_not_hold_once_the_label_has_moved(named, data, x, is_from_first_release):
    if is_from_first_release:
        facts = json.loads(Path("a.csv.json").read_text())
        del facts["content"]
        write("a.csv.json", json.dumps(facts))
        assert_same("a.csv", named)
    found = idxkit.load(table(x, data.labels))
    assert_same(found.replace(class_names=None), data)


def test_a_sidecar_holds_under_an_added_header_and_over_a_counting_row(named):
    write("a.csv", ",".join(["label", *PIXELS]) + "\n" + Path("a.csv").read_text())
    assert_same("a.csv", named)
    counting = Dataset(np.arange(60, dtype=np.uint8).reshape(3, 4, 5))
    assert_same(idxkit.save(counting, "b.csv"), counting)


def test_a_sidecar_does_not_hold_for_other_rows(named, drawn):
    other = drawn[100:160]
    found = idxkit.load(table(other.labels, other.images.reshape(60, -1)))
    assert_same(found, other)
    assert "written for other content" in found.notes[0]


def test_class_names_do_not_pass_to_other_idx_labels(data):
    idxkit.save(data.replace(class_names=list("abcdefghij")), "a", "idx")
    idxkit.write("a-labels-idx1-ubyte", data.labels[::-1])
    assert idxkit.load("a").class_names is None


@pytest.mark.parametrize("labels", [[0] * 5, [1] * 5, [7], [0], [0, 1, 2], list(range(40)), [300, 5, 2000]])
def test_whatever_is_written_is_read_back(drawn, labels):
    for images in (drawn.images[: len(labels)], noise(len(labels), 28, 28), np.zeros((len(labels), 28, 28), np.uint8)):
        assert_same(idxkit.save(Dataset(images, labels), "a.csv"), Dataset(images, labels))


@pytest.mark.parametrize("dtype", [int, bool])
def test_one_hot_columns_have_the_classes_of_their_names(data, x, dtype):
    labels = np.where(data.labels == 8, 9, data.labels)
    flags = pd.get_dummies(labels, prefix="label", dtype=dtype)
    pd.concat([pd.DataFrame(x, columns=PIXELS), flags], axis=1).to_csv("a.csv", index=False)
    assert_same("a.csv", data.replace(labels=labels))


def test_frames_of_bare_arrays(data, x):
    pixels, labels = pd.DataFrame(x), pd.DataFrame(data.labels)
    pd.concat([pixels, labels], axis=1).to_csv("a.csv", index=False)
    assert_same("a.csv", data)
    pixels.to_csv("X_train.csv", index=False)
    labels.to_csv("y_train.csv", index=False)
    assert_same("X_train.csv", data)


def test_a_matrix_that_counts_keeps_its_first_row():
    matrix = np.arange(60).reshape(3, 20)
    np.testing.assert_array_equal(idxkit.load(table(matrix)).images, matrix)


def test_a_column_whose_name_is_no_labels(data, x):
    assert idxkit.load(table(x, np.arange(60) % 5, header=[*PIXELS, "fold"])).labels is None


def test_missing_labels_are_no_class():
    head = "@relation r\n" + "".join(f"@attribute p{n} real\n" for n in range(4)) + "@attribute class {a,b}\n@data\n"
    assert idxkit.load(write("a.arff", head + "1,2,3,4,?\n" * 3)).labels is None
    with pytest.raises(IdxkitError, match=r"line 9.*the label is missing"):
        idxkit.load(write("a.arff", head + "1,2,3,4,a\n1,2,3,4,?\n"))
    found = idxkit.load(write("a.csv", "label,a,b,c,d\ncat,1,2,3,4\nNA,1,2,3,4\n"))
    assert "may mark a missing label" in found.notes[-1]


def test_a_nan_among_fractions_is_located(data, x):
    cells = x / 255
    cells[2, 5] = np.nan
    with pytest.raises(IdxkitError, match="line 3, column 7: 'nan' is not a number"):
        idxkit.load(table(data.labels, cells))


def test_a_count_of_pixels_that_is_square_by_chance(drawn):
    images = drawn.images[:200, 6:22, 2:27]
    with pytest.raises(IdxkitError, match="look like 16 x 25"):
        idxkit.load(table(drawn.labels[:200], images.reshape(200, -1)))
