"""Mirrors that fail, and transfers that are resumed."""

from pathlib import Path

import pytest

from idxkit.download import download, http
from tests.download.samples import FIRST, assert_in_place, visible
from tests.helpers import write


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
