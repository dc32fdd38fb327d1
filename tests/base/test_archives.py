import bz2
import gc
import gzip
import io
import lzma
import random
import stat
import struct
import tarfile
import warnings
import zipfile
from pathlib import Path

import pytest

from idxkit.base.archives import open_archive, tree
from idxkit.base.lookalikes import is_archive
from idxkit.base.nodes import Kept, OnDisk
from idxkit.base.streams import open_stream
from idxkit.errors import DataError

LARGE = random.Random(0).randbytes(200_000) + bytes(3_000_000)
LONG = "d" * 90 + "/" + "é" * 40 + ".png"
FILES = {"train/x.csv": b"1,2\n", "train/7/a.png": b"seven" * 9, "숫자/empty": b"", LONG: b"long", "large": LARGE}
SMALL = {"a/1.png": b"one" * 20, "b/2.png": b"two" * 20}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        for name, content in files.items() if isinstance(files, dict) else files:
            archive.writestr(name, content)
    return file.getvalue()


def tarred(files, layout=tarfile.PAX_FORMAT, links=()):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=layout, encoding="utf-8") as archive:
        for name, content in files.items() if isinstance(files, dict) else files:
            member = tarfile.TarInfo(name)
            member.size, member.type = len(content), tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
            archive.addfile(member, io.BytesIO(content))
        for name, kind, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            archive.addfile(member)
    return file.getvalue()


PACKERS = {
    "deflated": zipped,
    "stored": lambda files: zipped(files, zipfile.ZIP_STORED),
    "bzip2 zip": lambda files: zipped(files, zipfile.ZIP_BZIP2),
    "lzma zip": lambda files: zipped(files, zipfile.ZIP_LZMA),
    "zip.gz": lambda files: gzip.compress(zipped(files)),
    "pax": tarred,
    "gnu": lambda files: tarred(files, tarfile.GNU_FORMAT),
    "ustar": lambda files: tarred(files, tarfile.USTAR_FORMAT),
    "tar.gz": lambda files: gzip.compress(tarred(files)),
    "tar.xz": lambda files: lzma.compress(tarred(files), preset=0),
    "tar.bz2": lambda files: bz2.compress(tarred(files)),
}
every_kind = pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
both_formats = pytest.mark.parametrize("pack", [zipped, tarred])


def opened(content, name="a.zip"):
    Path(name).write_bytes(content)
    return open_archive(OnDisk(Path(name)))


def whole(folder, name):
    return folder.content_of(name)


def streamed(folder, name):
    with folder.child(name).stream() as stream:
        return stream.read()


def sought(folder, name):
    with folder.child(name).unpacked.open() as file:
        file.seek(1)
        rest = file.read()
        file.seek(0)
        return file.read(1) + rest


every_way = pytest.mark.parametrize("read", [whole, streamed, sought])


def files_of(folder, read=whole):
    listing = folder.listing()
    found = {name: read(folder, name) for name in listing.files}
    for name in listing.folders:
        found |= {f"{name}/{path}": content for path, content in files_of(folder.child(name), read).items()}
    return found


def with_field(content, offset, layout, value):
    """A zip archive with a field changed in each record of its directory."""
    changed, start = bytearray(content), 0
    while (start := content.find(b"PK\1\2", start + 1)) > 0:
        struct.pack_into(layout, changed, start + offset, value)
    return bytes(changed)


@every_kind
def test_members_come_back(pack):
    top = opened(pack(FILES))
    assert is_archive(OnDisk(Path("a.zip")).head)
    for read in (whole, streamed, sought):
        assert files_of(top, read) == FILES


def test_what_a_node_says_of_itself():
    top = opened(gzip.compress(tarred(FILES)), "v1.0.TAR.gz")
    member = top.child("train").child("x.csv")
    assert (top.name, str(top.parent), top.is_dir, str(top)) == ("v1.0", ".", True, "v1.0.TAR.gz")
    assert (member.name, member.size, member.is_dir, member.path) == ("x.csv", 4, False, None)
    assert (str(member), member.origin) == ("v1.0.TAR.gz/train/x.csv", Path("v1.0.TAR.gz"))
    assert member.parent.listing() == (["x.csv"], ["7"])
    with pytest.raises(DataError, match="is not in the archive"):
        top.content_of("absent")


@every_kind
def test_an_archive_inside_another_or_from_a_pipe(pack):
    with open_stream(io.BytesIO(pack({"in/b.tar": tarred({"c.zip": zipped(SMALL)})}))) as stream:
        top = open_archive(Kept(stream, "<stdin>"))
    inner = open_archive(open_archive(top.child("in").child("b.tar")).child("c.zip"))
    assert (files_of(inner), str(inner), inner.name) == (SMALL, "<stdin>/in/b.tar/c.zip", "c")


def test_nesting_is_limited():
    content = zipped(SMALL)
    for _ in range(4):
        content = zipped({"a.zip": content})
    top = opened(content)
    for _ in range(3):
        top = open_archive(top.child("a.zip"))
    with pytest.raises(DataError, match="nested more than 4 deep"):
        open_archive(top.child("a.zip"))


def test_a_member_of_a_tar_needs_no_copy(monkeypatch):
    monkeypatch.delattr("idxkit.base.nodes.Spool")
    assert sought(opened(tarred(FILES)), "large") == LARGE


@every_kind
def test_the_file_is_closed_as_the_last_node_goes(pack):
    files = []

    class Watched(OnDisk):
        def open(self):
            files.append(super().open())
            return files[-1]

    Path("a").write_bytes(pack(SMALL))
    gc.disable()
    try:
        member = open_archive(Watched(Path("a"))).child("a").child("1.png")
        with member.unpacked.open() as file, member.stream() as stream:
            assert file.read() == stream.read() == SMALL["a/1.png"]
        del member
        assert all(file.closed for file in files)
    finally:
        gc.enable()


@both_formats
def test_folder_entries_and_dots_change_nothing(pack):
    files = {"./": b"", "./a/": b"", "./a/1.png": b"1", "a//2.png": b"2", "b/./3.png": b"3"}
    assert files_of(opened(pack(files))) == {"a/1.png": b"1", "a/2.png": b"2", "b/3.png": b"3"}


def test_backslashes_separate_folders_unless_unix_wrote_them_among_slashes():
    assert files_of(opened(zipped({"a\\": b"", "a\\1.png": b"1"}))) == {"a/1.png": b"1"}
    mixed = zipped({"d/\\alpha/1.png": b"1"})
    assert list(files_of(opened(with_field(mixed, 5, "B", 3)))) == ["d/\\alpha/1.png"]
    assert list(files_of(opened(with_field(mixed, 5, "B", 0)))) == ["d/alpha/1.png"]


def test_names_without_the_utf8_flag():
    assert list(files_of(opened(zipped({"123456/78": b"1"}).replace(b"123456/78", "숫자/é".encode())))) == ["숫자/é"]
    assert list(files_of(opened(zipped({"cafX": b"1"}).replace(b"cafX", "café".encode("cp437"))))) == ["café"]


@both_formats
@pytest.mark.parametrize("names", [["a/1", "a/1"], ["a/1", "./a/1"], ["a", "a/1"], ["a/1", "a"]])
def test_a_name_that_comes_twice_is_refused(pack, names):
    with pytest.raises(DataError, match=r"holds '.*' twice"):
        opened(pack([(name, b"1") for name in names]))


@both_formats
@pytest.mark.parametrize("name", ["../a", "a/../../b", "/etc/a", "C:/a", "C:\\a", "a\\..\\..\\b"])
def test_a_member_that_points_outside_is_refused(pack, name):
    with pytest.raises(DataError, match="points outside the archive"):
        opened(pack({"sound..png": b"1", name: b"2"}))


def test_links_to_members_are_followed():
    links = [("c/3", tarfile.SYMTYPE, "./4"), ("c/4", tarfile.SYMTYPE, "../b/2.png"), ("c/5", tarfile.LNKTYPE, "./c/3")]
    assert files_of(opened(tarred(SMALL, links=links)).child("c")) == dict.fromkeys("345", SMALL["b/2.png"])
    link = zipfile.ZipInfo("c/3")
    link.create_system, link.external_attr = 3, stat.S_IFLNK << 16
    assert files_of(opened(zipped(SMALL | {link: b"../a/1.png"})))["c/3"] == SMALL["a/1.png"]


@pytest.mark.parametrize("target", ["/a/1.png", "../../a/1.png", "absent", "3", "../a"])
def test_any_other_link_is_refused(target):
    with pytest.raises(DataError, match="'c/3' is a link to"):
        opened(tarred(SMALL, links=[("c/3", tarfile.SYMTYPE, target)]))


@every_way
@pytest.mark.parametrize(
    ("offset", "value", "words"), [(8, 1, "encrypted"), (10, 9, "Deflate64"), (10, 98, "method 98")]
)
def test_a_member_that_cannot_be_unpacked_says_why(read, offset, value, words):
    with pytest.raises(DataError, match=f"a.zip/a/1.png: is .*{words}"):
        files_of(opened(with_field(zipped(SMALL), offset, "<H", value)), read)


@every_way
@pytest.mark.parametrize("kind", ["deflated", "stored", "bzip2 zip"])
def test_the_crc_is_checked(kind, read):
    with pytest.raises(DataError, match=r"a.zip/large: .*CRC"):
        files_of(opened(with_field(PACKERS[kind]({"large": LARGE}), 16, "<L", 1)), read)


@pytest.mark.parametrize("kind", ["deflated", "stored", "tar.gz", "gnu"])
def test_a_cut_anywhere_is_found(kind):
    content = PACKERS[kind](SMALL)
    cuts = range(2, len(content)) if kind != "gnu" else range(64, 5 * 512, 64)
    for cut in cuts:
        with pytest.raises(DataError, match="cut short"):
            opened(content[:cut])


@pytest.mark.parametrize("kind", ["deflated", "stored", "lzma zip"])
@pytest.mark.parametrize("read", [whole, streamed])
def test_a_changed_byte_is_refused_or_harmless(kind, read):
    content = PACKERS[kind](SMALL)
    for place in range(len(content)):
        changed = bytearray(content)
        changed[place] ^= 0x55
        try:
            found = files_of(opened(changed), read)
        except DataError:
            continue
        assert found == SMALL, place


@pytest.mark.parametrize("header", [bytes(512), b"x" * 512], ids=["zeros", "noise"])
def test_a_lost_tar_header_does_not_end_the_archive(header):
    content = tarred(SMALL)
    with pytest.raises(DataError, match="breaks off at byte 1,024"):
        opened(content[:1024] + header + content[1536:])


def test_joined_tar_archives_are_not_read_in_part():
    with pytest.raises(DataError, match="breaks off"):
        opened(tarred(SMALL) + tarred({"c": b"3"}))


def test_a_sparse_member_is_refused():
    with pytest.raises(DataError, match="stores 's' in pieces"):
        opened(tarred(SMALL, tarfile.GNU_FORMAT, [("s", tarfile.GNUTYPE_SPARSE, "")]))


@both_formats
@pytest.mark.parametrize("files", [{}, {"a/": b""}])
def test_an_empty_archive(pack, files):
    with pytest.raises(DataError, match="with no files in it"):
        opened(pack(files))


@both_formats
def test_the_number_of_members_is_limited(pack, monkeypatch):
    monkeypatch.setattr(tree, "MAX_MEMBERS", 4)
    assert files_of(opened(pack(SMALL))) == SMALL
    with pytest.raises(DataError, match="limit of 4 members"):
        opened(pack(SMALL | {"c": b""}))


@pytest.mark.parametrize("kind", ["deflated", "stored"])
def test_members_that_overlap_are_bounded_by_their_total(kind, monkeypatch):
    monkeypatch.setattr("idxkit.base.limits.MAX_UNPACKED", 5000)
    content = PACKERS[kind]({"0": bytes(4000)} | dict.fromkeys("123", b""))
    assert opened(content).child("0").size == 4000
    with pytest.raises(DataError, match="past the limit of 5,000"):
        opened(with_field(with_field(content, 42, "<L", 0), 24, "<L", 4000))


@every_way
def test_a_member_gives_no_more_than_it_declares(read):
    with pytest.raises(DataError, match="CRC"):
        files_of(opened(with_field(zipped({"large": bytes(10**6)}), 24, "<L", 10)), read)
