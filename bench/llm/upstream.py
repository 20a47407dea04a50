"""A model server on loopback that gives every call the same response."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from ..process import HOST

POLL_SECONDS = 0.05


@contextmanager
def answering(response: bytes) -> Iterator[int]:
    """Serves until leaving, and gives the port."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            # If nginx leaves early, its client reports the failure.
            with suppress(ConnectionError):
                self.wfile.write(response)

    with HTTPServer((HOST, 0), Handler) as server:
        Thread(target=server.serve_forever, args=(POLL_SECONDS,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
