import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idxkit
from idxkit import Dataset, IdxkitError
from idxkit.formats.csv import lines as csv_lines
from tests.helpers import assert_same, noise, tree, write

PIXELS = [f"pixel{i}" for i in range(784)]


@pytest.fixture
def data(drawn):
    return drawn[:12]


def rows_of(data, cell=str):
    return [
        [str(label), *map(cell, image.ravel().tolist())] for image, label in zip(data.images, data.labels, strict=True)
    ]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def last(rows):
    return [row[1:] + row[:1] for row in rows]


def test_output_bytes():
    idxkit.save(Dataset(np.array([[[0, 9], [10, 255]], [[100, 99], [1, 0]]], np.uint8), [5, 300]), "a.csv")
    assert Path("a.csv").read_bytes() == b"5,0,9,10,255\n300,100,99,1,0\n"


def test_output_matches_pandas_and_needs_no_sidecar(drawn):
    idxkit.save(drawn, "a.csv")
    idxkit.save(drawn, "b.csv.gz", header=True)
    frame = drawn.to_pandas()
    assert Path("a.csv").read_text() == frame.to_csv(index=False, header=False, lineterminator="\n")
    assert gzip.decompress(Path("b.csv.gz").read_bytes()).decode() == frame.to_csv(index=False, lineterminator="\n")
    assert list(tree()) == ["a.csv", "b.csv.gz"]


LAYOUTS = {
    "headerless": text,
    "kaggle": lambda rows: text([["label", *PIXELS], *rows]),
    "upper case": lambda rows: text([["LABEL", *map(str.upper, PIXELS)], *rows]),
    "row x column": lambda rows: text([["label", *(f"{r}x{c}" for r in range(1, 29) for c in range(1, 29))], *rows]),
    "openml": lambda rows: text([[f'"{name}"' for name in [*PIXELS, "class"]], *last(rows)]),
    "other label name": lambda rows: text([["Ziffer", *PIXELS], *rows]),
    "label last": lambda rows: text(last(rows)),
    "pandas index": lambda rows: text([["", "label", *PIXELS], *([str(i), *row] for i, row in enumerate(rows))]),
    "index saved twice": lambda rows: text([["", "Unnamed: 0", "label", *PIXELS], *(["1", "1", *row] for row in rows)]),
    "bare array": lambda rows: pd.DataFrame(np.array(rows, int)).to_csv(),
    "bare array, no index": lambda rows: pd.DataFrame(np.array(rows, int)).to_csv(index=False),
    "sorted columns": lambda rows: (
        pd.DataFrame(rows, columns=["label", *PIXELS]).sort_index(axis=1).to_csv(index=False)
    ),
    "one-hot": lambda rows: text([row[1:] + [str(int(row[0] == str(d))) for d in range(10)] for row in rows]),
    "bom and crlf": lambda rows: "\ufeff" + text([["label", *PIXELS], *rows], end="\r\n"),
    "cr": lambda rows: text(rows, end="\r"),
    "semicolons": lambda rows: "sep=;\n" + text(rows, ";"),
    "tabs": lambda rows: text(rows, "\t"),
    "spaces": lambda rows: text(rows, " "),
    "padded": lambda rows: text(rows, ", "),
    "quoted": lambda rows: text([[f'"{cell}"' for cell in row] for row in rows]),
    "trailing separator": lambda rows: text(rows, end=",\n"),
    "no last line end": lambda rows: text(rows)[:-1],
    "blank rows": lambda rows: "\n" + text(rows, end="\n" + "," * 784 + "\n \n"),
    "titles": lambda rows: text([["My digits"], ["Exported", "2024"], [""], ["label", *PIXELS], *rows], ";"),
    "remarks": lambda rows: text([["label", *PIXELS, "remark"], *([*row, "fine"] for row in rows)]),
    "savetxt": lambda rows: text([[f"{float(cell):.18e}" for cell in row] for row in rows]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("block_bytes", [3001, 1 << 19])
def test_every_layout_gives_the_same_dataset(data, layout, block_bytes, monkeypatch):
    monkeypatch.setattr(csv_lines, "BLOCK_BYTES", block_bytes)
    found = idxkit.load(write("a.csv", LAYOUTS[layout](rows_of(data))))
    assert_same(found, data)
    assert found.images.dtype == np.uint8


@pytest.mark.parametrize("scale", [255, 256])
@pytest.mark.parametrize("style", ["{}", "{:.4f}", "{:.18e}", "comma"])
def test_fractions_are_restored(data, scale, style):
    def cell(value):
        return str(value / scale).replace(".", ",") if style == "comma" else style.format(value / scale)

    assert_same(write("a.csv", text(rows_of(data, cell), ";")), data)


def test_unknown_fractions_name_the_options(data):
    write("a.csv", text(rows_of(data, lambda value: str(value / 301))))
    with pytest.raises(IdxkitError, match=r'scale=255.*dtype="float32"'):
        idxkit.load("a.csv")
    np.testing.assert_allclose(idxkit.load("a.csv", dtype="float32").images, data.images / 301, rtol=1e-6)
    np.testing.assert_array_equal(idxkit.load("a.csv", scale=301).images, data.images)


@pytest.mark.parametrize(("header", "id_cells"), [([], []), ([PIXELS], []), ([["id", *PIXELS]], ["img7"])])
def test_unlabelled(data, header, id_cells):
    rows = [id_cells + row[1:] for row in rows_of(data)[:3]]
    found = idxkit.load(write("a.csv", text(header + rows)))
    assert_same(found, Dataset(data.images[:3]))
    assert found.notes == ("took its rows as 28 x 28 images", "has no labels (`labels=` takes them from a file)")


def test_label_last_when_sorted_by_class(drawn):
    data = Dataset(drawn.images[:900], np.repeat([0, 1, 2], [600, 150, 150]))
    assert_same(write("a.csv", text(last(rows_of(data)))), data)


def test_text_labels_stay_text(data):
    rows = [[name, *row[1:]] for name, row in zip(["NA", '"a, b"', "=1+1"] * 4, rows_of(data), strict=True)]
    found = idxkit.load(write("a.csv", text(last(rows))))
    assert [found.class_names[label] for label in found.labels[:3]] == ["NA", "a, b", "=1+1"]


@pytest.mark.parametrize("word", ["n/a", "#DIV/0!", "\uff13"])
def test_a_word_among_number_labels_is_a_mistake(data, word):
    rows = rows_of(data)
    rows[4][0] = word
    with pytest.raises(IdxkitError, match=r"line 6, column 1 .*is not a number.*label_column="):
        idxkit.load(write("a.csv", text([["label", *PIXELS], *rows])))
    assert word in idxkit.load("a.csv", label_column="first").class_names


def test_ambiguity_names_the_option():
    write("a.csv", text(noise(50, 785).astype(str)))
    with pytest.raises(IdxkitError, match=r"neither the first nor the last.*label_column="):
        idxkit.load("a.csv")
    assert idxkit.load("a.csv", label_column="last").labels.tolist() == noise(50, 785)[:, -1].tolist()
    write("b.csv", text([["1"] + ["0"] * 30]))
    with pytest.raises(IdxkitError, match=r"30 columns beside the label do not make a square image.*shape="):
        idxkit.load("b.csv")
    assert idxkit.load("b.csv", shape=(5, 6)).images.shape == (1, 5, 6)
    with pytest.raises(IdxkitError, match="no pixels"):
        idxkit.load(write("c.csv", "ImageId,Label\n1,2\n2,0\n"))


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("256", "256 does not fit uint8.*int16"),
        ("1000", "1000 does not"),
        ("-1", "-1 does not"),
        ("", "the cell is empty"),
        ("2.5", "2.5 does not"),
        ("nan", "'nan' is not a number"),
        ("1O", "'1O' is not a number"),
    ],
)
@pytest.mark.parametrize("row", [0, 500])
def test_a_bad_cell_is_located(drawn, cell, message, row):
    rows = rows_of(drawn[:501])
    rows[row][310] = cell
    write("a.csv", "title\n\n" + text([["label", *PIXELS], *rows]))
    with pytest.raises(IdxkitError, match=rf"a.csv, line {row + 4}, column 311 \(pixel309\): {message}"):
        idxkit.load("a.csv")


@pytest.mark.parametrize("row", [0, 5])
@pytest.mark.parametrize("change", [lambda row: row[:-1], lambda row: [*row, "0"], lambda row: row[:3]])
def test_a_row_of_another_length_is_located(data, row, change):
    rows = rows_of(data)
    rows[row] = change(rows[row])
    with pytest.raises(IdxkitError, match=f"line {row + 1},.*785 are expected"):
        idxkit.load(write("a.csv", text(rows)))


@pytest.mark.parametrize("content", ["", "\n\n", "label,pixel0\n"])
def test_files_without_rows(content):
    with pytest.raises(IdxkitError, match=r"a\.csv: holds no rows of numbers"):
        idxkit.load(write("a.csv", content))


def test_utf_16_is_refused_by_name():
    with pytest.raises(IdxkitError, match="looks like UTF-16 text"):
        idxkit.load(write("a.csv", "1,2,3,4,5\n".encode("utf-16")))


def test_a_stale_sidecar_is_ignored_and_then_removed(data):
    idxkit.save(Dataset(noise(3, 2, 5), [0, 1, 0], ["cat", "dog"]), "a.csv")
    assert list(tree()) == ["a.csv", "a.csv.json"]
    assert_same(write("a.csv", text(rows_of(data))), data)
    idxkit.save(data, "a.csv")
    assert list(tree()) == ["a.csv"]
