"""An HTTP server on loopback that answers each request when it is told to."""

import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from time import monotonic

from ..model import BenchError
from ..process import HOST
from .poller import Poller

RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
BACKLOG = 4096


@dataclass(frozen=True, slots=True)
class Request:
    connection: socket.socket
    text: bytes
    arrived: float

    @property
    def argument(self) -> bytes:
        return self.text.split(b" ", 2)[1].partition(b"?")[2]

    @property
    def worker(self) -> bytes:
        """The proxy's process or thread that sent it."""
        return self.text.lower().partition(b"\r\nx-worker: ")[2].partition(b"\r")[0]

    def answer(self) -> None:
        # The proxy closes the connection if its client has left.
        with suppress(OSError):
            self.connection.send(RESPONSE)


def listen(poller: Poller, on_request: Callable[[Request], None]) -> int:
    """Serves for as long as the poller is open, and gives the port."""
    listener = socket.create_server((HOST, 0), backlog=BACKLOG)

    def accept() -> None:
        connection, _ = listener.accept()
        poller.watch(connection, partial(read, connection))

    def read(connection: socket.socket) -> None:
        try:
            text = connection.recv(4096)
        except ConnectionResetError:
            text = b""
        if not text:
            poller.drop(connection)
        elif text.endswith(b"\r\n\r\n"):
            on_request(Request(connection, text, monotonic()))
        else:
            raise BenchError(f"the back end got part of a request: {text!r}")

    poller.watch(listener, accept)
    return int(listener.getsockname()[1])
