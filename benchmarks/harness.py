"""Side-by-side timing, printed as Markdown rows."""

import argparse
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil

from idxkit.base.parallel import cores

options = argparse.Namespace(only="", torchvision=None)
Job = Callable[[], Any]


class Process:
    """A job that is a whole process."""

    def __init__(self, *arguments: object) -> None:
        self.arguments = list(map(str, arguments))

    def __call__(self) -> str:
        return subprocess.run(self.arguments, check=True, capture_output=True, text=True).stdout

    def peak_memory(self) -> tuple[int, int]:
        """Resident and anonymous bytes, sampled in a run of its own."""
        process = psutil.Popen(self.arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        resident = anonymous = 0
        with suppress(psutil.Error):
            while process.poll() is None:
                now = process.memory_info()
                resident, anonymous = max(resident, now.rss), max(anonymous, now.rss - getattr(now, "shared", 0))
                time.sleep(0.002)
        return resident, anonymous


def command(*arguments: object) -> Process:
    return Process(shutil.which("idxkit", path=Path(sys.executable).parent), *arguments)


def script(code: str) -> Process:
    return Process(sys.executable, "-c", code)


def wanted(name: str) -> bool:
    return bool(re.search(options.only, name))


def seconds_text(times: list[float]) -> str:
    middle = statistics.median(times)
    text = f"{middle:.3g} s" if middle >= 1 else f"{middle * 1000:.3g} ms"
    return text + (f" \u00b1{(max(times) - min(times)) / 2 / middle:.0%}" if len(times) > 1 else "")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(group: str) -> None:
    print(f"\n### {group}\n")
    row("Job", "idxkit", "Best peer", "Ratio", "Notes")
    row(*["---"] * 5)


def timed(job: Job) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def _peak_memory(job: Job) -> int:
    if isinstance(job, Process):
        return job.peak_memory()[0]
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def compare(
    name: str,
    ours: Job,
    peers: Mapping[str, Job],
    runs: int = 5,
    peer_runs: int | None = None,
    note: Callable[..., str] | None = None,
    between: Job = lambda: None,
    memory: bool = True,
) -> None:
    """Jobs take turns; a time is the median and half the range. `note` gets each job's last result."""
    if not wanted(name):
        return
    notes = [f"peak {_peak_memory(ours) / 1e6:.0f} MB"] if memory else []
    jobs = {"idxkit": ours, **peers}
    times: dict[str, list[float]] = {key: [] for key in jobs}
    results = {}
    for run in range(runs):
        for key, job in jobs.items():
            # A peer that is far behind another needs no more runs.
            behind = run and key != "idxkit" and times[key][0] > 2 * min(times[peer][0] for peer in peers)
            if key == "idxkit" or (run < (peer_runs or runs) and not behind):
                between()
                seconds, result = timed(job)
                times[key].append(seconds)
                results[key] = result if note else None
                del result
    notes += [note(*results.values())] if note else []
    between()
    best = min(peers, key=lambda key: statistics.median(times[key]), default=None)
    ratio = f"{statistics.median(times[best]) / statistics.median(times['idxkit']):.2f}\u00d7" if best else ""
    row(
        name,
        seconds_text(times["idxkit"]),
        f"{best} {seconds_text(times[best])}" if best else "none",
        ratio,
        "; ".join(notes),
    )


def growth(name: str, processes: Iterable[Process]) -> None:
    """A command on a small input, and then on a large one."""
    (small, (_, little)), (large, (_, much)) = (timed(process.peak_memory) for process in processes)
    memory = f"anonymous memory {little / 1e6:.0f} MB, then {much / 1e6:.0f} MB"
    row(name, f"{small:.2f} s, then {large:.2f} s", "none", "", f"{large / small:.1f}\u00d7 the time; {memory}")


def hardware() -> str:
    processor = platform.processor()
    if os.path.exists("/proc/cpuinfo") and (
        found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    ):
        processor = found[1]
    versions = []
    for package in (
        "numpy",
        "scikit-learn",
        "scikit-learn-intelex",
        "torch",
        "onnxruntime",
        "polars",
        "pyarrow",
        "pandas",
        "pillow",
    ):
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    memory = psutil.virtual_memory().total / 2**30
    machine = f"{processor}, {cores()} cores, {memory:.0f} GB, {platform.system()}"
    return f"{machine}, Python {platform.python_version()}; {', '.join(versions)}"
