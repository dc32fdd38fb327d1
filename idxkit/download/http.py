"""Fetching one file from a list of mirrors: each in turn, for a few rounds."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import requests
import tenacity

from idxkit.download.connection import Failure, new_session, public
from idxkit.download.transfer import Transfer
from idxkit.download.wanted import has_checksum
from idxkit.errors import DownloadError, UsageError
from idxkit.sources import catalog

ROUNDS = 3
PAUSE = 0.5  # seconds, times the number of the round that failed
LONGEST_TIMEOUT = (2**31 - 1) // 1000  # seconds; a socket counts its milliseconds in a C int


class _RoundFailed(Exception):
    def __init__(self, failures: dict[str, Failure]) -> None:
        self.passing = [failure for failure in failures.values() if failure.passing]


def _is_worth_another_round(error: BaseException) -> bool:
    return isinstance(error, _RoundFailed) and bool(error.passing)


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
                    f"`mirrors=` takes http or https URLs, not {public(mirror)!r}. For a folder, use `source=`."
                )
        if not timeout > 0:
            raise UsageError(f"`timeout=` takes a number of seconds above 0, not {timeout}.")
        self._entry, self._mirrors, self._progress = entry, list(mirrors), progress
        self._timeout = min(timeout, LONGEST_TIMEOUT)
        self._session = new_session()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def fetch(self, remote: catalog.Remote, path: Path) -> Path:
        """The verified file, under a hidden name beside `path`.

        The caller holds the folder's lock, so that part file is ours, to resume if a run left one.
        """
        part = path.with_name(f".{path.name}.part")
        if has_checksum(part, remote):
            return part
        failures: dict[str, Failure] = {}  # the latest of each mirror

        def pause(state: tenacity.RetryCallState) -> float:
            return max([PAUSE * state.attempt_number, *(failure.wait for failure in failures.values())])

        rounds = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_worth_another_round),
            wait=pause,
            stop=tenacity.stop_after_attempt(ROUNDS),
            reraise=True,
        )
        try:
            rounds(self._try_each_mirror, remote, part, failures)
        except _RoundFailed:
            raise self._undelivered(path, failures) from None
        return part

    def _try_each_mirror(self, remote: catalog.Remote, part: Path, failures: dict[str, Failure]) -> None:
        for mirror in self._mirrors:
            if mirror in failures and not failures[mirror].passing:
                continue
            try:
                self._transfer(f"{mirror.rstrip('/')}/{remote.name}", remote, part)
            except Failure as failure:
                failures[mirror] = failure
            else:
                self._mirrors.remove(mirror)
                self._mirrors.insert(0, mirror)  # so that the next file does not wait on a dead one
                return
        raise _RoundFailed(failures)

    def _transfer(self, url: str, remote: catalog.Remote, part: Path) -> None:
        def get(headers: dict[str, str]) -> requests.Response:
            return self._session.get(url, headers=headers, stream=True, timeout=self._timeout)

        Transfer(get, remote, part, self._progress).run()

    def _undelivered(self, path: Path, failures: dict[str, Failure]) -> DownloadError:
        reasons = "".join(f"\n  {public(mirror)}: {failure}" for mirror, failure in failures.items())
        return DownloadError(
            f"{path.name}: no mirror delivered it, and nothing was saved under that name.{reasons}\n"
            f"Try again, pass `mirrors=[URL]`, or get the files another way and run `idxkit download "
            f"{self._entry.name} --from PATH` (or put them in {path.parent})."
        )
