"""Keeps a number of requests waiting for one slot, and passes the slot on a step at a time."""

import select
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from time import monotonic

from ..client import TIMEOUT_SECONDS
from ..model import BenchError
from ..process import cpu_nanoseconds
from . import backend
from .backend import Request
from .poller import Poller
from .proxies import Proxy


class Waiters:
    """Plays the back end and every client. A client's argument is its number."""

    def __init__(self, stack: ExitStack, proxy: Proxy, count: int) -> None:
        self._arrived: list[Request] = []
        self._clients: list[socket.socket] = []
        self._poller = stack.enter_context(closing(Poller()))
        # The proxy stops before its clients leave, or it would hand the slot to each in turn.
        connections = stack.enter_context(ExitStack())
        self._server = stack.enter_context(
            proxy(backend.listen(self._poller, self._arrived.append))
        )
        for number in range(count + 1):
            client = socket.create_connection(self._server.address, TIMEOUT_SECONDS)
            self._clients.append(connections.enter_context(client))
            # The round trip keeps the clients from running ahead of the proxy.
            client.sendall(b"GET /ready HTTP/1.1\r\nHost: b\r\n\r\n")
            _expect(client, b"204")
            self._send(number)

    def hand_over(self, times: int) -> None:
        """Answers the request that has the slot, whose client then joins the queue again."""
        for _ in range(times):
            deadline = monotonic() + TIMEOUT_SECONDS
            while not self._arrived and monotonic() < deadline:
                self._poller.poll(deadline)
            if len(self._arrived) != 1:
                raise BenchError(f"the back end has {len(self._arrived)} requests for one slot")
            request = self._arrived.pop()
            request.answer()
            number = int(request.argument)
            _expect(self._clients[number], b"200")
            self._send(number)

    def cpu_nanoseconds(self, times: int) -> float:
        """The proxy's CPU time for each of that many hand-overs."""
        before = cpu_nanoseconds(self._server.pid)
        self.hand_over(times)
        return (cpu_nanoseconds(self._server.pid) - before) / times

    def prove(self) -> None:
        """Fails unless every client still waits."""
        answered = select.poll()
        for client in self._clients:
            answered.register(client, select.POLLIN)
        if count := len(answered.poll(0)):
            raise BenchError(f"{count:,} waiters were turned away")

    def _send(self, number: int) -> None:
        self._clients[number].sendall(b"GET /?%08d HTTP/1.1\r\nHost: b\r\n\r\n" % number)


@contextmanager
def waiting(proxy: Proxy, count: int) -> Iterator[Waiters]:
    with ExitStack() as stack:
        waiters = Waiters(stack, proxy, count)
        yield waiters
        waiters.prove()


def _expect(client: socket.socket, status: bytes) -> None:
    reply = client.recv(4096)
    if not reply.startswith(b"HTTP/1.1 " + status) or not reply.endswith(b"\r\n\r\n"):
        raise BenchError(f"expected a whole reply with status {status.decode()}, got {reply!r}")
