import gzip
import io
import lzma
import os
import threading
import tracemalloc
from pathlib import Path

import idx2numpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import sampled_from

import idxkit
from idxkit import IdxkitError
from tests.helpers import TINY, noise, tree, write

GOLDEN = {
    "uint8": ([1, 255], "00000801 00000002 01ff"),
    "int8": ([1, -2], "00000901 00000002 01fe"),
    "int16": ([258, -2], "00000b01 00000002 0102fffe"),
    "int32": ([16909060, -2], "00000c01 00000002 01020304fffffffe"),
    "float32": ([1, -2.5], "00000d01 00000002 3f800000c0200000"),
    "float64": ([1, -2.5], "00000e01 00000002 3ff0000000000000c004000000000000"),
}
TINY_VALUES = np.arange(12).reshape(2, 2, 3)


def written(array):
    buffer = io.BytesIO()
    idxkit.write(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize("dtype", GOLDEN)
def test_golden_bytes_both_ways(dtype):
    values, content = GOLDEN[dtype][0], bytes.fromhex(GOLDEN[dtype][1])
    assert written(np.array(values, dtype)) == content
    assert written(np.array(values, np.dtype(dtype).newbyteorder())) == content
    array = idxkit.read(io.BytesIO(content))
    assert (array.tolist(), array.dtype, array.flags.writeable) == (values, np.dtype(dtype), True)


@given(arrays(sampled_from(list(GOLDEN)), array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4)))
def test_round_trip_and_memmap_agree(array):
    for name in ("a.idx", "a.idx.gz", "a.idx.xz"):
        idxkit.write(name, array.T)
        assert idxkit.read(name).tobytes() == array.T.tobytes()
        assert idxkit.read_header(name) == (array.dtype, array.T.shape)
    np.testing.assert_array_equal(idxkit.memmap("a.idx"), array.T)


@pytest.mark.parametrize("dtype", GOLDEN)
def test_exchange_with_idx2numpy(dtype):
    array = noise(3, 4, 5, dtype=dtype)
    assert written(array) == idx2numpy.convert_to_string(array)
    np.testing.assert_array_equal(idx2numpy.convert_from_string(written(array)), array)
    np.testing.assert_array_equal(idxkit.read(io.BytesIO(idx2numpy.convert_to_string(array))), array)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress, lambda b: gzip.compress(gzip.compress(b))])
@pytest.mark.parametrize("name", ["plain", "named.gz"])
def test_goes_by_content(pack, name):
    np.testing.assert_array_equal(idxkit.read(write(name, pack(TINY))), TINY_VALUES)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress])
def test_short_reads_and_pipes(pack):
    class Trickle:
        def __init__(self):
            self.source = io.BytesIO(pack(TINY))

        def read(self, size):
            return self.source.read(min(size, 3))

    np.testing.assert_array_equal(idxkit.read(Trickle()), TINY_VALUES)
    array, (out, into) = noise(300, 28, 28), os.pipe()

    def feed():
        with open(into, "wb") as file:
            file.write(pack(written(array)))

    threading.Thread(target=feed).start()
    with open(out, "rb", buffering=0) as pipe:
        np.testing.assert_array_equal(idxkit.read(pipe), array)


@pytest.mark.parametrize("length", range(1, len(TINY)))
def test_a_cut_at_any_offset_says_how_much_is_there(length):
    if length < 4:
        message = f"is cut short inside its header, which needs 4 bytes; only {length} are there"
    elif length < 16:
        message = f"is cut short inside its header, which needs 16 bytes; only {length} are there"
    else:
        message = rf"file is cut short.*\(12 data bytes\), but only {length - 16} follow"
    with pytest.raises(IdxkitError, match=f"^a: {message}"):
        idxkit.read(write("a", TINY[:length]))


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress], ids=["gz", "xz"])
def test_a_cut_at_any_offset_of_a_compressed_file_is_refused(pack):
    content = pack(TINY)
    for length in range(1, len(content)):
        with pytest.raises(IdxkitError, match=r"^a: this compressed file is damaged or cut short"):
            idxkit.read(write("a", content[:length]))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TINY[:-1], r"cut short.*12 data bytes.*only 11"),
        (TINY + b"xy", r"2 trailing bytes.*12 data bytes.*14 follow"),
        (b"\0\0\x0a" + TINY[3:], "unknown type code 0x0A"),
        (TINY[:4] + b"\xff" * 12, r"4294967295 x 4294967295 x 4294967295.*only 0"),
        (TINY[:4] + bytes(4) + b"\xff" * 8, "no array can have"),
        (b"\0\0\x08\x41" + b"\0\0\0\1" * 65 + b"x", "65 dimensions"),
        (b"", "is empty"),
        (b"a\0" + TINY, "not MNIST-style IDX.*other formats share"),
        (b"\x89PNG\r\n\x1a\n", "a PNG picture"),
        (b"PK\3\4", "a zip archive"),
        (b"\x93NUMPY", r"\.npy"),
        (b"\n\n<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"\3\x08\0\0" + TINY[4:], "little-endian"),
    ],
)
def test_each_fault_has_its_message(content, message, pack):
    with pytest.raises(IdxkitError, match=f"x.idx.*{message}"):
        idxkit.read(write("x.idx", pack(content)))


def test_text_streams_are_refused_and_line_ends_kept():
    idxkit.write("a", np.array([13, 10, 26], np.uint8))
    assert idxkit.read("a").tolist() == [13, 10, 26]
    with open("a") as file, pytest.raises(IdxkitError, match="a: is a text stream"):
        idxkit.read(file)


def test_a_folder_with_the_files_name():
    write("train-labels-idx1-ubyte/train-labels.idx1-ubyte", TINY)
    assert idxkit.read("train-labels-idx1-ubyte").shape == (2, 2, 3)


def test_memmap_writes_through_and_needs_an_unpacked_file():
    mapped = idxkit.memmap(write("a", TINY), "r+")
    mapped[0, 0, 0] = 9
    del mapped
    assert Path("a").read_bytes()[16] == 9
    with pytest.raises(IdxkitError, match="unpacked"):
        idxkit.memmap(write("b", gzip.compress(TINY)))
    with pytest.raises(IdxkitError, match="mode"):
        idxkit.memmap("a", "w+")


@pytest.mark.parametrize(
    ("values", "dtype"), [([0, 255], "u1"), ([-1, 5], "i1"), ([0, 256], "i2"), ([2**31 - 1], "i4")]
)
def test_int64_takes_the_smallest_type(values, dtype):
    array = idxkit.read(io.BytesIO(written(np.array(values, np.int64))))
    assert (array.tolist(), array.dtype) == (values, np.dtype(dtype))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([2**31], "2147483648 does not fit int32"),
        (np.array([2**32 - 1], "u4"), "4294967295 does not fit int32"),
        (np.array([2**64 - 1], "u8"), "18446744073709551615 does not fit int32"),
        ([1j], "cannot store complex128"),
        (["a"], "cannot store <U1"),
    ],
)
def test_values_that_do_not_fit_leave_the_old_file(values, message):
    write("a", TINY)
    before = tree()
    with pytest.raises(IdxkitError, match=message):
        idxkit.write("a", values)
    assert tree() == before


def test_a_count_above_two_bytes():
    assert written(np.zeros((65536, 1, 1), np.uint8))[4:8] == b"\0\1\0\0"


@pytest.mark.skipif(os.name == "nt", reason="needs sparse files")
def test_a_file_over_4_gib():
    with open("big-images", "wb") as file:
        file.write(bytes.fromhex("00000803") + b"".join(n.to_bytes(4) for n in (8_100_000, 28, 28)))
        file.seek(6_350_400_015)
        file.write(b"\7")
    assert idxkit.memmap("big-images")[-1, -1, -1] == idxkit.load("big-images")[-1:].images[0, -1, -1] == 7


@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_reading_peaks_near_the_arrays_size(name):
    idxkit.write(name, np.zeros((30_000, 28, 28), np.uint8))
    tracemalloc.start()
    size = idxkit.read(name).nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * size


@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_writer_streams_and_appends(name):
    array = noise(9, 2, 3, dtype="int16")
    with idxkit.Writer(name, "int16") as writer:
        writer.write(array[:4])
        writer.write(array[4])
        assert not Path(name).exists()
    with idxkit.Writer(name, append=True) as writer:
        writer.write(array[5:].astype(np.int64))
    content = Path(name).read_bytes()
    assert (gzip.decompress(content) if name != "a" else content) == written(array)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (np.full((1, 2, 3), 256), "256 does not fit uint8"),
        (np.full((1, 2, 3), 0.5), "0.5 does not fit uint8"),
        (np.zeros((1, 3, 2)), r"takes items of shape \(2, 3\)"),
    ],
)
def test_a_failed_append_changes_nothing(block, message):
    write("a", TINY)
    before = tree()
    with pytest.raises(IdxkitError, match=message), idxkit.Writer("a", append=True) as writer:
        writer.write(TINY_VALUES)
        writer.write(block)
    with pytest.raises(IdxkitError, match="cannot be appended"):
        idxkit.Writer("a", "int16", append=True)
    assert tree() == before


def test_writer_passes_the_callers_error_through():
    with pytest.raises(FileNotFoundError), idxkit.Writer("a"):
        Path("missing").read_bytes()
    assert not tree()
