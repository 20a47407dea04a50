"""Plays a scenario through a proxy in real time, as both its clients and its back end."""

import math
import socket
from collections import OrderedDict, deque
from contextlib import closing
from functools import partial
from time import monotonic

from ..model import BenchError
from . import backend
from .backend import Request
from .poller import Poller
from .proxies import Proxy
from .scenario import PATIENCE_SECONDS, Call, Fate, Outcome, Scenario

FATES = {b"HTTP/1.1 200": Fate.SERVED, b"HTTP/1.1 503": Fate.REFUSED}


def play(scenario: Scenario, proxy: Proxy) -> list[Outcome]:
    """Each call is sent when it is due, however many are unanswered."""
    service, changes, calls = scenario.service(), deque(scenario.changes()), deque(scenario.calls())

    def begin(request: Request) -> None:
        service.begin(request.arrived, float(request.argument), request.answer)

    with closing(Poller()) as poller, proxy(backend.listen(poller, begin)) as server:
        clients = _Clients(poller, server.address)
        while calls or clients.next_deadline() < math.inf:
            now = monotonic()
            if changes and clients.start + changes[0][0] <= now:
                service.resize(now, changes.popleft()[1])
            while service.next_end() <= now:
                service.end_next(now)
            while calls and clients.start + calls[0].due <= now:
                clients.send(calls.popleft())
            clients.give_up(now)
            next_call = clients.start + calls[0].due if calls else now + 0.01
            poller.poll(min(next_call, service.next_end(), clients.next_deadline()))
        return clients.outcomes


class _Clients:
    """As many connections as the calls in progress need."""

    def __init__(self, poller: Poller, address: tuple[str, int]) -> None:
        self.start = monotonic()
        self.outcomes: list[Outcome] = []
        self._poller = poller
        self._address = address
        self._idle: deque[socket.socket] = deque()
        self._busy: OrderedDict[socket.socket, Call] = OrderedDict()

    def send(self, call: Call) -> None:
        connection = self._idle.popleft() if self._idle else self._connect()
        # A reply to HEAD has no body, so one read takes all of it.
        connection.sendall(b"HEAD /?%.6f HTTP/1.1\r\nHost: b\r\n\r\n" % call.work)
        self._busy[connection] = call

    def next_deadline(self) -> float:
        oldest = next(iter(self._busy.values()), None)
        return self.start + oldest.due + PATIENCE_SECONDS if oldest else math.inf

    def give_up(self, now: float) -> None:
        while self.next_deadline() <= now:
            connection, call = self._busy.popitem(last=False)
            self._poller.drop(connection)
            self.outcomes.append(Outcome(call, now - self.start, Fate.ABANDONED))

    def _connect(self) -> socket.socket:
        connection = socket.socket()
        connection.connect(self._address)
        self._poller.watch(connection, partial(self._read, connection))
        return connection

    def _read(self, connection: socket.socket) -> None:
        reply = connection.recv(4096)
        fate = FATES.get(reply[: len(b"HTTP/1.1 200")])
        if fate is None or not reply.endswith(b"\r\n\r\n"):
            raise BenchError(f"expected a whole reply with status 200 or 503, got {reply!r}")
        self.outcomes.append(Outcome(self._busy.pop(connection), monotonic() - self.start, fate))
        self._idle.append(connection)
