import json
import os
import re
from importlib.machinery import PathFinder
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import idxkit
from idxkit.cli import main
from idxkit.errors import MissingExtra
from idxkit.images.framing import Framing
from idxkit.images.handwriting import drawn_digits
from idxkit.sources import catalog
from tests.download.server import MirrorServer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def skip_if_a_package_is_absent(message):
    """Skip on MissingExtra's message, if this installation lacks the package and the test did not merely hide it."""
    missing = re.search(r"(\w+), which is not installed", message)
    if missing and PathFinder.find_spec(missing[1]) is None:
        pytest.skip(f"{missing[1]} is not installed")


def _skipping_what_is_absent():
    try:
        return (yield)
    except MissingExtra as error:
        skip_if_a_package_is_absent(str(error))
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skipping_what_is_absent())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skipping_what_is_absent())


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder, and cannot reach a real mirror."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in ("IDXKIT_DATA", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            monkeypatch.delenv(name)
    offline = {name: entry._replace(mirrors=()) for name, entry in catalog.entries().items()}
    monkeypatch.setattr(catalog, "entries", lambda: offline)


class Cli:
    def __call__(self, *arguments, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        skip_if_a_package_is_absent(result.stderr)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, **how):
        return json.loads(self(*arguments, "--json", **how).stdout)

    def error(self, *arguments, status=1):
        return self(*arguments, status=status).stderr


@pytest.fixture(scope="session")
def cli():
    return Cli()


@pytest.fixture
def serve():
    servers = []

    def start(*arguments, **options):
        servers.append(MirrorServer(*arguments, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def drawn():
    """Our own 28 x 28 digits, in place of MNIST."""
    images, labels = drawn_digits(1500, Framing())
    order = np.random.default_rng(0).permutation(len(images))
    return idxkit.Dataset(images[order], labels[order])


@pytest.fixture
def small_mnist(drawn):
    """./data/mnist, with 600 training and 200 test digits."""
    idxkit.save(drawn[:600], "data/mnist/train", "idx")
    idxkit.save(drawn[600:800], "data/mnist/t10k", "idx")
    return Path("data/mnist")


def _folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def real_data():
    return _folder("IDXKIT_REAL_DATA")


@pytest.fixture(scope="session")
def fashion_files():
    return _folder("IDXKIT_FASHION")
