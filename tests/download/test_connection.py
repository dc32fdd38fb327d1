"""Certificates and proxies."""

import pytest
import trustme

from idxkit import IdxkitError
from idxkit.download import download
from tests.download.samples import FIRST, assert_in_place
from tests.helpers import write


def test_certificates_are_verified(serve, mnist, monkeypatch):
    authority = trustme.CA()
    server = serve(mnist[1], certificate=authority.issue_cert("127.0.0.1"))
    with pytest.raises(IdxkitError, match=r"certificate.*REQUESTS_CA_BUNDLE"):
        download(mirrors=[server.url])
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(write("ca.pem", authority.cert_pem.bytes())))
    download(mirrors=[server.url])
    assert_in_place(mnist[0])


def test_proxy_settings_are_used(serve, mnist, monkeypatch):
    origin, proxy = serve({}), serve(mnist[1])
    monkeypatch.setenv("http_proxy", proxy.url)
    download(mirrors=[origin.url])
    assert (origin.requests, proxy.requests[0][0]) == ([], f"{origin.url}{FIRST}.gz")
