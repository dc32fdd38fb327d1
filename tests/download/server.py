"""A mirror on loopback that misbehaves as it is told to."""

import gzip
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = b"\n<!DOCTYPE html><html><body>Please sign in</body></html>"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=(), sent=None):
        self.send_response(status)
        for header in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body[:sent])

    def do_CONNECT(self):
        """As a proxy, it opens no tunnel: it answers with the status in `always`."""
        self.server.requests.append((self.path, None))
        self.reply(self.server.always)

    def do_GET(self):
        server, name = self.server, self.path.partition("?")[0].rpartition("/")[2]
        fault = server.faults.pop(0) if server.faults else server.always
        server.requests.append((self.path, self.headers["Range"]))
        server.times.append(time.time())
        body = server.files.get(name)
        if isinstance(fault, tuple):
            status, retry_after = fault
            return self.reply(status, headers={"Retry-After": retry_after})
        if isinstance(fault, int) or body is None:
            return self.reply(fault if isinstance(fault, int) else 404)
        if fault == "stall":
            return server.stopping.wait(5)
        if fault == "redirect":
            return self.reply(302, headers={"Location": f"/moved/{name}?signature=secret"})
        if fault == "endless":
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                while not server.stopping.is_set():
                    self.wfile.write(bytes(1 << 16))
            return None
        if fault == "short":
            return self.reply(200, body[: len(body) // 2])
        if fault == "slow":
            server.stopping.wait(0.3)
        body = {"html": PAGE, "corrupt": body[::-1], "encoded twice": gzip.compress(body, mtime=0)}.get(fault, body)
        status, headers = 200, {"Content-Encoding": "gzip"} if fault in ("encoded", "encoded twice") else {}
        if self.headers["Range"] and server.ranges:
            start = int(self.headers["Range"][6:-1])
            status, headers["Content-Range"] = 206, f"bytes {start}-{len(body) - 1}/{len(body)}"
            if not (body := body[start:]):
                return self.reply(416)
        self.reply(status, body, headers, len(body) // 2 if fault in ("drop", "hang") else None)
        if fault == "hang":
            server.hanging.set()
            server.stopping.wait(60)
        return None


class MirrorServer(ThreadingHTTPServer):
    """`faults` apply to the first requests in turn, and `always` to the rest.

    A fault is a word, a status, or a status with its Retry-After. The first `cut_handshakes` connections are closed
    before TLS is set up.
    """

    def __init__(self, files, faults=(), always=None, ranges=True, certificate=None, cut_handshakes=0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.faults, self.always, self.ranges = files, list(faults), always, ranges
        self.requests, self.stopping, self.hanging = [], threading.Event(), threading.Event()
        self.times, self.connections, self.cut_handshakes, self.tls = [], 0, cut_handshakes, None
        if certificate:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(self.tls)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}/"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def get_request(self):
        connection, address = super().get_request()
        self.connections += 1
        if self.connections <= self.cut_handshakes:
            with connection:
                connection.recv(1 << 16)
            raise OSError("cut")
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True)
        return connection, address

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()
