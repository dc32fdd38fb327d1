"""Other processes, signals and a full disk."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import idxkit
from idxkit.download import download
from tests.download.samples import FIRST, LABELS, assert_in_place, own_data, shown, visible
from tests.helpers import ROOT, assert_same

HOME = Path("data/mnist")


def child(server, before=""):
    code = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); from tests.download.samples import shrink; "
        f"shrink('mnist'); {before}"
        f"from idxkit.cli import main; main(['download', '--mirror', {server.url!r}])"
    )
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def test_two_processes_at_once(serve, mnist):
    server = serve(mnist[1], always="slow")
    start_together = (
        "import os, time, idxkit.cli, idxkit.download.http; os.mkdir(f'ready-{os.getpid()}')\n"
        "while sum(name.startswith('ready-') for name in os.listdir()) < 2: time.sleep(0.01)\n"
    )
    processes = [child(server, start_together), child(server, start_together)]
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
    assert (process.returncode, visible()) == (130 if stop == "SIGINT" else -signal.SIGKILL, [])
    download(mirrors=[server.url])
    assert_in_place(mnist[0])
    assert server.requests[1][1] is not None


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX resource limits")
def test_a_full_disk(serve, mnist):
    server = serve(mnist[1])
    process = child(server, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); ")
    assert "cannot be written" in process.communicate()[1]
    assert (process.returncode, visible()) == (1, [])


def kill_while_keeping(server, moves):
    """A download that dies after this many files have moved into the folder for kept files."""
    before = (
        "import os, itertools; from idxkit.download import keeping; move, count = keeping._move, itertools.count(); "
        f"keeping._move = lambda *what: move(*what) if next(count) < {moves} else os._exit(9); "
    )
    process = child(server, before)
    assert (process.communicate()[1], process.returncode) == ("", 9)


@pytest.mark.parametrize("moves", [0, 1, 2])
def test_files_that_a_kill_parted_end_up_together(serve, mnist, moves):
    idxkit.save(own_data(), HOME / "train", "idx")
    before, server = shown(HOME), serve(mnist[1])
    kill_while_keeping(server, moves)
    assert download(mirrors=[server.url]).moved == {HOME / name: HOME / "kept" / name for name in before}
    assert (shown(HOME / "kept"), list(HOME.glob("kept-*"))) == (before, [])
    assert_in_place(mnist[0])
    assert download(mirrors=[server.url]).moved == {}


def test_a_pair_written_after_the_kill_is_not_parted(serve, mnist):
    idxkit.save(own_data(5), HOME / "train", "idx")
    server = serve(mnist[1])
    kill_while_keeping(server, 1)
    idxkit.save(own_data(6), HOME / "train", "idx")
    assert download(mirrors=[server.url]).moved[HOME / LABELS] == HOME / "kept-2" / LABELS
    assert_same("data/mnist/kept-2/train", own_data(6))
    assert idxkit.read_header(HOME / "kept" / FIRST).shape[0] == 5
