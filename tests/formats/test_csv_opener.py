import csv
import gzip
import io
import itertools
import random

import numpy as np
import pandas as pd
import pytest

from idxkit.base.nodes import OnDisk
from idxkit.dataset import rows as stacks
from idxkit.errors import DataError
from idxkit.formats.csv import decode, grid, kept, lines
from idxkit.formats.csv.decode import decode_bytes
from idxkit.formats.csv.numbers import number_of
from idxkit.formats.csv.opener import open_contents
from tests.helpers import noise, write

NAN = np.nan
NAMES = ["label", *(f"pixel{at}" for at in range(64))]
PIXELS = noise(50, 65) * (noise(50, 65, seed=1) > 180)
ROWS = PIXELS.astype(str).tolist()


@pytest.fixture(params=[301, 1 << 20], ids=["many blocks", "one block"])
def any_blocks(request, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", request.param)


@pytest.fixture
def never_cell_by_cell(monkeypatch):
    monkeypatch.setattr(decode.Decoder, "_cell_by_cell", lambda *_: pytest.fail("took the slow way"))


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def opened(content, **options):
    return open_contents(OnDisk(write("a.csv", content)), **options)


def table_of(content, **options):
    return opened(content, **options).items[""]


def numbers(table):
    return np.concatenate([block.numbers() for block in table.blocks()])


def cells(table):
    return np.column_stack([table.text(column) for column in range(table.shape[1])]).tolist()


def saved(array, **options):
    np.savetxt(buffer := io.StringIO(), array, **options)
    return buffer.getvalue()


FORMS = {
    "plain": (text(ROWS), None),
    "header": (text([NAMES, *ROWS]), NAMES),
    "quoted header": (text([[f'"{name}"' for name in NAMES], *ROWS]), NAMES),
    "header of two lines": (text([['"the\nlabel"', *NAMES[1:]], *ROWS]), ["the\nlabel", *NAMES[1:]]),
    "short header": (text([NAMES[1:], *ROWS]), NAMES[1:]),
    "counting header": (pd.DataFrame(PIXELS).to_csv(index=False), list(map(str, range(65)))),
    "bom and crlf": ("\ufeff" + text([NAMES, *ROWS], end="\r\n"), NAMES),
    "cr": (text(ROWS, end="\r"), None),
    "cr cr lf": (text(ROWS, end="\r\r\n"), None),
    "mixed line ends": (text(ROWS[:1], end="\r") + text(ROWS[1:], end="\r\n"), None),
    "semicolons": ("sep=;\n" + text(ROWS, ";"), None),
    "tabs": (text([NAMES, *ROWS], "\t"), NAMES),
    "bars": (text(ROWS, "|"), None),
    "spaces": (text(ROWS, " ", " \n"), None),
    "aligned": (saved(PIXELS, fmt="%5d"), None),
    "runs of tabs": (text([["", *row] for row in ROWS], "\t\t"), None),
    "tabs and spaces": (text([[row[0] + "\t" + row[1], *row[2:]] for row in ROWS], " "), None),
    "padded": (text(ROWS, ", "), None),
    "quoted": (text([[f'"{cell}"' for cell in row] for row in ROWS]), None),
    "trailing separator": (text([NAMES, *ROWS], end=",\n"), NAMES),
    "some trailing separators": (text(ROWS[:20], end=",,\n") + text(ROWS[20:]), None),
    "no last line end": (text(ROWS)[:-1], None),
    "blank rows": ("\n" + text(ROWS, end="\n" + "," * 64 + "\n \n"), None),
    "titles": (text([["My digits, all"], ["Exported", "2024"], ["2024"], [""], NAMES, *ROWS], ";"), NAMES),
    "title and no header": (text([["My digits"], *ROWS]), None),
    "savetxt header": (saved(PIXELS, fmt="%d", delimiter=",", header=",".join(NAMES), footer="end"), NAMES),
    "savetxt header over spaces": (saved(PIXELS, fmt="%d", header="made today\n" + ",".join(NAMES)), NAMES),
    "comments": ('# a "b\n' * 40 + text(ROWS[:9]) + "#note\n# " + text(ROWS[:1]) + text(ROWS[9:]), None),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bytes(form, any_blocks):
    content, header = FORMS[form]
    contents = opened(content)
    table = contents.items[""]
    assert (table.header, table.shape, table.first_words) == (header, (50, 65), {})
    assert bool(contents.notes) == (form == "counting header")
    np.testing.assert_array_equal(table.matrix, PIXELS, strict=True)
    np.testing.assert_array_equal(numbers(table), PIXELS)
    assert table.text(64).tolist() == [row[64] for row in ROWS]
    assert table.cell(49, 1).text == ROWS[49][1]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("style", ["{}", "{:.18e}", "{:.5g}", "{:.4f}", "{:.40f}", '"{}"'])
@pytest.mark.parametrize("shift", [0, 0.5])
def test_fractions_are_exact_and_stay_codes(style, separator, shift, any_blocks, never_cell_by_cell):
    written = [[style.format(value) for value in row] for row in (PIXELS / 255 - shift).tolist()]
    content = text(written, separator)
    table = table_of(content if separator == "," else content.replace(".", ","))
    assert numbers(table).tolist() == [[float(cell.strip('"')) for cell in row] for row in written]
    assert table.matrix is None
    assert all(block.codes.dtype.kind == "u" for block in table.blocks() if block.values is not None)


def test_cells_that_share_a_slot_stay_apart(monkeypatch):
    monkeypatch.setattr(grid, "SLOT_BITS", 2)
    np.testing.assert_array_equal(numbers(table_of(saved(PIXELS / 255, delimiter=","))), PIXELS / 255)


def test_long_cells_that_start_alike_stay_apart():
    start = "0" * grid.KEY_BYTES
    table = table_of(text([["0", "0", start, start + "1.5", start + "2.5"]] * 3))
    assert numbers(table).tolist() == [[0, 0, 0, 1.5, 2.5]] * 3


@pytest.mark.parametrize("separator", [",", ";"])
def test_floats_that_all_differ_are_exact(separator, never_cell_by_cell):
    values = np.random.default_rng(0).normal(size=(100, 80)) * 10.0 ** np.arange(-40, 40)
    rows = [[f"a {at}", *map(repr, row)] for at, row in enumerate(values.tolist())]
    rows[70][1:6] = "", "NA", "N/A", str(2**53 + 1), "nan"
    values[70, :5] = NAN
    content = text(rows, separator)
    table = table_of(content if separator == "," else content.replace(".", ","))
    assert [block.values for block in table.blocks()] == [None]
    np.testing.assert_array_equal(numbers(table)[:, 1:], values)
    assert table.first_words == {0: 0, 1: 70, 2: 70, 3: 70, 4: 70}


@pytest.mark.parametrize(
    "word", ["1e", "1e999", "1.2.3", "1-2", "1_0", "0x10", "1d5", "True", "infinity", "1 2", "-", "\uff13"]
)
def test_a_word_among_floats_that_all_differ(word):
    rows = np.random.default_rng(0).random((100, 80)).astype(str).tolist()
    rows[70][3] = word
    assert table_of(text(rows)).first_words == {3: 70}


@pytest.mark.parametrize("label", ["digit 5", '"a, b"', '"say ""a"""', "#", "#DIV/0!", "お"])
def test_text_labels_keep_the_fast_way(label, any_blocks, never_cell_by_cell):
    table = table_of(text([[label, *row[1:]] for row in ROWS]))
    assert table.text(0).tolist() == next(csv.reader([label])) * 50
    assert table.first_words == {0: 0}
    np.testing.assert_array_equal(numbers(table)[:, 1:], PIXELS[:, 1:])


WORDS = ["", "1O", "n/a", "1e999", "9007199254740993", "9" * 5000]
NUMBERS = {"nan": NAN, "-inf": -np.inf, "256": 256, "-1": -1, "9007199254740992": 2**53, "1e300": 1e300}


@pytest.mark.parametrize("cell", [*WORDS, *NUMBERS], ids=lambda cell: cell[:20])
@pytest.mark.parametrize("row", [0, 45])
def test_an_odd_cell_is_located(cell, row, any_blocks):
    rows = [list(row) for row in ROWS]
    rows[row][31] = cell
    table = table_of("title\n\n" + text([NAMES, *rows]))
    expected = PIXELS.astype(float)
    expected[row, 31] = NUMBERS.get(cell, NAN)
    np.testing.assert_array_equal(numbers(table), expected)
    assert table.first_words == ({31: row} if cell in WORDS else {})
    assert table.cell(row, 31) == (f"a.csv, line {row + 4}, column 32 (pixel30)", cell)
    assert table.matrix is None


@pytest.mark.parametrize("row", [0, 45])
@pytest.mark.parametrize("length", [3, 64, 66])
@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_a_row_of_another_length_is_located(row, length, separator, any_blocks):
    rows = list(ROWS)
    rows[row] = [*rows[row], "0"][:length]
    with pytest.raises(DataError, match=f"line {row + 1},.*has {length} values where 65 are expected"):
        opened(text(rows, separator))


def test_line_breaks_in_quotes(any_blocks):
    remarks = ['a\n\n# b,"c"\n' * (at % 40) + "d" for at in range(50)]
    csv.writer(buffer := io.StringIO()).writerows([*row, remark] for row, remark in zip(ROWS, remarks, strict=True))
    table = table_of(buffer.getvalue())
    assert table.text(65).tolist() == remarks
    np.testing.assert_array_equal(numbers(table)[:, :65], PIXELS)
    assert table.cell(2, 0).place == "a.csv, line 6, column 1"


def test_a_quote_that_is_never_closed(any_blocks):
    with pytest.raises(DataError, match="line 41: has a quote that is never closed"):
        opened(text(ROWS[:40]) + '"' + text(ROWS[40:]))


def test_a_named_empty_column_stays():
    table = table_of(text([[*NAMES, "remark"]]) + text(ROWS, end=",\n"))
    assert (table.shape, table.first_words, table.header[-1]) == ((50, 66), {65: 0}, "remark")


@pytest.mark.parametrize("row", [0, 45])
def test_a_column_that_is_seldom_filled_stays(row, any_blocks):
    table = table_of(text([[*cells, "7" if at == row else ""] for at, cells in enumerate(ROWS)]))
    np.testing.assert_array_equal(numbers(table)[:, 65], np.where(np.arange(50) == row, 7, NAN))


@pytest.mark.parametrize("units", [["int"] * 65, ["", *["0-255"] * 64], ["class", "px"]])
def test_a_row_of_units_is_passed_over(units):
    contents = opened(text([NAMES, units, *ROWS]))
    assert contents.items[""].header == NAMES
    assert contents.notes == ["passed over line 2, under its header"]
    np.testing.assert_array_equal(contents.items[""].matrix, PIXELS)


def test_a_header_with_too_many_names():
    with pytest.raises(DataError, match="line 2: the header has 66 names, but the rows have 65 cells"):
        opened(text([[*NAMES, "remark"], *ROWS]))


@pytest.mark.parametrize("values", [PIXELS, PIXELS / 4])
def test_a_row_that_pandas_took_for_a_header(values, any_blocks):
    first = pd.DataFrame(values).to_csv(index=False, header=False)
    contents = opened(pd.read_csv(io.StringIO(first)).to_csv(index=False))
    np.testing.assert_array_equal(numbers(contents.items[""]), values)
    assert contents.notes == ["restored its first row, which pandas had taken for a header"]
    assert contents.items[""].cell(1, 0).place == "a.csv, line 2, column 1"


@pytest.mark.parametrize("below", ["", "1,1,1,1,1,1\n", "1,1,1,1,1,0.5\n"])
def test_real_fractions_are_no_header(below):
    assert numbers(table_of("5,0,0.1,0.2,0.3,0.4\n" + below))[0].tolist() == [5, 0, 0.1, 0.2, 0.3, 0.4]


def test_a_counting_row_is_data_if_a_sidecar_says_so():
    content = saved(np.outer([1, 0], np.arange(20)), fmt="%d", delimiter=",")
    assert table_of(content).shape == (1, 20)
    assert table_of(content, headerless=True).shape == (2, 20)


@pytest.mark.parametrize(
    ("content", "header", "expected"),
    [
        ("5\n0\n4\n", None, [["5"], ["0"], ["4"]]),
        ("label\n5\n007\n", ["label"], [["5"], ["007"]]),
        ("# label\n5\n0\n", ["label"], [["5"], ["0"]]),
        ("label\ncat\ndog\n", None, [["label"], ["cat"], ["dog"]]),
        ("A\nB\n1\nC\n", None, [["A"], ["B"], ["1"], ["C"]]),
        ("Ankle boot\nSports bag\n", None, [["Ankle boot"], ["Sports bag"]]),
        ("Ankle boot\nCoat\nAnkle boot\n", None, [["Ankle boot"], ["Coat"], ["Ankle boot"]]),
        ("My files\nfile,label\na.png,cat\n", None, [["file", "label"], ["a.png", "cat"]]),
        ("My files\nfile;label\na.png;3\nb.png;4\n", ["file", "label"], [["a.png", "3"], ["b.png", "4"]]),
        ("a.png 3\nb.png  4\n", None, [["a.png", "3"], ["b.png", "4"]]),
        ("a.png cat\nb.png dog\n", None, [["a.png", "cat"], ["b.png", "dog"]]),
        ("a.png\t\t3\nlonger.png\t4\n", None, [["a.png", "3"], ["longer.png", "4"]]),
        ("0\tAnkle boot\n1\tBag, small\n", None, [["0", "Ankle boot"], ["1", "Bag, small"]]),
        ("id,label\n1,\n2,cat\n", ["id", "label"], [["1", ""], ["2", "cat"]]),
        (",0\n0,5\n1,7\n", ["", "0"], [["0", "5"], ["1", "7"]]),
        ("file,label,\na.png,3,\n", ["file", "label"], [["a.png", "3"]]),
        ('5" disk,3\nb,4\n', None, [['5" disk', "3"], ["b", "4"]]),
        ("file,label\na,n/a\nb,4\n", ["file", "label"], [["a", "n/a"], ["b", "4"]]),
        ("file,label\na,\nb,4\nc,5\n", ["file", "label"], [["a", ""], ["b", "4"], ["c", "5"]]),
        ("Made,today\nfile,label\nstr,int\nb,4\n", ["file", "label"], [["b", "4"]]),
        ("a.png,\nb.png,4\nc.png,5\n", None, [["a.png", ""], ["b.png", "4"], ["c.png", "5"]]),
        ("5 0 4\n", None, [["5", "0", "4"]]),
        ("5,0,4", None, [["5", "0", "4"]]),
        ("cat dog cat\n", None, [["cat", "dog", "cat"]]),
    ],
)
def test_small_tables(content, header, expected):
    table = table_of(content)
    assert (table.header, cells(table)) == (header, expected)


@pytest.mark.parametrize(("content", "width"), [("", 0), ("\n\n", 0), ("# a\n", 0), (text([NAMES]), 65)])
def test_files_without_rows(content, width):
    table = table_of(content)
    assert (table.shape, list(table.blocks()), table.matrix) == ((0, width), [], None)


@pytest.mark.parametrize(
    ("form", "values", "dtype"),
    [
        (lambda row: " ".join(map(str, row)), PIXELS, "uint8"),
        (lambda row: f'"{row}"', PIXELS, "uint8"),
        (lambda row: f'"{np.array(row)}"', PIXELS, "uint8"),
        (lambda row: " ".join(map(str, row)), PIXELS.astype(float), "uint8"),
        (lambda row: " ".join(map(str, row)), PIXELS.astype(int) - 1, "int16"),
        (lambda row: " ".join(map(str, row)), PIXELS / 256, "float32"),
        (lambda row: " ".join(map(str, row)), PIXELS / 255, "float64"),
    ],
)
@pytest.mark.parametrize("header", [[], [["emotion", "x", "pixels", "Usage"]]])
def test_all_pixels_in_one_cell(form, values, dtype, header, any_blocks):
    rows = [[str(at % 7), "1.5" if at else "", form(row), "Training"] for at, row in enumerate(values.tolist())]
    contents = opened(text(header + rows))
    assert contents.are_columns
    assert list(contents.items) == (header[0] if header else ["0", "1", "2", "3"])
    emotion, x, pixels, usage = contents.items.values()
    assert (pixels.shape, pixels.dtype) == ((50, 65), dtype)
    np.testing.assert_array_equal(pixels.read(), values.astype(dtype), strict=True)
    np.testing.assert_array_equal(emotion.read(), np.arange(50, dtype=np.uint8) % 7, strict=True)
    np.testing.assert_array_equal(x.read(), [NAN] + [1.5] * 49)
    assert usage.read().tolist() == ["Training"] * 50


@pytest.mark.parametrize(
    ("cell", "problem"),
    [("1 2", "the cell has 2 values where 65"), ("", "the cell has 0 values"), ("1 " * 64 + "x", "'x' is not a")],
)
def test_a_bad_cell_of_pixels_is_located(cell, problem, any_blocks):
    rows = [["3", " ".join(row)] for row in ROWS]
    rows[45][1] = cell
    with pytest.raises(DataError, match=rf"line 47, column 2 \(pixels\): {problem}"):
        opened(text([["emotion", "pixels"], *rows]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2\n".encode("utf-16"), "line 1: is not UTF-8 text, but UTF-16"),
        ("1,2\n".encode("utf-16-le"), "line 1: is not UTF-8 text"),
        (text(ROWS).encode() + b"\xe9" + b",0" * 64, "line 51: is not UTF-8 text"),
        (text(ROWS).encode() + b"0\0" + b",0" * 64, "line 51: is not UTF-8 text"),
    ],
    ids=["marked", "unmarked", "latin", "zero byte"],
)
def test_other_encodings_are_refused(content, message, any_blocks):
    with pytest.raises(DataError, match=message):
        opened(content)


@pytest.mark.parametrize("scale", [1, 255])
def test_blocks_past_the_memory_limit_outlive_the_file(scale, any_blocks, monkeypatch):
    monkeypatch.setattr(stacks, "IN_MEMORY", 2000)
    rows = [[*(f"{value / scale:.17g}" for value in row), "cat"] for row in PIXELS.tolist()]
    table = table_of(gzip.compress(text(rows).encode()))
    write("a.csv", "")
    for _ in range(2):
        np.testing.assert_array_equal(numbers(table)[:, :65], PIXELS / scale)
    assert table.text(65).tolist() == ["cat"] * 50
    with pytest.raises(DataError, match="has changed since"):
        table.text(0)


def test_limits(monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 100)
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 1000)
    monkeypatch.setattr(lines, "MAX_EMPTY_LINES", 1000)
    with pytest.raises(DataError, match="longer than the limit of 1,000 bytes"):
        opened("1," * 2000)
    with pytest.raises(DataError, match="more empty rows than the limit"):
        opened("1,2\n" + "\n" * 2000)


def test_one_long_cell_cannot_multiply_a_column():
    table = table_of("a\n" * 20_000 + "b" * 100_000)
    with pytest.raises(DataError, match=f"column 1 is past the limit of {kept.MAX_TEXT_BYTES:,}"):
        table.text(0)


def test_any_table_agrees_with_the_csv_module(any_blocks):
    chance = random.Random(0)
    odd = ["", " 7 ", "0.5", "-0.0", "00", "a b", "a,b", 'a"b', "a\nb", '"', "a;b", "1,5", "x" * 40, "nan", "é"]
    for _ in range(150):
        separator, kinds = chance.choice(",;|"), ["0"] * 8 + ["12", *chance.sample(odd, 2)]
        rows = [["1"] * 6] * 30 + [["1", *chance.choices(kinds, k=5)] for _ in range(40)]
        csv.writer(buffer := io.StringIO(), delimiter=separator).writerows(rows)
        table = table_of(buffer.getvalue())
        stripped = [[cell.strip() for cell in row] for row in rows]
        assert cells(table) == stripped
        np.testing.assert_array_equal(numbers(table), np.array([list(map(number_of, row)) for row in stripped], float))


def test_junk_is_read_or_refused():
    chance = random.Random(0)
    pieces = [*'01,,;\t  \n\n\n"#[]a.-', "\r", "1 2 3 4 5", "0.1", "sep=", "\x1a", "\x0b", "\xa0", "²"]
    outcomes = set()
    for _ in range(2000):
        try:
            contents = opened("".join(chance.choices(pieces, k=chance.randrange(30))))
        except DataError:
            outcomes.add("refused")
            continue
        if (table := contents.items.get("")) and table.shape[0]:
            outcomes.add("read")
            assert numbers(table).shape == table.shape == np.shape(cells(table))
            assert table.cell(table.shape[0] - 1, 0).text == table.text(0)[-1]
    assert outcomes == {"read", "refused"}


def test_the_fast_decoder_takes_bytes_and_declines_any_other_cell():
    good, bad = ["0", "7", "10", "99", "100", "255", "007"], ["256", "300", "1000", "0007", "", "x", "-1", " 1"]
    for a, b, c in itertools.product(good + bad, repeat=3):
        table = decode_bytes(text([[a, b], [c, "1"]]).encode(), ord(","), 2)
        if {a, b, c} <= set(good):
            assert table.tolist() == [[int(a), int(b)], [int(c), 1]]
        else:
            assert table is None, (a, b, c)


@pytest.mark.parametrize("body", [b"1,2,3\n", b"1,2,3\n4\n", b"1\n2,3,4\n", b"1,2,3,4\n", b"1;2\n3;4\n"])
def test_the_fast_decoder_declines_lines_of_another_width(body):
    assert decode_bytes(body, ord(","), 2) is None


def test_every_byte_value_through_the_fast_decoder():
    table = np.array([[a, b] for a in range(256) for b in (0, 9, 99, 255)])
    np.testing.assert_array_equal(decode_bytes(saved(table, fmt="%d", delimiter=",").encode(), ord(","), 2), table)
