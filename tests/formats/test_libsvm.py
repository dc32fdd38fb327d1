import bz2
import io

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from idxkit.base.nodes import OnDisk
from idxkit.errors import DataError
from idxkit.formats import libsvm
from tests.helpers import noise, write


def opened(content):
    return libsvm.open_contents(OnDisk(write("a", content)))


def arrays(content):
    items = opened(content).items
    labels, features = (item.read()[slice(0, item.shape[0])] for item in (items["labels"], items["features"]))
    assert (features.shape, features.dtype) == items["features"][:2]
    return labels, features


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize(("scale", "dtype"), [(1, "uint8"), (-2, "int16"), (1 / 256, "float32"), (1 / 255, "float64")])
def test_it_agrees_with_scikit_learn(zero_based, scale, dtype, monkeypatch):
    monkeypatch.setattr(libsvm, "TEXT_BLOCK_BYTES", 100)
    pixels = noise(40, 30) * (noise(40, 30, seed=1) < 99) * float(scale)
    pixels[:5] = 0
    file = io.BytesIO()
    dump_svmlight_file(pixels, np.arange(40) - 1, file, zero_based=zero_based, query_id=range(40), comment="made here")
    file.seek(0)
    expected = load_svmlight_file(file)[0].toarray()
    labels, features = arrays(bz2.compress(file.getvalue()))
    assert libsvm.recognises(file.getvalue()[:1024])
    assert (labels.tolist(), features.dtype) == (list(range(-1, 39)), dtype)
    np.testing.assert_array_equal(features, expected)


@pytest.mark.parametrize("block_bytes", [1, 2, 7, 1000])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_every_spelling(end, block_bytes, monkeypatch):
    monkeypatch.setattr(libsvm, "TEXT_BLOCK_BYTES", block_bytes)
    lines = ["\ufeff# 숫자 1:2", "", "-1", " +1\t4:2.55e2  2:7.0 # 9:9", "  ", "3 qid:8 1:1 "]
    assert libsvm.recognises(end.join(lines).encode())
    labels, features = arrays(end.join(lines))
    assert (labels.tolist(), features.dtype) == ([-1, 1, 3], np.uint8)
    assert features.tolist() == [[0, 0, 0, 0], [0, 7, 0, 255], [1, 0, 0, 0]]
    with pytest.raises(DataError, match=r"^a, line 7: 'x'"):
        opened(end.join([*lines, "1 x"]))


def test_the_width_and_the_first_index_are_left_open():
    one, zero = opened("5 1:1 692:2\n"), opened("5 1:1 692:2\n5 0:1\n")
    assert (
        one.items["features"].shape,
        one.items["features"].open_ended,
        one.items["features"].may_lack_first_column,
    ) == ((1, 692), True, True)
    assert (zero.items["features"].shape, zero.items["features"].may_lack_first_column) == ((2, 693), False)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        *[(f"1 {pair} 9:9", "is not INDEX:VALUE") for pair in ("2", "2:", ":2", "2:3:4", "2 : 3", "2::3", "-2:3")],
        *[(f"1 {pair}", "is not INDEX:VALUE") for pair in ("2.5:3", "2:nan", "2:1e999", "2:1,5", "2:1-1", "2:")],
        ("2:3 4:5", "starts with '2:3'"),
        ("cat 4:5", "starts with 'cat'"),
        ("1,2 4:5", "several labels"),
        ("1 4:5 2:1 4:6", "comes twice"),
        ("1 99999999999:1", "past the limit"),
        ("1 " + "9" * 5000 + ":1", "INDEX:VALUE|past the limit"),
        ("1 1:" + "9" * 30, "too large"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named_with_its_line(line, words):
    with pytest.raises(DataError, match=f"^a, line 3: .*({words})"):
        opened(f"1 1:1\n\n{line}\n1 1:1\n")


@pytest.mark.parametrize("content", ["", "# nothing\n", "1\n2\n"])
def test_a_file_without_features(content):
    with pytest.raises(DataError, match="has no INDEX:VALUE pairs"):
        opened(content)


def test_limits(monkeypatch):
    with pytest.raises(DataError, match="5,001 rows with indices up to 16,000,000"):
        opened("1\n" * 5000 + "1 16000000:1\n")
    monkeypatch.setattr(libsvm, "MAX_LINE_BYTES", 1000)
    with pytest.raises(DataError, match="line 2: is longer than the limit"):
        opened("1 1:1\n1" + " " * 2000)


@given(st.text("0123 ::\n.-e#\x0c", max_size=14))
@example("1 2:3\n4")
def test_any_text_is_refused_or_read_as_scikit_learn_reads_it(text):
    content = f"1 1:1\n{text}".encode()
    try:
        labels, features = arrays(content)
    except DataError as error:
        assert ", line " in str(error)
        return
    expected, expected_labels = load_svmlight_file(io.BytesIO(content))
    assert (labels.tolist(), features.tolist()) == (expected_labels.tolist(), expected.toarray().tolist())


@pytest.mark.parametrize("head", [b"", b"1 2 3\n", b"5,12:30,0\n", b"5 12:30 0 0\n", b"1\n2\n", b"label 1:1\n"])
def test_a_table_is_not_taken_for_libsvm(head):
    assert not libsvm.recognises(head)
