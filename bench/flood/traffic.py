"""A good client's connections, alone or during a short flood from the banned one."""

import time
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass

from .connection import BANNED_SOURCE, GOOD_SOURCE
from .servers import Site

SECONDS = 1.0
# The flood is under way before the good client starts.
LEAD_SECONDS = 0.1


@dataclass(frozen=True)
class Pace:
    per_second: int
    at_once: int


FLOOD = Pace(per_second=2_000, at_once=32)
GOOD = Pace(per_second=50, at_once=32)


def alone(site: Site, seconds: float) -> list[float]:
    """How long each of the good client's connections took, in seconds."""
    return _connect(site, GOOD_SOURCE, GOOD, time.monotonic(), seconds)


def during_flood(site: Site, flooder: Executor) -> tuple[list[float], float]:
    """The same times, and the connections a second that the flood reached.

    `flooder` must be another process, or the good client would wait for Python's lock.
    """
    start, length = time.monotonic(), LEAD_SECONDS + SECONDS
    flood = flooder.submit(_connect, site, BANNED_SOURCE, FLOOD, start, length)
    times = _connect(site, GOOD_SOURCE, GOOD, start + LEAD_SECONDS, SECONDS)
    return times, len(flood.result()) / length


def _connect(site: Site, source: str, pace: Pace, start: float, seconds: float) -> list[float]:
    """Keeps to the pace as far as the server allows, and starts no connection after the end."""

    def one_at_a_time(first: int) -> list[tuple[int, float]]:
        outcomes = []
        for number in range(first, round(pace.per_second * seconds), pace.at_once):
            time.sleep(max(0, start + number / pace.per_second - time.monotonic()))
            if (began := time.monotonic()) > start + seconds:
                break
            outcomes.append((site.visit(source), time.monotonic() - began))
        return outcomes

    with ThreadPoolExecutor(pace.at_once) as pool:
        outcomes = [each for some in pool.map(one_at_a_time, range(pace.at_once)) for each in some]
    site.check(source, [status for status, _ in outcomes])
    return [duration for _, duration in outcomes]
