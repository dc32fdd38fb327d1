import numpy as np
import pytest
from scipy.io.arff import loadarff

from idxkit.base.nodes import OnDisk
from idxkit.errors import DataError
from idxkit.formats.arff import open_contents
from idxkit.formats.csv import lines
from tests.helpers import noise, write

HEADER = "@relation r\n@attribute a numeric\n@attribute b real\n@attribute class {x,y}\n@data\n"


@pytest.fixture(autouse=True, params=[50, 1 << 20], ids=["many blocks", "one block"])
def any_blocks(request, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", request.param)


def table_of(content):
    return open_contents(OnDisk(write("a.arff", content))).items[""]


def numbers(table):
    return np.concatenate([block.numbers() for block in table.blocks()])


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_pixels_agree_with_scipy(end):
    attributes = [f"@attribute pixel{at} real" for at in range(9)]
    rows = [",".join(map(str, [*row, at % 3])) for at, row in enumerate(noise(20, 9).tolist())]
    table = table_of(
        end.join(["% digits", "@relation r", *attributes, "@attribute class {0,1,2}", "@data", *rows, "%"])
    )
    expected, meta = loadarff("a.arff")
    assert (table.header, table.class_names, table.shape) == (meta.names(), {9: ["0", "1", "2"]}, (20, 10))
    assert table.matrix.tolist() == [list(map(float, row)) for row in expected.tolist()]


def test_quotes_comments_and_letter_case():
    table = table_of(
        "% it's a comment\n@RELATION 'r r'\n\n"
        "  @Attribute\t'first one'\tNUMERIC % why\n"
        '@ATTRIBUTE "b" integer\n'
        "@attribute class{ 'Ankle boot', \"a, {b}\" , 'it\\'s 5%',bag} % }\n"
        "@DATA\n"
        "% 1,2,3\n"
        "1,2,'Ankle boot'\n"
        ' ?, 4 , "a, {b}"\n'
        "  % 1,2,3\n\n"
        "0.5,6,'it\\'s 5%' % it's, odd\n"
        "7,8,bag%\n"
    )
    names = ["Ankle boot", "a, {b}", "it's 5%", "bag"]
    assert (table.header, table.class_names) == (["first one", "b", "class"], {2: names})
    assert table.text(2).tolist() == names
    np.testing.assert_array_equal(numbers(table)[:, :2], [[1, 2], [np.nan, 4], [0.5, 6], [7, 8]])
    assert table.first_words == {0: 1, 2: 0}
    assert table.cell(1, 0) == ("a.arff, line 10, column 1 (first one)", "?")


def test_no_rows():
    assert table_of(HEADER).shape == (0, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1,2,x\n1,2\n", "line 7, column 3 .*has 2 values where 3 are expected"),
        (HEADER + "1,2,x\n{0 1, 1 2, 2 y}\n", "line 7: is a row of sparse ARFF"),
        (HEADER.replace("@data", ""), "has no line '@data'"),
        (HEADER.replace("real", "relational"), "line 3: '@attribute b relational' is no ARFF attribute"),
        (HEADER.encode("utf-16"), "but UTF-16"),
    ],
    ids=["short row", "sparse", "no data", "relational", "utf-16"],
)
def test_refusals(content, message):
    with pytest.raises(DataError, match=message):
        table_of(content)
