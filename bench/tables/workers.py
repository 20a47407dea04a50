"""Throughput and latency when several workers share a zone."""

import random
from collections.abc import Iterator, Sequence
from statistics import median

from .. import wrk
from ..model import LIMITERS, Line, Setup, Table, Variant, Workload
from ..report import figure, ratio
from ..server import running

KEYS = {"hot": ("one hot key", 1), "many": (f"{wrk.MANY_KEYS:,} keys", wrk.MANY_KEYS)}
ROWS = {f"{name}-{workers}": (*KEYS[name], workers) for name in KEYS for workers in (1, 2, 8)}


def _measure(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    for row in rows:
        title, keys, workers = ROWS[row]
        limits = {each: wrk.limits(each, keys) for each in LIMITERS}
        rounds = _rounds(setup, Workload(title, limits, keys), workers)
        speed = {each: median(one.per_second for one in rounds[each]) for each in rounds}
        p99 = {each: median(one.p99_microseconds for one in rounds[each]) for each in rounds}
        yield {
            "load": f"{title}, {workers} worker{'s' * (workers > 1)}",
            **{f"{each.label} r/s": figure(speed[each]) for each in rounds},
            "ours / stock": ratio(speed[Variant.OURS], speed[Variant.STOCK]),
            **{f"{each.label} p99": figure(p99[each]) for each in rounds},
            "p99 ours / stock": ratio(p99[Variant.OURS], p99[Variant.STOCK]),
        }


def _rounds(setup: Setup, workload: Workload, workers: int) -> dict[Variant, list[wrk.Round]]:
    variants = setup.variants(workload)
    rounds: dict[Variant, list[wrk.Round]] = {variant: [] for variant in variants}
    chance = random.Random(0)
    with running(setup, variants, workers=workers) as server:
        for variant, limits in variants.items():
            wrk.warm_up(server, variant, limits, workload.keys)
        for _ in range(setup.rounds(wrk.ROUNDS)):
            for variant in chance.sample(list(variants), len(variants)):
                rounds[variant].append(wrk.run(server, variant, workload.keys))
        for variant, limits in variants.items():
            wrk.prove(server, variant, limits)
    return rounds


WORKERS = Table(
    "workers",
    "Requests a second, and p99 in µs",
    f"One rate limit. {wrk.METHOD}. With few cores, the workers mostly take turns, too.",
    list(ROWS),
    _measure,
)
