import gzip
import hashlib
import io
import signal
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import trustme

import idxkit
from idxkit import IdxkitError
from idxkit.download import download, http
from idxkit.sources import catalog
from tests.download.server import PAGE
from tests.helpers import ROOT, noise, tree, write

FIRST = "train-images-idx3-ubyte"


def idx_bytes(array):
    idxkit.write(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def sha(content):
    return hashlib.sha256(content).hexdigest()


def shrink(name, seed=0):
    """Cut a catalog entry down to a few rows, with files in its documented layout. Returns plain and served files."""
    entry, plain = catalog.entry(name), {}
    for split in entry.splits.values():
        plain[split.images] = idx_bytes(noise(40, 28, 28, seed=seed + len(plain)))
        labels = noise(40, 8, dtype="int32", seed=seed + len(plain)) % 2 + 1
        plain[split.labels] = idx_bytes(
            labels if entry.label_columns else labels[:, 0].astype(np.uint8) ** 4 // 16 * 25 + 1
        )
    served = {file.name: gzip.compress(plain.get(file.name[:-3], b""), mtime=0) for file in entry.files}
    if entry.archive:
        plain[entry.mapping] = "".join(f"{n} {64 + n} {96 + n}\r\n" for n in range(1, 27)).encode()
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for key, content in plain.items():
                archive.writestr(
                    *((f"gzip/{key}", content) if key == entry.mapping else (f"gzip/{key}.gz", gzip.compress(content)))
                )
        served = {"gzip.zip": buffer.getvalue()}
    files = [
        catalog.Remote(
            file.name,
            len(served[file.name]),
            f"sha256:{sha(served[file.name])}",
            file.content and sha(plain[file.name[:-3]]),
        )
        for file in entry.files
    ]
    splits = {key: split._replace(rows=40) for key, split in entry.splits.items()}
    catalog.entries()[name] = entry._replace(splits=splits, files=files)
    return plain, served


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(http, "PAUSE", 0)


@pytest.fixture
def mnist():
    return shrink("mnist")


def assert_in_place(plain, folder="data/mnist"):
    assert {name: Path(folder, name).read_bytes() for name in plain} == plain


def visible(folder="data/mnist"):
    return [path.name for path in Path(folder).glob("[!.]*")]


def test_download_then_no_network(cli, serve, mnist):
    server = serve(mnist[1])
    assert set(cli.json("download", "--mirror", server.url)["files"].values()) == {"downloaded"}
    assert_in_place(mnist[0] | mnist[1])
    assert set(cli.json("download", "--mirror", server.url)["files"].values()) == {"present"}
    assert len(server.requests) == 4
    assert [row["name"] for row in cli.json("download", "--list") if row["on_disk"]] == ["mnist"]


@pytest.mark.parametrize("fault", [403, 404, 500, 503, "stall", "corrupt", "html", "endless"])
def test_moves_to_the_next_mirror_and_stays_there(serve, mnist, fault):
    bad, good = serve(mnist[1], always=fault), serve(mnist[1])
    download(mirrors=[bad.url, good.url], timeout=0.3)
    assert_in_place(mnist[0])
    assert len(bad.requests) == 1


@pytest.mark.parametrize("faults", [[503, 503], ["redirect"], ["encoded"], ["encoded twice"], ["drop"] * 5])
def test_one_mirror_recovers(serve, mnist, faults):
    download(mirrors=[serve(mnist[1], faults).url])
    assert_in_place(mnist[0] | mnist[1])


@pytest.mark.parametrize("ranges", [True, False])
def test_resumes_after_a_drop(serve, mnist, ranges):
    server = serve(mnist[1], ["drop"], ranges=ranges)
    download(mirrors=[server.url])
    assert_in_place(mnist[0])
    assert server.requests[1][1] == f"bytes={len(mnist[1][FIRST + '.gz']) // 2}-"


@pytest.mark.parametrize("length", [100, 10**6])
def test_a_bad_part_file_is_started_again(serve, mnist, length):
    write(f"data/mnist/.{FIRST}.gz.part", b"x" * length)
    download(mirrors=[serve(mnist[1]).url])
    assert_in_place(mnist[0])


def test_total_failure_is_bounded_and_explained(cli, serve, mnist):
    busy, page, gone = serve(mnist[1], always=503), serve(mnist[1], ["redirect", "html"]), serve({})
    gone.stop()
    secret = busy.url.replace("//", "//user:password@")
    message = cli.error("download", "--mirror", secret, "--mirror", page.url, "--mirror", gone.url)
    for part in ("HTTP 503", "/moved/", "web page", "could not connect", "--from", str(Path("data/mnist"))):
        assert part in message
    assert "password" not in message and "secret" not in message
    assert (len(busy.requests), visible()) == (http.ROUNDS, [])


def test_certificates_are_verified(serve, mnist, monkeypatch):
    authority = trustme.CA()
    server = serve(mnist[1], certificate=authority.issue_cert("127.0.0.1"))
    with pytest.raises(IdxkitError, match=r"certificate.*REQUESTS_CA_BUNDLE"):
        download(mirrors=[server.url])
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(write("ca.pem", authority.cert_pem.bytes())))
    download(mirrors=[server.url])
    assert_in_place(mnist[0])


def test_proxy_settings_are_used(serve, mnist, monkeypatch):
    origin, proxy = serve({}), serve(mnist[1])
    monkeypatch.setenv("http_proxy", proxy.url)
    download(mirrors=[origin.url])
    assert (origin.requests, proxy.requests[0][0]) == ([], f"{origin.url}{FIRST}.gz")


@pytest.mark.parametrize("name", ["mnist", "kmnist"])
@pytest.mark.parametrize("suffixes", [[""], [".gz"], ["", ".gz"]])
@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: PAGE, lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:]])
def test_damage_is_repaired(serve, name, suffixes, damage):
    plain, served = shrink(name)
    server = serve(served)
    download(name, mirrors=[server.url])
    for path in (Path("data", name, FIRST + suffix) for suffix in suffixes):
        write(path, damage(path.read_bytes()))
    download(name, mirrors=[server.url])
    assert_in_place(plain | served, f"data/{name}")
    assert len(server.requests) == 4 + (".gz" in suffixes)


def child(server, before=""):
    code = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); from tests.download.test_download import shrink; "
        f"shrink('mnist'); {before}"
        f"from idxkit.cli import main; main(['download', '--mirror', {server.url!r}])"
    )
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def test_two_processes_at_once(serve, mnist):
    server = serve(mnist[1], always="slow")
    processes = [child(server), child(server)]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [("", 0)] * 2
    assert_in_place(mnist[0])
    assert len(server.requests) == 4


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_an_interrupted_download_is_finished_by_the_next(serve, mnist, stop):
    server = serve(mnist[1], ["hang"])
    process = child(server, "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); ")
    assert server.hanging.wait(60)
    while not any(path.stat().st_size for path in Path("data/mnist").glob(".*.part")):
        server.stopping.wait(0.01)
    process.send_signal(getattr(signal, stop))
    assert "Traceback" not in process.communicate()[1]
    assert visible() == []
    download(mirrors=[server.url])
    assert_in_place(mnist[0])
    assert server.requests[1][1] is not None


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX resource limits")
def test_a_full_disk(serve, mnist):
    server = serve(mnist[1])
    process = child(server, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); ")
    assert "cannot be written" in process.communicate()[1]
    assert (process.returncode, visible()) == (1, [])


def pack(kind, files):
    if kind == "zip":
        with zipfile.ZipFile("archive.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return "archive.zip"
    for name, content in files.items():
        write(f"source/{name}", content)
    if kind == "tar":
        with tarfile.open("a.tar.gz", "w:gz") as tar:
            tar.add("source")
        return "a.tar.gz"
    return "source"


@pytest.mark.parametrize("kind", ["folder", "zip", "tar"])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda name, content: (f"MNIST/raw/{name}", content),
        lambda name, content: (name.replace("-idx", ".idx"), content),
        lambda name, content: (f"{name}/{name}", content),
        lambda name, content: (f"{name}.gz".replace("t10k", "test"), gzip.compress(content, 1)),
    ],
)
def test_import(cli, mnist, kind, arrange):
    files = dict(arrange(*item) for item in mnist[0].items())
    decoy = {f"Fashion/{FIRST}": idx_bytes(noise(40, 28, 28, seed=77))}
    assert cli.json("download", "--from", pack(kind, decoy | files))["unverified"] == []
    assert_in_place(mnist[0])


def test_import_refuses_another_datasets_files(cli, mnist):
    shrink("fashion-mnist", 50), shrink("kmnist", 60)
    for name in ("fashion-mnist", "kmnist"):
        assert f"it is mnist {FIRST}" in cli.error("download", name, "--from", pack("folder", mnist[0]))
        assert visible(f"data/{name}") == []


def test_import_without_a_checksum_says_so(cli):
    plain, _ = shrink("kmnist")
    assert "only its header and counts" in cli("download", "kmnist", "--from", pack("folder", plain)).stderr
    assert set(download("kmnist").files.values()) == {"present"}


def test_members_that_point_outside_are_refused(cli, mnist):
    assert "points outside" in cli.error(
        "download", "--from", pack("zip", {f"../{name}": c for name, c in mnist[0].items()})
    )
    assert list(tree()) in (["archive.zip"], ["archive.zip", "data/mnist/.download.lock"])


@pytest.mark.parametrize("name", [name for name in catalog.entries() if name.startswith("emnist")])
def test_emnist_is_upright_and_named(serve, name):
    plain, served = shrink(name)
    server = serve(served)
    for _ in range(2):
        download(name, mirrors=[server.url])
    assert_in_place(plain, f"data/{name}")
    data, stored = idxkit.load("test", name), idxkit.read(f"data/{name}/{name}-test-images-idx3-ubyte")
    np.testing.assert_array_equal(data.images, stored.transpose(0, 2, 1))
    assert {data.class_names[label] for label in data.labels} == {"A", "Z"}
    assert ("upright" in data.notes[0], len(server.requests)) == (True, 1)


def test_qmnist_labels_and_optional_split(serve):
    server = serve(shrink("qmnist")[1])
    download("qmnist", mirrors=[server.url])
    records = idxkit.read("data/qmnist/qmnist-train-labels-idx2-int")
    np.testing.assert_array_equal(idxkit.load("train", "qmnist").labels, records[:, 0])
    writers = idxkit.load("train", "qmnist", label_column="writer")
    assert (writers.labels.tolist(), writers.class_names) == (records[:, 2].tolist(), None)
    with pytest.raises(IdxkitError, match="--all-splits"):
        idxkit.load("nist", "qmnist")
    download("qmnist", mirrors=[server.url], all_splits=True)
    assert len(idxkit.load("nist", "qmnist")) == 40


def test_digits_need_no_network():
    before = idxkit.load("test", "digits")
    download("digits")
    after = idxkit.load("test", "digits")
    np.testing.assert_array_equal(before.images, after.images)
    assert (after.images.shape, after.images.max(), len(after.files)) == ((360, 8, 8), 16, 2)


def test_every_entry_is_complete():
    import tomllib

    tables = tomllib.loads(Path(catalog.__file__).with_name("catalog.toml").read_text("utf-8"))
    assert all(table["mirrors"][0].startswith("https://") for table in tables.values() if "mirrors" in table)
    for entry in catalog.entries().values():
        names = [name for split in entry.splits.values() for name in (split.images, split.labels)]
        assert entry.licence and entry.citation and (entry.class_names or entry.mapping)
        assert entry.embedded or entry.archive or all(map(entry.remote, names))
