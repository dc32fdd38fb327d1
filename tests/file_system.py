"""Calls a function before each file-system call that touches one folder, so that a test can fail it or look on."""

import builtins
import io
import os
from contextlib import contextmanager

import pytest

PATH_CALLS = "open mkdir rename replace unlink remove rmdir chmod utime stat lstat listdir scandir".split()  # noqa: SIM905
DESCRIPTOR_CALLS = ["write", "fsync", "fstat", "ftruncate"]


@contextmanager
def watching(folder, before):
    """`before(name, path)` may raise in the call's place. Its own calls are not watched."""
    folder, descriptors, busy = os.path.abspath(folder), {}, []
    real_open = io.open

    def watched_path(path, dir_fd=None):
        if isinstance(path, int) or dir_fd is not None:
            return descriptors.get(path if dir_fd is None else dir_fd)
        path = os.path.abspath(path)
        return path if path == folder or path.startswith(folder + os.sep) else None

    def announce(name, path):
        if path and not busy:
            busy.append(name)
            try:
                before(name, path)
            finally:
                busy.clear()

    def wrapped(name):
        real = getattr(os, name)

        def call(*arguments, **options):
            path = watched_path(arguments[0] if arguments else ".", options.get("dir_fd"))
            announce(name, path)
            result = real(*arguments, **options)
            if name == "open":
                descriptors[result] = path
            return result

        return call

    class File(io.FileIO):
        def write(self, data):
            announce("write", os.path.abspath(self.name))
            return super().write(data)

        def close(self):
            was_open = not self.closed
            super().close()
            if was_open:  # network file systems report a full disk only here
                announce("close", os.path.abspath(self.name))

    def open_file(file, mode="r", *arguments, **options):
        path = None if isinstance(file, int) else watched_path(file)
        announce("open", path)
        if path and mode == "wb":
            opened = io.BufferedWriter(File(file, "w"))
        else:
            opened = real_open(file, mode, *arguments, **options)
        descriptors[opened.fileno()] = path
        return opened

    with pytest.MonkeyPatch.context() as patch:
        for name in PATH_CALLS + DESCRIPTOR_CALLS:
            patch.setattr(os, name, wrapped(name))
        patch.setattr(io, "open", open_file)
        patch.setattr(builtins, "open", open_file)
        yield
