"""Fetching one file from a list of mirrors, so that only a verified file gets its name."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import requests
import urllib3

from idxkit import __version__
from idxkit.base.streams import GZIP, looks_like, reading
from idxkit.download.wanted import has_checksum
from idxkit.errors import DataError, DownloadError, UsageError
from idxkit.sources import catalog

ROUNDS = 3
PAUSE = 0.5  # seconds, times the number of the round
MAX_RESUMES = 50  # for one mirror in one round; each must have brought new bytes
READ_BYTES = 1 << 18


class _Failure(Exception):
    def __init__(self, reason: str, passing: bool = False) -> None:
        self.reason, self.passing = reason, passing


def _public(url: str) -> str:
    """Without any password, and without the query, where signed links keep their secrets."""
    return re.sub(r"//[^/]*@", "//", url).partition("?")[0]


@contextmanager
def _network() -> Iterator[None]:
    try:
        yield
    except requests.exceptions.SSLError:
        raise _Failure(
            "its TLS certificate was not accepted; install your system's certificates, or point "
            "REQUESTS_CA_BUNDLE at your organisation's"
        ) from None
    except requests.exceptions.ProxyError:
        raise _Failure("the proxy refused; check HTTP_PROXY and HTTPS_PROXY", True) from None
    except (requests.Timeout, urllib3.exceptions.TimeoutError):
        raise _Failure("timed out", True) from None
    except requests.ConnectionError:
        raise _Failure("could not connect", True) from None
    except urllib3.exceptions.HTTPError:
        raise _Failure("the connection dropped", True) from None
    except requests.RequestException as error:
        raise _Failure(f"the request failed ({type(error).__name__})") from None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


class Fetcher:
    def __init__(
        self,
        entry: catalog.Entry,
        mirrors: Sequence[str],
        timeout: float,
        progress: Callable[[str, int, int], None] | None,
    ) -> None:
        for mirror in mirrors:
            if not re.match("https?://", mirror, re.IGNORECASE):
                raise UsageError(
                    f"`mirrors=` takes http or https URLs, not {_public(mirror)!r}. For a folder, use `source=`."
                )
        self.entry, self.mirrors, self.timeout, self.progress = entry, list(mirrors), timeout, progress
        self.session = requests.Session()
        self.session.headers.update({"Accept-Encoding": "identity", "User-Agent": f"idxkit/{__version__}"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.session.close()

    def fetch(self, remote: catalog.Remote, path: Path) -> None:
        """The caller holds the folder's lock, so the part file is ours, to resume if a run left one."""
        part = path.with_name(f".{path.name}.part")
        failures: dict[str, _Failure] = {}
        for attempt in range(ROUNDS):
            mirrors = [mirror for mirror in self.mirrors if mirror not in failures or failures[mirror].passing]
            time.sleep(PAUSE * attempt if mirrors else 0)
            for mirror in mirrors:
                try:
                    self._from_mirror(f"{mirror.rstrip('/')}/{remote.name}", remote, part)
                except _Failure as failure:
                    failures[mirror] = failure
                    continue
                part.replace(path)
                self.mirrors.sort(key=lambda other: other != mirror)  # do not wait on a dead one again
                return
        reasons = "".join(f"\n  {_public(mirror)}: {failure.reason}" for mirror, failure in failures.items())
        raise DownloadError(
            f"{remote.name}: no mirror delivered it, and nothing was saved under that name.{reasons}\n"
            f"Try again, pass `mirrors=[URL]`, or get the files another way and run `idxkit download "
            f"{self.entry.name} --from PATH` (or put them in {path.parent})."
        )

    def _from_mirror(self, url: str, remote: catalog.Remote, part: Path) -> None:
        most = _size(part)
        for _ in range(MAX_RESUMES):
            if has_checksum(part, remote):
                return
            resumed = _size(part) > 0
            try:
                self._transfer(url, remote, part)
            except _Failure as failure:
                if failure.passing and _size(part) > most:
                    most = _size(part)
                    continue
                raise
            if has_checksum(part, remote) or _unwrap(part, remote):
                return
            if most < (size := _size(part)) < remote.size and not resumed:
                most = size  # perhaps cut short with no length to show it
                continue
            part.unlink(missing_ok=True)
            if not resumed:
                raise _Failure(
                    f"sent {size:,} bytes that do not match the checksum of the {remote.size:,} expected "
                    f"({remote.checksum[:23]}...); they were deleted"
                )
        raise _Failure("the connection kept dropping", True)

    def _transfer(self, url: str, remote: catalog.Remote, part: Path) -> None:
        have = _size(part)
        headers = {"Range": f"bytes={have}-"} if have else {}
        with _network(), self.session.get(url, headers=headers, stream=True, timeout=self.timeout) as response:
            status = response.status_code
            if status == 416 and have:
                return
            if status not in (200, 206):
                raise _Failure(f"HTTP {status}", passing=status >= 500 or status in (408, 429))
            block = response.raw.read1(READ_BYTES, decode_content=False)
            if status == 200 and (kind := looks_like(block)) and not block.startswith(b"PK"):
                moved = f"redirected to {_public(response.url)}, which " * bool(response.history)
                raise _Failure(
                    f"{moved}sent {re.split('[;,]', kind)[0]}, not the file; check for a proxy or sign-in page"
                )
            with open(part, "ab" if status == 206 else "wb") as file:  # 200: the server ignored Range
                while block and file.tell() <= 1.01 * remote.size + 1024:
                    file.write(block)
                    file.flush()
                    if self.progress:
                        self.progress(remote.name, file.tell(), remote.size)
                    block = response.raw.read1(READ_BYTES, decode_content=False)


def _unwrap(part: Path, remote: catalog.Remote) -> bool:
    """`Content-Encoding: gzip` may describe the .gz file itself, or a second layer. Remove one if it helps."""
    from isal import igzip

    plain = part.with_name(part.name + "2")
    with open(part, "rb") as file:
        if file.read(2) != GZIP:
            return False
    try:
        with (
            suppress(DataError),
            reading(part),
            igzip.open(part) as source,
            open(plain, "wb") as target,
        ):
            while target.tell() <= remote.size and (block := source.read(READ_BYTES)):
                target.write(block)
        if unwrapped := has_checksum(plain, remote):
            plain.replace(part)
        return unwrapped
    finally:
        plain.unlink(missing_ok=True)
