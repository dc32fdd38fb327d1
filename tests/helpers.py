import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import idxkit

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "data" / "test.bmp"
TINY = bytes.fromhex("00000803 00000002 00000002 00000003") + bytes(range(12))
COMMAND = [sys.executable, "-m", "idxkit"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux signals, limits or devices")


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def run(*arguments, **options):
    """The command as a process of its own."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=300, **options)


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def noise(*shape, dtype="uint8", seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape).astype(dtype)


def assert_same(found, expected):
    found = found if isinstance(found, idxkit.Dataset) else idxkit.load(found)
    assert found.images.shape == expected.images.shape
    np.testing.assert_array_equal(found.images, expected.images)
    assert (found.labels is None) == (expected.labels is None)
    np.testing.assert_array_equal(found.labels, expected.labels)
    assert found.class_names == expected.class_names


def tree(folder="."):
    """Every file under a folder, with its content."""
    return {path.as_posix(): path.read_bytes() for path in sorted(Path(folder).rglob("*")) if path.is_file()}
