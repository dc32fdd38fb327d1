import pickle

import numpy as np
import pandas as pd
import pytest

from idxkit import Dataset, IdxkitError
from idxkit.dataset import rows
from tests.helpers import assert_same, noise
from tests.samples import DATASETS


@pytest.fixture
def pets():
    return Dataset(noise(4, 2, 3), ["dog", "cat", "dog", "dog"], name="pets", notes=["a note"])


def test_text_labels_are_numbered(pets):
    assert (pets.labels.tolist(), pets.class_names) == ([1, 0, 1, 1], ["cat", "dog"])
    assert pets.class_counts() == {0: 1, 1: 3}


def test_stored_names_that_are_one_name_are_one_class():
    data = Dataset(noise(4, 1, 1), [0, 1, 2, -1], ["e\u0301 ", "a", "\u00e9"])
    assert (data.labels.tolist(), data.class_names) == ([0, 1, 0, -1], ["\u00e9", "a", ""])
    assert data[:2].notes == ("made one class of the labels that share a name: \u00e9",)


@pytest.mark.parametrize("names", [["Cat", "cat"], ["cat", "cat."], ["a", "a."]])
def test_names_that_look_alike_stay_apart_with_one_remark(names):
    data = Dataset(noise(2, 1, 1), names)[::-1].replace(name="other")
    assert data.labels.tolist() == [1, 0]
    (remark,) = data.notes
    assert remark.endswith(f'keeps them apart: "{names[0]}" and "{names[1]}"')
    assert data.replace(class_names=["A", "a"]).notes == ()


@pytest.mark.parametrize(
    ("labels", "message"),
    [([1], "2 images but 1 labels"), ([0.5, 1], "whole numbers"), ([np.nan, 1], "whole"), ([2.0**63, 1], "whole")],
)
def test_wrong_labels_are_refused(labels, message):
    with pytest.raises(IdxkitError, match=message):
        Dataset(noise(2, 2, 2), labels)


def test_replace_changes_only_what_it_is_given(pets):
    renamed = pets.replace(name="other")
    assert_same(renamed, pets)
    assert (renamed.name, renamed.notes, pets.name) == ("other", ("a note",), "pets")
    bare = pets.replace(labels=None, class_names=None)
    assert_same(bare, Dataset(pets.images))
    assert bare.class_counts() == {}


@pytest.mark.parametrize(
    ("index", "rows"), [(slice(None, None, -2), [3, 1]), ([2, -1], [2, 3]), (1, [1]), ([True, False] * 2, [0, 2])]
)
def test_rows_are_chosen_with_their_labels(pets, index, rows):
    assert_same(pets[index], Dataset(pets.images[rows], pets.labels[rows], pets.class_names))


@pytest.mark.parametrize(("block_bytes", "lengths"), [(1, [1, 1, 1, 1]), (18, [3, 1]), (24, [4])])
def test_blocks_cover_every_row(pets, block_bytes, lengths):
    images, labels = zip(*pets.blocks(block_bytes), strict=True)
    assert [len(block) for block in images] == lengths
    assert_same(Dataset(np.concatenate(images), np.concatenate(labels), pets.class_names), pets)


def test_pickles_find_the_class_by_its_packages_name():
    assert pickle.loads(b"cidxkit.dataset\nDataset\n.") is Dataset


@pytest.mark.parametrize("kind", DATASETS)
def test_pandas_and_back(kind):
    assert_same(Dataset.from_pandas(DATASETS[kind].to_pandas()), DATASETS[kind])


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": [1]}, {"label": "digit"}, "no column 'digit'"),
        ({"a": [np.nan]}, {}, "missing values"),
        ({"a": [1], "b": [2]}, {}, "2 pixel columns fit no known shape"),
    ],
)
def test_a_table_that_is_no_dataset(columns, options, message):
    with pytest.raises(IdxkitError, match=message):
        Dataset.from_pandas(pd.DataFrame(columns), **options)


def test_mapped_rows_are_read_in_parts(monkeypatch):
    monkeypatch.setattr(rows, "MAPPED_BYTES", 30)
    images, sizes = np.arange(120, dtype=np.uint8).reshape(20, 2, 3), []

    def turned(block):
        sizes.append(len(block))
        return block.swapaxes(1, 2)

    np.testing.assert_array_equal(rows.MappedRows(images, turned)[slice(3, 20)], images[3:].swapaxes(1, 2))
    assert max(sizes) == 5
