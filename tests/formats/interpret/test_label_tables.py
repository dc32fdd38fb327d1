import unicodedata

import numpy as np
import pytest

from idxkit.errors import DataError, UsageError
from idxkit.formats.contents import Cell, Cells, Matrix, Table
from idxkit.formats.interpret.label_tables import column_values, labels_by_pattern, labels_in_table, names_the_pictures

ABC = ["a.png", "b.png", "c.png"]
NUMBERED = ["1.png", "2.png", "3.png"]


def number(cell):
    try:
        return float(cell)
    except ValueError:
        return np.nan


class Text(Table):
    """Rows are parted by spaces. A first row of words is a header only if numbers stand under it."""

    name = "t.csv"

    def __init__(self, text):
        self.cells = np.array([line.split(",") for line in text.split(" ")])
        numbers = np.vectorize(number)(self.cells)
        if np.isnan(numbers[0]).all() and (~np.isnan(numbers[1:])).all(axis=0).any() and len(numbers) > 1:
            self.header, self.cells, numbers = self.cells[0].tolist(), self.cells[1:], numbers[1:]
        self.numbers, self.shape = numbers, numbers.shape
        words = np.isnan(numbers)
        self.first_words = {int(at): words[:, at].argmax() for at in np.flatnonzero(words.any(axis=0))}

    def blocks(self):
        return (Cells(self.numbers[start : start + 2]) for start in range(0, self.shape[0], 2))

    def text(self, column):
        return self.cells[:, column]

    def cell(self, row, column):
        return Cell(f"t.csv, row {row}, column {column}", str(self.cells[row, column]))


@pytest.mark.parametrize(
    ("text", "values", "dtype"),
    [
        ("7 2.0 1e2", [7, 2, 100], "uint8"),
        ("-1 300", [-1, 300], "int16"),
        ("cat dog NA", ["cat", "dog", "NA"], "<U3"),
        ("0 1 2 3 4 5 6 7 8 9 A B", list("0123456789AB"), "<U1"),
        ("0 0 1 1 2 2 ten ten", ["0", "0", "1", "1", "2", "2", "ten", "ten"], "<U3"),
        ("1 A 2 B", list("1A2B"), "<U1"),
    ],
)
def test_a_column_is_whole_numbers_or_text(text, values, dtype):
    found = column_values(Text(text), 0, confirmed=False)
    assert (found.tolist(), found.dtype) == (values, dtype)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("1,0 ,0 2,0", "row 1, column 0: the label is empty"),
        ("1 2 2.5", "row 2, column 0: the label 2.5 is not a whole number"),
        ("1 1e300", "row 1, column 0: the label 1e300 is not a whole number"),
        ("1 2 x 3 4", "row 2, column 0: the label 'x' is not a number.*label_column="),
        ("1 2 3 4 5 n/a n/a", "row 5, column 0: the label 'n/a' is not a number"),
        ("1 n/a n/a 2", "row 1, column 0: the label 'n/a' is not a number"),
        ("1 2 3 4 total", "row 4, column 0: the label 'total' is not a number"),
        ("1 2 {0} 3 4", r"the label '\{0\}' is not a number"),
    ],
)
def test_a_faulty_label_is_refused_with_its_place(text, problem):
    with pytest.raises(DataError, match=problem):
        column_values(Text(text), 0, confirmed=False)


def test_a_confirmed_column_keeps_its_words_and_skipped_rows_do_not_count():
    assert column_values(Text("1 2 n/a 3"), 0, confirmed=True).tolist() == ["1", "2", "n/a", "3"]
    assert column_values(Text("5 unit 2 3"), 0, confirmed=False, skip=2).tolist() == [2, 3]


def test_a_matrix_has_no_nan_label_even_if_confirmed():
    assert column_values(Matrix("m", np.array([[True], [False]])), 0, confirmed=False).tolist() == [1, 0]
    with pytest.raises(DataError, match=r"row 1.*the label nan is not a whole number"):
        column_values(Matrix("m", np.array([[1], [np.nan]])), 0, confirmed=True)


@pytest.mark.parametrize(
    ("text", "names", "column"),
    [
        ("7 4 7", None, None),
        ("label 7 4 7", None, None),
        ("7,4,7", None, None),
        ("ImageId,Label 1,7 2,4 3,7", None, None),
        ("1,7 2,4 5,7", None, None),
        ("7,9 4,10 7,11", None, None),
        (",digit 0,7 1,4 2,7", None, None),
        ("category,label 1,7 1,4 0,7", None, None),
        ("a,b 1,7 1,4 0,7", None, "b"),
        ("a,B 1,7 1,4 0,7", None, "b"),
        ("1,7,0 1,4,0 0,7,0", None, "1"),
        ("7,1 4,1 7,0", None, "first"),
        ("d_4,d_7 0,1 1,0 0,1", None, None),
        ("id,d_4,d_7 1,False,True 2,True,False 3,False,True", None, None),
        ("7 4 7", NUMBERED, None),
        ("4 7 7", ["s2_10.png", "s2_09.png", "s2_11.png"], None),
        (",label 0,7 1,4 2,7", NUMBERED, None),
        ("7 4 7", ["x9", "x3", "x5"], None),
        ("id,label x3,4 x5,7 x9,7", ["x9", "x3", "x5"], None),
        (",label 0,4 1,7 2,7", ["2", "0", "1"], None),
        ("b.png,4 c.png,7 a.png,7", ABC, None),
        ("4,b.png 7,c.png 7,a.png", ABC, None),
        ("b,4 c,7 a,7", ABC, None),
        ("b.jpg,4 c.jpg,7 a.jpg,7", ABC, None),
        ("B.PNG,4 ./c.png,7 A.png,7", ABC, None),
        (r"C:\x\b.png,4 x/c.png,7 /x/y/a.png,7", ABC, None),
        ("b.png,4 c.png,7 a.png,7", ["x/a.png", "y/b.png", "y/z/c.png"], None),
        ("d/y/1.png,4 d/z/1.png,7 d/x/1.png,7", ["x/1.png", "y/1.png", "z/1.png"], None),
        ("a.png,4 A.png,7 c.png,7", ["A.png", "a.png", "c.png"], None),
        ("\u00e9.png,4 c.png,7 a.png,7", ["a.png", unicodedata.normalize("NFD", "\u00e9.png"), "c.png"], None),
        ("2,4 3,7 1,7", ["001.png", "002.png", "003.png"], None),
        ("id,label 20,4 30,7 10,7", ["img_10.png", "img_20.png", "img_30.png"], None),
        ("b.png,4 c.png,7 a.png,7 b.png,4", ABC, None),
        ("id,width,file,label 1,28,2.png,4 2,28,3.png,7 3,28,1.png,7", NUMBERED, None),
        (",name,klasse 0,b,4 1,c,7 2,a,7", ABC, None),
    ],
)
def test_layouts(text, names, column):
    found = labels_in_table(Text(text), 3, names, column)
    assert (found.values.tolist(), found.class_names, found.rows) == ([7, 4, 7], None, None)


@pytest.mark.parametrize(
    ("text", "names", "column"),
    [
        ("cat dog cat", None, None),
        ("cat,dog,cat", None, None),
        ("label cat dog cat", None, None),
        ("animal cat dog cat", None, None),
        ("b.png,dog c.png,cat a.png,cat", ABC, None),
        ("b,dog c,cat a,cat", ABC, None),
        ("bild,tier b.png,dog c.png,cat a.png,cat", ABC, None),
        ("class,owner,path dog,me,b.png cat,me,c.png cat,you,a.png", ABC, None),
        ("pic,owner,pet b.png,me,dog c.png,me,cat a.png,you,cat", ABC, "pet"),
    ],
)
def test_a_table_of_text_with_or_without_a_header(text, names, column):
    found = labels_in_table(Text(text), 3, names, column)
    assert (found.values.tolist(), len(found.notes)) == (["cat", "dog", "cat"], 1)


@pytest.mark.parametrize(
    ("text", "listed", "are_names"),
    [("dog cat", "dog cat", True), ("1 0", "dog cat", True), ("1 0", "1 2", True), ("1 2", "1.0 2.0", False)],
)
def test_listed_values_are_class_names_unless_they_are_the_labels(text, listed, are_names):
    table = Text(text)
    table.class_names = {0: listed.split()}
    assert labels_in_table(table, 2, None, None).class_names == (listed.split() if are_names else None)


def test_one_hot_columns():
    assert labels_in_table(Text("0,0,1 1,0,0 0,1,0"), 3, ["0.png", "1.png", "2.png"], None).values.tolist() == [2, 0, 1]
    found = labels_in_table(Text("file,dog,cat b.png,1,0 a.png,0,1"), 2, ABC[:2], "one-hot")
    assert (found.values.tolist(), found.class_names) == ([1, 0], ["dog", "cat"])


@pytest.mark.parametrize(
    ("text", "names", "column", "problem"),
    [
        ("7 4", None, None, "has 2 labels for 3 images"),
        ("label cat dog", None, None, "has 2 labels for 3 images"),
        ("cat dog cat dog", None, None, "has 4 labels for 3 images.*first line"),
        ("id,label 2,7 1,4 3,7", None, None, '"id" are not in rising order'),
        ("2,7 1,4 3,7", None, "last", "column 0 are not in rising order"),
        ("7 4 7", ABC, None, "order is in doubt"),
        ("7 4 7", ["1.png", "2.png", "4.png"], None, "order is in doubt"),
        ("7 4 7", ["a/1.png", "a/2.png", "b/1.png"], None, "order is in doubt"),
        ("a.png,7 b.png,4", ABC, None, r"no row for 1 of the 3 images \(c.png\)"),
        ("x.png,7 y.png,4 z.png,7", NUMBERED, None, "no row for 3 of the 3 images.*x.png, y.png, z.png match none"),
        ("id,label 0,7 1,4 2,7", NUMBERED, None, r"no row for 1 of the 3 images \(3.png\)"),
        ("a.png,7 b.png,4 c.png,7 a.png,1", ABC, None, "row 3, column 0: a.png has another label"),
        ("1.png,7 2.png,4", ["x/1.png", "y/1.png", "2.png"], None, "1.png could mean x/1.png or y/1.png"),
        ("file,a,b a.png,1,7 b.png,1,4 c.png,2,7", ABC, None, '"a", "b". Pick one with `label_column=`'),
        ("file,x,y a.png,1,7 b.png,1,4 c.png,2,7", ABC, None, '"x", "y". Pick one'),
        ("1.png 2.png 3.png", NUMBERED, None, "no column of labels"),
        ("a.png,7 b.png,4 c.png,7", ABC, "first", "column 0 holds file names"),
        ("a,b 1,7 1,4 0,7", None, "c", "has no column 'c'.*0 to 1, or a name: a, b"),
        ("0,1 1,1 1,0", None, "one-hot", "row 1, column 0: the one-hot flags"),
        ("7 4 7", None, "one-hot", "not one-hot"),
    ],
)
def test_refusals(text, names, column, problem):
    with pytest.raises(DataError, match=problem):
        labels_in_table(Text(text), 3, names, column)


def test_some_pictures_have_a_row_and_some_rows_a_picture():
    found = labels_in_table(Text("file,digit c.png,7 z.png, a.png,4"), 3, ABC, None, partial=True)
    assert (found.values.tolist(), found.rows.tolist()) == ([4, 7], [0, 2])
    assert found.notes == [
        'labels are column "digit" of t.csv, matched by file name',
        "t.csv has rows that match no image: z.png",
        "left out the images that have no row in t.csv: b.png",
    ]


def test_a_row_for_one_folder_does_not_label_another():
    found = labels_in_table(Text("train/1.png,7"), 2, ["test/1.png", "train/1.png"], None, partial=True)
    assert (found.values.tolist(), found.rows.tolist()) == ([7], [1])


def test_ids_that_are_one_off_are_not_taken_as_partial():
    with pytest.raises(DataError, match="Its rows for 0 match none"):
        labels_in_table(Text("id,label 0,7 1,4 2,7"), 3, NUMBERED, None, partial=True)


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("file,label b.png,cat", ABC, True),
        ("id,label 1,7 2,4 3,7", NUMBERED, True),
        ("x.png,1 y.png,2", ABC, False),
        ("a.png b.png c.png", ABC, False),
        ("epoch,loss 0,0.5 1,0.25", NUMBERED, False),
        ("epoch,loss 1,0.5 2,0.25 3,0.1", NUMBERED, False),
    ],
)
def test_whether_a_table_names_the_pictures(text, names, expected):
    assert names_the_pictures(Text(text), names) is expected


@pytest.mark.parametrize(
    ("pattern", "values"),
    [
        (r"label_(\d+)", [5, 12]),
        (r"(id)_(?P<label>\d+)", [9, 3]),
        (r"^[^/]+", ["cat", "dog"]),
    ],
)
def test_labels_by_pattern(pattern, values):
    names = ["cat/id_9_label_5.png", "dog/id_3_label_12.png"]
    assert labels_by_pattern(names, pattern, "scans").values.tolist() == values


def test_a_pattern_must_compile_and_find_a_label_in_every_name():
    with pytest.raises(UsageError, match="takes a regular expression"):
        labels_by_pattern(ABC, "(", "scans")
    for pattern in ("[ab]", "([ab])?", "([ab]*)"):
        with pytest.raises(DataError, match=r"scans: .* finds no label in the name c\.png"):
            labels_by_pattern(ABC, pattern, "scans")
