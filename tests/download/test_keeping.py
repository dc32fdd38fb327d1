"""The user's own files, where they have the names of a dataset's."""

import gzip
import json
import lzma
import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import idxkit
from idxkit.download import download
from idxkit.errors import DataError, DownloadError
from tests.download.samples import FIRST, LABELS, assert_in_place, idx_bytes, own_data, pack, shown, shrink
from tests.download.server import PAGE
from tests.helpers import assert_same, noise, write

HOME = Path("data/mnist")
DIGITS = [str(digit) for digit in range(10)]
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")


@pytest.fixture(params=["mirror", "disk"])
def get(request, serve):
    def get(files, name="mnist"):
        plain, served = files
        if request.param == "mirror":
            return download(name, mirrors=[serve(served).url])
        return download(name, source=pack("zip", plain))

    return get


def edited(content):
    return content[:-1] + bytes([content[-1] ^ 1])


def test_the_command_keeps_and_reports_what_to_idx_wrote(cli, mnist):
    idxkit.save(own_data(), "mine.npz")
    cli("to-idx", "mine.npz", "--gzip", "-o", "data/mnist/train")
    done = cli("download", "--from", pack("folder", mnist[0]), "--json")
    names = [f"{FIRST}.gz", f"{FIRST}.gz.json", f"{LABELS}.gz"]
    assert json.loads(done.stdout)["moved"] == {str(HOME / name): str(HOME / "kept" / name) for name in names}
    assert all(f"moved to {HOME / 'kept' / name}." in done.stderr for name in names)
    assert_same("data/mnist/kept/train", own_data())


@pytest.mark.parametrize("output", ["train", f"{FIRST}.gz", f"{FIRST}.xz", "train-images.idx3-ubyte"])
@pytest.mark.parametrize("rows", [7, 40], ids=["other header", "same header"])
def test_a_pair_moves_with_its_class_names(get, mnist, output, rows):
    idxkit.save(own_data(rows), HOME / output, "idx")
    before = shown(HOME)
    outcome = get(mnist)
    assert (shown(HOME / "kept"), outcome.copied) == (before, {})
    assert outcome.moved == {HOME / name: HOME / "kept" / name for name in before}
    assert_same("data/mnist/kept/train", own_data(rows))
    assert_in_place(mnist[0])
    assert idxkit.load(HOME / FIRST).class_names in (None, DIGITS)
    assert get(mnist).moved == {}


@pytest.mark.parametrize(
    "data",
    [idxkit.Dataset(noise(5, 4, 4, 3), np.arange(5)), idxkit.Dataset(noise(5, 4, 4), np.arange(5) * 1000)],
    ids=["idx4 images", "short labels"],
)
def test_a_partner_under_another_name_moves_too(get, mnist, data):
    idxkit.save(data, HOME / "train", "idx")
    assert len(get(mnist).moved) == 2
    assert_same("data/mnist/kept/train", data)


@pytest.mark.parametrize("name", ["mnist", "kmnist"])
@pytest.mark.parametrize(("mine", "other"), [(FIRST, LABELS), (LABELS, FIRST)])
def test_one_edited_file_gets_a_copy_of_its_partner(get, name, mine, other):
    files, home = shrink(name), Path("data", name)
    get(files, name)
    write(home / mine, edited(files[0][mine]))
    write(home / f"{FIRST}.json", json.dumps({"idxkit": 1, "class_names": [f"c{n}" for n in range(27)]}))
    before = idxkit.load(home / FIRST)
    before = before.replace(images=before.images.copy())
    assert get(files, name).copied == {home / other: home / "kept" / other}
    assert_same(home / "kept" / "train", before)
    assert_in_place(files[0], home)
    assert not (home / f"{FIRST}.json").exists()


@pytest.mark.parametrize(("mine", "shape"), [(FIRST, (5, 28, 28)), (LABELS, (5,))])
def test_a_partner_with_another_count_is_not_copied(get, mnist, mine, shape):
    get(mnist)
    write(HOME / mine, idx_bytes(noise(*shape)))
    assert get(mnist).copied == {}
    assert shown(HOME / "kept") == {mine: idx_bytes(noise(*shape))}


@pytest.mark.parametrize("suffix", [".json", ".gz.json"])
def test_a_sidecar_that_outlived_its_file_is_moved(get, mnist, suffix):
    sidecar = write(HOME / (FIRST + suffix), json.dumps({"idxkit": 1, "class_names": list("abc")}))
    assert list(get(mnist).moved) == [sidecar]


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize(
    "junk",
    [lambda _: b"", lambda _: PAGE, lambda real: real[:9], lambda real: real[:-1], lambda r: gzip.compress(r)[:-9]],
    ids=["empty", "web page", "cut header", "cut short", "undecodable"],
)
def test_what_is_no_data_is_simply_replaced(get, mnist, suffix, junk):
    content = junk(mnist[0][FIRST])
    write(HOME / (FIRST + suffix), content)
    assert get(mnist).moved == {}
    assert_in_place(mnist[0])
    assert content not in shown(HOME).values()


@pytest.mark.parametrize(
    "make",
    [lambda real: real + b"\0", lambda _: b"1,2,3\n", lambda _: idx_bytes(noise(3, 2, 2))[:-4]],
    ids=["trailing bytes", "another format", "a wrong count"],
)
def test_what_may_be_data_is_kept(get, mnist, make):
    write(HOME / FIRST, make(mnist[0][FIRST]))
    get(mnist)
    assert shown(HOME / "kept") == {FIRST: make(mnist[0][FIRST])}


DAMAGE = {
    "a newline": lambda packed: packed + b"\n",
    "the last bytes cut": lambda packed: packed[:-4],
    "a wrong checksum": lambda packed: packed[:-6] + bytes([packed[-6] ^ 1]) + packed[-5:],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress], ids=["gzip", "xz"])
@pytest.mark.parametrize("shape", [(2, 2, 2), (600, 28, 28), (40, 28, 28)], ids=["tiny", "larger", "same header"])
def test_the_users_damaged_compressed_file_is_kept(mnist, damage, compress, shape):
    mine = damage(compress(idx_bytes(noise(*shape, seed=99))))
    write(HOME / f"{FIRST}.gz", mine)
    download(source=pack("zip", mnist[0]))
    assert shown(HOME / "kept") == {f"{FIRST}.gz": mine}


def test_half_of_the_users_compressed_file_is_kept(get, mnist):
    mine = gzip.compress(idx_bytes(noise(7, 28, 28)))[:2000]
    write(HOME / f"{FIRST}.gz", mine)
    get(mnist)
    assert shown(HOME / "kept") == {f"{FIRST}.gz": mine}


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress], ids=["gzip", "xz"])
@pytest.mark.parametrize("length", [8, 2000, -4])
def test_the_right_compressed_file_cut_short_is_simply_replaced(get, mnist, compress, length):
    write(HOME / f"{FIRST}.gz", compress(mnist[0][FIRST])[:length])
    assert get(mnist).moved == {}
    assert_in_place(mnist[0])


def test_each_download_takes_a_free_folder(get, mnist):
    for rows in (5, 6):
        idxkit.save(own_data(rows), HOME / "train", "idx")
        get(mnist)
    assert_same("data/mnist/kept/train", own_data(5))
    assert_same("data/mnist/kept-2/train", own_data(6))


def test_files_that_are_in_nobodys_way_stay(get, mnist):
    idxkit.save(own_data(), HOME / "test", "idx")
    write(HOME / "train-images.npy", "x")
    write(HOME / "train_images" / "1.png", "x")
    assert get(mnist).moved == {}


def test_right_files_without_a_record_are_not_taken_for_the_users(get):
    files = shrink("kmnist")
    for name, content in files[0].items():
        write(f"data/kmnist/{name}", content)
    assert get(files, "kmnist").moved == {}


def test_a_failed_download_leaves_the_users_files(serve, mnist):
    idxkit.save(own_data(), HOME / "train", "idx")
    before = shown(HOME)
    plain, served = ({name: part[name] for name in list(part)[:3]} for part in mnist)
    with pytest.raises(DownloadError, match="HTTP 404"):
        download(mirrors=[serve(served).url])
    with pytest.raises(DataError, match="no sound copy of t10k-labels"):
        download(source=pack("zip", plain))
    assert shown(HOME) == before
    server = serve(mnist[1])
    download(mirrors=[server.url])
    assert len(server.requests) == 1  # the other three had arrived


def test_a_foreign_packed_copy_beside_right_files_is_kept_without_a_mirror(serve, mnist):
    download(source=pack("zip", mnist[0]))
    mine = gzip.compress(edited(mnist[0][LABELS]))
    write(HOME / f"{LABELS}.gz", mine)
    download(mirrors=[serve({}).url])
    assert shown(HOME / "kept") == {f"{LABELS}.gz": mine, FIRST: mnist[0][FIRST]}


def test_a_folder_with_the_files_name_is_kept_whole(get, mnist):
    write(HOME / FIRST / "notes.txt", "mine")
    get(mnist)
    assert shown(HOME / "kept") == {f"{FIRST}/notes.txt": b"mine"}
    assert_in_place(mnist[0])


def test_from_the_folder_itself_with_each_file_in_a_folder(mnist):
    for name, content in mnist[0].items():
        write(HOME / name / name, content)
    before = shown(HOME)
    download(source=HOME)
    assert shown(HOME / "kept") == before
    assert_in_place(mnist[0])


@pytest.mark.parametrize("name", ["mnist", "kmnist"])
def test_from_the_folder_itself_an_edit_is_no_source(serve, name):
    (plain, served), home = shrink(name), Path("data", name)
    download(name, mirrors=[serve(served).url])
    write(home / FIRST, edited(plain[FIRST]))
    assert download(name, source=home).unverified == []
    assert_in_place(plain | {f"kept/{FIRST}": edited(plain[FIRST])}, home)
    for file in (FIRST, f"{FIRST}.gz"):
        (home / file).unlink()
    with pytest.raises(DataError, match="no sound copy"):  # nor is it one once it is kept
        download(name, source=home)


@needs_links
@pytest.mark.parametrize("spell", [lambda path: path.absolute(), lambda path: "../.." / path])
def test_links_are_moved_and_their_targets_untouched(get, mnist, spell):
    idxkit.save(own_data(), "elsewhere/train", "idx")
    before = shown("elsewhere")
    HOME.mkdir(parents=True)
    for name in (FIRST, LABELS):
        (HOME / name).symlink_to(spell(Path("elsewhere", name)))
    get(mnist)
    assert shown("elsewhere") == before and (HOME / "kept" / FIRST).is_symlink()
    assert_same("data/mnist/kept/train", own_data())
    assert_in_place(mnist[0])


@needs_links
def test_links_to_a_moved_file_to_nothing_and_to_junk(get, mnist):
    write(HOME / "train-images.idx3-ubyte", idx_bytes(noise(2, 2, 2)))
    (HOME / FIRST).symlink_to("train-images.idx3-ubyte")
    (HOME / LABELS).symlink_to(Path("unplugged").absolute())
    (HOME / "t10k-labels-idx1-ubyte").symlink_to(write("page", PAGE).absolute())
    get(mnist)
    assert (HOME / "kept" / FIRST).read_bytes() == idx_bytes(noise(2, 2, 2))
    assert os.readlink(HOME / "kept" / LABELS) == str(Path("unplugged").absolute())
    assert Path("page").read_bytes() == PAGE and not Path("unplugged").exists()
    assert_in_place(mnist[0])


def test_emnists_mapping_and_archive(serve):
    plain, served = shrink("emnist-letters")
    mapping = write("data/emnist-letters/emnist-letters-mapping.txt", "1 945\n")
    archive = write("data/emnist/gzip.zip", b"")
    with zipfile.ZipFile(archive, "w") as mine:
        mine.writestr("notes.txt", "mine")
    before = {path: path.read_bytes() for path in (mapping, archive)}
    moved = download("emnist-letters", mirrors=[serve(served).url]).moved
    assert {old: new.read_bytes() for old, new in moved.items()} == before
    assert_in_place(plain, "data/emnist-letters")
    assert_in_place(served, "data/emnist")


@pytest.mark.parametrize("length", [0, 1000])
def test_a_cut_archive_is_simply_replaced(serve, length):
    _, served = shrink("emnist-letters")
    write("data/emnist/gzip.zip", served["gzip.zip"][:length])
    download("emnist-letters", mirrors=[serve(served).url])
    assert shown("data/emnist") == served


def test_the_users_cut_archive_is_kept(serve):
    _, served = shrink("emnist-letters")
    with zipfile.ZipFile("mine.zip", "w") as archive:
        archive.writestr("gzip/notes.txt", "mine")
    mine = Path("mine.zip").read_bytes()[:-30]
    write("data/emnist/gzip.zip", mine)
    download("emnist-letters", mirrors=[serve(served).url])
    assert shown("data/emnist") == served | {"kept/gzip.zip": mine}


def test_digits():
    idxkit.save(own_data(), "data/digits/train", "idx")
    assert len(download("digits").moved) == 3
    assert_same("data/digits/kept/train", own_data())
    assert len(idxkit.load("train", "digits")) == 1437


def test_an_optional_split_that_was_not_asked_for_moves_nothing():
    plain, _ = shrink("qmnist")
    mine = write("data/qmnist/" + next(name for name in plain if "xnist-images" in name), idx_bytes(noise(2, 2, 2)))
    assert download("qmnist", source=pack("zip", plain)).moved == {}
    assert mine.read_bytes() == idx_bytes(noise(2, 2, 2))
