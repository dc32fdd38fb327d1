"""For the tests of openers that give named arrays."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from idxkit import IdxkitError
from idxkit.base.nodes import OnDisk
from tests.helpers import write


def items(opener, path):
    return opener.open_contents(OnDisk(Path(path))).items


def whole(stored):
    rows = stored.read()
    values = rows[slice(0, len(rows))]
    assert values.shape == rows.shape == stored.shape
    assert values.dtype == stored.dtype or values.dtype.kind == stored.dtype.kind == "U"
    return values


def assert_holds(opener, path, expected):
    found = items(opener, path)
    assert sorted(found) == sorted(expected)
    for name, values in expected.items():
        actual = whole(found[name])
        assert actual.shape == np.shape(values), name
        np.testing.assert_array_equal(actual, values)
        if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
            assert actual.dtype == values.dtype.newbyteorder("="), name


def _read_all(opener, content):
    return {name: whole(stored) for name, stored in items(opener, write("damaged", content)).items()}


def cuts_that_open(opener, content, step=1):
    """The lengths at which the start of a file gives no IdxkitError."""
    opened = []
    for length in range(0, len(content), step):
        with suppress(IdxkitError):
            _read_all(opener, content[:length])
            opened.append(length)
    return opened


def refused_changes(opener, content, masks=(0x01, 0xFF), step=1):
    """How many changes of one byte give an IdxkitError. Any other exception comes out."""
    refused = 0
    for place in range(0, len(content), step):
        for mask in masks:
            try:
                _read_all(opener, content[:place] + bytes([content[place] ^ mask]) + content[place + 1 :])
            except IdxkitError:
                refused += 1
    return refused
