"""A small event loop. Its timers are finer than asyncio's, and it costs less for each request."""

import select
import socket
import struct
from collections.abc import Callable
from time import monotonic

RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Poller:
    """Owns sockets, and calls a function when one can be read."""

    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._watched: dict[int, tuple[socket.socket, Callable[[], None]]] = {}

    def close(self) -> None:
        for connection, _ in self._watched.values():
            connection.close()
        self._epoll.close()

    def watch(self, connection: socket.socket, on_readable: Callable[[], None]) -> None:
        # Closed connections that lingered would use up the ports.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
        self._watched[connection.fileno()] = (connection, on_readable)
        self._epoll.register(connection, select.EPOLLIN)

    def drop(self, connection: socket.socket) -> None:
        self._epoll.unregister(connection)
        del self._watched[connection.fileno()]
        connection.close()

    def poll(self, until: float, *, exact: bool = False) -> None:
        """Handles what is ready, or waits for the first event, until that moment at most."""
        timeout = max(0.0, until - monotonic())
        if exact:
            # epoll rounds a timeout up to a millisecond, and select does not.
            select.select([self._epoll], [], [], timeout)
            timeout = 0
        for descriptor, _ in self._epoll.poll(timeout):
            self._watched[descriptor][1]()
