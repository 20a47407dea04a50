"""Holds requests until all have come, so that their responses begin together.

curl takes a while to open its connections. Meanwhile the first downloads would rightly have the
whole rate, and a short one would end before the last had begun.
"""

import socket
import time
from contextlib import ExitStack

from ..model import BenchError
from ..process import HOST

PATIENCE_SECONDS = 20


class Gate:
    """An upstream for `auth_request`."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._listener = socket.create_server((HOST, 0), backlog=count)
        self._listener.settimeout(PATIENCE_SECONDS)
        self.port: int = self._listener.getsockname()[1]

    def open_when_full(self) -> float:
        """Gives the moment at which it opened."""
        with self._listener, ExitStack() as stack:
            held: list[socket.socket] = []
            try:
                while len(held) < self._count:
                    held.append(stack.enter_context(self._listener.accept()[0]))
                    held[-1].settimeout(PATIENCE_SECONDS)
                    # Closing with the request unread would reset the connection.
                    held[-1].recv(4096)
            except TimeoutError:
                raise BenchError(f"only {len(held)} of {self._count} downloads began") from None
            opened = time.monotonic()
            for connection in held:
                connection.sendall(b"HTTP/1.0 204 No Content\r\n\r\n")
            return opened
