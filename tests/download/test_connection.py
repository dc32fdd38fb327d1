"""Certificates and proxies."""

import ssl
import sys
from datetime import UTC, datetime
from importlib.util import find_spec

import pytest
import trustme

from idxkit.download import connection, download, http
from idxkit.errors import DownloadError
from tests.download.samples import FIRST, assert_in_place
from tests.helpers import write

BUNDLE_VARIABLES = ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def bundle(authority):
    return str(write("ca.pem", authority.cert_pem.bytes()).absolute())


@pytest.fixture
def secure(serve, mnist, authority):
    return serve(mnist[1], certificate=authority.issue_cert("127.0.0.1"))


def failure(url):
    with pytest.raises(DownloadError) as caught:
        download(mirrors=[url])
    return str(caught.value)


def test_an_unknown_certificate_is_refused_once(secure):
    message = failure(secure.url)
    assert "certificate was not accepted" in message and "REQUESTS_CA_BUNDLE" in message
    assert (secure.connections, secure.requests) == (1, [])


@pytest.mark.parametrize("trusted_by", ["bundle", "certifi"])
def test_another_hosts_certificate_is_refused(serve, mnist, authority, bundle, monkeypatch, trusted_by):
    if trusted_by == "bundle":
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", bundle)
    else:
        monkeypatch.setattr(connection, "DEFAULT_CA_BUNDLE_PATH", bundle)
    server = serve(mnist[1], certificate=authority.issue_cert("other.invalid"))
    message = failure(server.url)
    assert "certificate was not accepted (" in message and "REQUESTS_CA_BUNDLE" not in message
    if trusted_by == "bundle":  # OpenSSL's words, on every system
        assert "mismatch" in message


def test_an_expired_certificate_is_called_so(serve, mnist, authority, bundle, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", bundle)
    expired = authority.issue_cert("127.0.0.1", not_after=datetime(2001, 1, 1, tzinfo=UTC))
    message = failure(serve(mnist[1], certificate=expired).url)
    assert "(certificate has expired)" in message and "REQUESTS_CA_BUNDLE" not in message


@pytest.mark.parametrize("variable", BUNDLE_VARIABLES)
def test_a_bundle_is_trusted(secure, mnist, bundle, monkeypatch, variable):
    monkeypatch.setenv(variable, bundle)
    download(mirrors=[secure.url])
    assert_in_place(mnist[0])


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the system's store is not OpenSSL's")
def test_the_systems_certificates_are_trusted_by_our_session_alone(secure, mnist, bundle, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", bundle)
    download(mirrors=[secure.url])
    assert_in_place(mnist[0])
    assert ssl.SSLContext.__module__ == "ssl"


def test_certifis_certificates_are_trusted_too(secure, mnist, bundle, monkeypatch):
    monkeypatch.setattr(connection, "DEFAULT_CA_BUNDLE_PATH", bundle)
    download(mirrors=[secure.url])
    assert_in_place(mnist[0])


def test_a_bundle_replaces_the_systems_certificates(secure, bundle, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", bundle)
    monkeypatch.setenv("CURL_CA_BUNDLE", str(write("other.pem", trustme.CA().cert_pem.bytes())))
    assert "only those in CURL_CA_BUNDLE (other.pem) are trusted" in failure(secure.url)


def test_a_cut_handshake_is_retried(secure, mnist, bundle, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", bundle)
    secure.cut_handshakes = 1
    download(mirrors=[secure.url])
    assert_in_place(mnist[0])


def test_a_cut_handshake_is_no_certificate_fault(secure):
    secure.cut_handshakes = 99
    message = failure(secure.url)
    assert "handshake" in message and "certificate" not in message
    assert secure.connections == http.ROUNDS


@pytest.mark.parametrize("variable", BUNDLE_VARIABLES)
@pytest.mark.parametrize(("content", "fault"), [(None, "cannot be read"), ("", "holds no PEM"), ("x", "holds no PEM")])
def test_a_bad_bundle_is_named(secure, serve, mnist, monkeypatch, variable, content, fault):
    if content is not None:
        write("bad.pem", content)
    monkeypatch.setenv(variable, "bad.pem")
    assert f"{variable} (bad.pem) {fault}" in failure(secure.url)
    download(mirrors=[serve(mnist[1]).url])  # plain http needs none


def test_proxy_settings_are_used(serve, mnist, monkeypatch):
    origin, proxy = serve({}), serve(mnist[1])
    monkeypatch.setenv("http_proxy", proxy.url)
    download(mirrors=[origin.url])
    assert (origin.requests, proxy.requests[0][0]) == ([], f"{origin.url}{FIRST}.gz")


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    ("setting", "fault"),
    [
        ("http://me:hunter2@", "is malformed"),
        ("http://me:hunter2@127.0.0.1:port", "is malformed"),
        ("http://me:hunter2@[::1", "is malformed"),
        ("http://me:hunter2/x@127.0.0.1:{gone}", "is malformed"),
        ("htp://me:hunter2@127.0.0.1:{gone}", "is malformed"),
        ("http://me:hunter2@127.0.0.1:{gone}", "could not be reached"),
        ("http://me:hunter2@127.0.0.1:{strict}", "wants a valid name and password"),
        pytest.param(
            "socks5://me:hunter2@127.0.0.1:{gone}",
            "pip install PySocks",
            marks=pytest.mark.skipif(bool(find_spec("socks")), reason="PySocks is installed"),
        ),
    ],
)
def test_a_bad_proxy_is_named_without_its_password(serve, mnist, monkeypatch, scheme, setting, fault):
    origin, strict, gone = serve(mnist[1]), serve({}, always=407), serve({})
    gone.stop()
    monkeypatch.setenv(f"{scheme.upper()}_PROXY", setting.format(gone=gone.server_port, strict=strict.server_port))
    message = failure(origin.url.replace("http", scheme))
    assert f"the proxy in {scheme.upper()}_PROXY" in message and fault in message
    assert "hunter2" not in message and origin.connections == 0


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:pass@host/a?key=1", "https://host/a"),
        ("https://me:pa/s?s@host/a", "https://host/a"),
        ("me:pass@host/a", "host/a"),
        ("https://host:8080/data@v1/", "https://host:8080/data@v1/"),
    ],
)
def test_urls_are_shown_without_secrets(url, shown):
    assert connection.public(url) == shown
