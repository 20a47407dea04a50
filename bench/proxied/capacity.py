"""When a back end of limited capacity ends each request. Times are given, in seconds.

A request is worked on to its end even if its client has left, as most applications do.
"""

import math
from collections import deque
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import Protocol

OVERLOAD_PENALTY = 0.25

Done = Callable[[], None]


class Service(Protocol):
    def resize(self, now: float, workers: int) -> None: ...

    def begin(self, now: float, work: float, done: Done) -> None: ...

    def next_end(self) -> float: ...

    def end_next(self, now: float) -> None: ...


class Pool:
    """Each worker serves one request at a time, and the rest wait in order."""

    def __init__(self) -> None:
        self._workers = 0
        self._numbers = count()
        self._running: list[tuple[float, int, Done]] = []
        self._waiting: deque[tuple[float, Done]] = deque()

    def resize(self, now: float, workers: int) -> None:
        self._workers = workers
        self._fill(now)

    def begin(self, now: float, work: float, done: Done) -> None:
        self._waiting.append((work, done))
        self._fill(now)

    def next_end(self) -> float:
        return self._running[0][0] if self._running else math.inf

    def end_next(self, now: float) -> None:
        heappop(self._running)[2]()
        self._fill(now)

    def _fill(self, now: float) -> None:
        while self._waiting and len(self._running) < self._workers:
            work, done = self._waiting.popleft()
            heappush(self._running, (now + work, next(self._numbers), done))


class Degrading:
    """All requests share the workers, and the more there are beyond them, the less gets done."""

    def __init__(self) -> None:
        self._workers = 0
        self._numbers = count()
        self._running: list[tuple[float, int, Done]] = []
        self._updated = 0.0
        # All requests advance at one speed, so one total of work tells how far each has come.
        self._progress = 0.0

    def resize(self, now: float, workers: int) -> None:
        self._advance(now)
        self._workers = workers

    def begin(self, now: float, work: float, done: Done) -> None:
        self._advance(now)
        heappush(self._running, (self._progress + work, next(self._numbers), done))

    def next_end(self) -> float:
        if not self._running:
            return math.inf
        return self._updated + (self._running[0][0] - self._progress) / self._speed()

    def end_next(self, now: float) -> None:
        self._advance(now)
        heappop(self._running)[2]()

    def _advance(self, now: float) -> None:
        if self._running:
            self._progress += (now - self._updated) * self._speed()
        self._updated = now

    def _speed(self) -> float:
        load = max(1.0, len(self._running) / self._workers)
        return 1 / load / (1 + OVERLOAD_PENALTY * (load - 1))
