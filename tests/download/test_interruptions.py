"""Other processes, signals and a full disk."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from idxkit.download import download
from tests.download.samples import assert_in_place, visible
from tests.helpers import ROOT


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
