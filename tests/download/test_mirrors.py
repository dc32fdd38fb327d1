"""Mirrors that fail, and transfers that are resumed."""

import time
from email.utils import formatdate
from pathlib import Path

import pytest

from idxkit.download import download, http, transfer
from idxkit.errors import DownloadError, UsageError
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
    server = serve(mnist[1], faults)
    download(mirrors=[server.url])
    needs_no_second_request = faults[0] in ("encoded", "encoded twice")
    assert len(server.requests) == (4 if needs_no_second_request else 4 + len(faults))
    assert_in_place(mnist[0] | mnist[1])


@pytest.mark.parametrize("fault", ["drop", "short"])
@pytest.mark.parametrize("ranges", [True, False])
def test_resumes_after_a_drop(serve, mnist, ranges, fault):
    server = serve(mnist[1], [fault], ranges=ranges)
    download(mirrors=[server.url])
    assert_in_place(mnist[0])
    assert server.requests[1][1] == f"bytes={len(mnist[1][FIRST + '.gz']) // 2}-"


@pytest.mark.parametrize("length", [100, 10**6])
def test_a_bad_part_file_is_started_again(serve, mnist, length):
    write(f"data/mnist/.{FIRST}.gz.part", b"x" * length)
    server = serve(mnist[1])
    download(mirrors=[server.url])
    assert_in_place(mnist[0])
    assert [start for _, start in server.requests[:2]] == [f"bytes={length}-", None]


def test_total_failure_is_bounded_and_explained(cli, serve, mnist):
    busy, page, gone = serve(mnist[1], always=503), serve(mnist[1], ["redirect", "html"]), serve({})
    gone.stop()
    secret = busy.url.replace("//", "//user:password@")
    message = cli.error("download", "--mirror", secret, "--mirror", page.url, "--mirror", gone.url)
    for part in (
        "HTTP 503",
        "/moved/",
        "web page",
        "could not connect",
        "pass --mirror URL",
        "--from PATH",
        str(Path("data/mnist")),
    ):
        assert part in message
    assert "password" not in message and "secret" not in message
    assert (len(busy.requests), visible()) == (http.ROUNDS, [])


@pytest.fixture
def waits(monkeypatch):
    """The pauses that were asked for, none of which is taken."""
    asked = []
    monkeypatch.setattr(time, "sleep", lambda seconds: asked.append(seconds) if seconds else None)
    return asked


def test_retry_after_is_waited_for(serve, mnist):
    server = serve(mnist[1], [(429, "1")])
    download(mirrors=[server.url])
    assert server.times[1] - server.times[0] > 0.95


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_as_seconds_or_a_date(serve, mnist, waits, status, as_date):
    value = formatdate(time.time() + 50, usegmt=True) if as_date else "50"
    download(mirrors=[serve({}, always=500).url, serve(mnist[1], [(status, value)]).url])
    assert waits == [pytest.approx(50, abs=10)]


def test_other_mirrors_come_before_a_wait(serve, mnist, waits):
    busy = serve(mnist[1], always=(503, "30"))
    download(mirrors=[busy.url, serve(mnist[1]).url])
    assert (waits, len(busy.requests)) == ([], 1)


@pytest.mark.parametrize("value", ["61", "9" * 30])
def test_a_long_wait_is_not_taken(cli, serve, mnist, waits, value):
    busy = serve(mnist[1], always=(429, value))
    assert "a wait of more than 60 seconds" in cli.error("download", "--mirror", busy.url)
    assert (waits, len(busy.requests)) == ([], 1)


@pytest.mark.parametrize("value", ["soon", "-5", "Thu, 01 Jan 1970 00:00:00 GMT"])
def test_a_meaningless_retry_after_is_ignored(serve, mnist, waits, value):
    download(mirrors=[serve(mnist[1], [(503, value)]).url])
    assert waits == []


def test_pauses_grow_and_none_follows_the_last_round(serve, mnist, waits, monkeypatch):
    monkeypatch.setattr(http, "PAUSE", 0.5)
    with pytest.raises(DownloadError, match="HTTP 500"):
        download(mirrors=[serve({}, always=500).url])
    assert waits == [0.5, 1.0]


def test_resumes_are_bounded(serve, mnist, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_RESUMES", 2)
    server = serve(mnist[1], always="drop")
    with pytest.raises(DownloadError, match="kept dropping"):
        download(mirrors=[server.url])
    assert len(server.requests) == 2 * http.ROUNDS


def test_one_url_needs_no_list(serve, mnist):
    download(mirrors=serve(mnist[1]).url)
    assert_in_place(mnist[0])


def test_a_huge_timeout_is_a_long_one(cli, serve, mnist):
    cli("download", "--mirror", serve(mnist[1]).url, "--timeout", "1e30")
    assert_in_place(mnist[0])


@pytest.mark.parametrize("timeout", [0, -1, float("nan")])
def test_a_meaningless_timeout_is_refused(serve, mnist, timeout):
    with pytest.raises(UsageError, match="`timeout=` takes"):
        download(mirrors=[serve(mnist[1]).url], timeout=timeout)


def test_an_answer_that_was_not_read_to_its_end_is_given_no_size(serve, mnist):
    with pytest.raises(DownloadError, match=f"sent more than the {len(mnist[1][FIRST + '.gz']):,} bytes expected"):
        download(mirrors=[serve(mnist[1], always="endless").url])
