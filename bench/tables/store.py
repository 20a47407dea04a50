"""What a limit costs when Redis holds it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from .. import redis, wrk
from ..model import BenchError, Limits, Line, Setup, Table, Variant
from ..process import cpu_nanoseconds
from ..report import figure
from ..server import Server, running

NONE, OURS = Variant.NONE, Variant.OURS
LEASE_RETURN_SECONDS = 1.2
ROWS = {
    "exact-hot": ("exact, one hot key", 1, ""),
    "exact-many": (f"exact, {wrk.MANY_KEYS:,} keys", wrk.MANY_KEYS, ""),
    "lease": ("lease=100, one hot key", 1, "lease=100"),
}


@dataclass(frozen=True)
class Turn:
    """A round with no limit and one with the store."""

    unlimited: wrk.Round
    limited: wrk.Round
    calls: int
    redis_nanoseconds: int


def _measure(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    for row in rows:
        title, keys, options = ROWS[row]
        turns = _turns(setup, keys, options)
        share = median(turn.limited.per_second / turn.unlimited.per_second for turn in turns)
        calls = median(turn.calls / turn.limited.requests for turn in turns)
        nanoseconds = median(turn.redis_nanoseconds / turn.limited.requests for turn in turns)
        yield {
            "mode": title,
            "no limit r/s": figure(median(turn.unlimited.per_second for turn in turns)),
            "ours r/s": figure(median(turn.limited.per_second for turn in turns)),
            "share": f"{share:.0%}",
            "ours p99 µs": figure(median(turn.limited.p99_microseconds for turn in turns)),
            "calls a request": figure(calls, 4),
            "Redis ns a request": figure(nanoseconds),
            "one node's r/s": figure(round(1e9 / nanoseconds, -3)),
        }


def _turns(setup: Setup, keys: int, options: str) -> list[Turn]:
    ours = wrk.limits(OURS, keys, f"store=shared {options}")
    with redis.running() as store:
        # A late or failed call is a refusal, which ends the run: no request is decided locally.
        directive = f"limit_traffic_store shared {store.url} timeout=5s on_error=reject;"
        ours = replace(ours, http=directive + ours.http)
        with running(setup, {NONE: Limits(), OURS: ours}, workers=1) as server:
            wrk.warm_up(server, OURS, ours, keys)
            turns = [_turn(server, store, keys) for _ in range(setup.rounds(wrk.ROUNDS))]
            # What is left of a lease would let the proof's request through.
            time.sleep(LEASE_RETURN_SECONDS)
            wrk.prove(server, OURS, ours)
    return turns


def _turn(server: Server, store: redis.Redis, keys: int) -> Turn:
    unlimited = wrk.run(server, NONE, keys)
    calls, nanoseconds = store.script_calls(), cpu_nanoseconds(store.pid)
    limited = wrk.run(server, OURS, keys)
    nanoseconds, calls = cpu_nanoseconds(store.pid) - nanoseconds, store.script_calls() - calls
    if calls == 0:
        raise BenchError("no request reached the store")
    return Turn(unlimited, limited, calls, nanoseconds)


STORE = Table(
    "store",
    "A store",
    f"""One rate limit, one worker, and Redis on loopback with `timeout=5s on_error=reject`.
    {wrk.METHOD}. Calls are script calls, from `INFO commandstats`; requests that arrive together
    share one. What one node carries is a core's time divided by Redis's CPU time a request, so it
    holds only for as many requests to a call as here.""",
    list(ROWS),
    _measure,
)
