"""What each feature adds to a request, in instructions and in CPU time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .. import cpu, instructions, limits
from ..model import LIMITERS, REFUSED, Limits, Line, Setup, Table, Variant, Workload
from ..report import costs_line

STOCK, OURS, LUA = Variant.STOCK, Variant.OURS, Variant.LUA
LOG_KEYS = 1_000
LOG_LIMIT = 1_000


def _beside_one_rate(title: str, ours: Limits) -> Workload:
    return Workload(title, {STOCK: limits.rate(STOCK), OURS: ours})


def _with(ours: Limits, directives: str) -> Limits:
    return replace(ours, location=ours.location + directives)


REFUSING = {
    Variant.NONE: Limits(location=f"return {REFUSED};", status=REFUSED),
    **{each: replace(limits.rate(each, "1r/m", burst=0), status=REFUSED) for each in LIMITERS},
}

WORKLOADS = {
    "rate": Workload("one rate limit", {each: limits.rate(each) for each in LIMITERS}),
    "conn": Workload("one conn limit", {each: limits.conn(each) for each in (STOCK, OURS)}),
    "combined": Workload(
        "two rates and a conn", {each: limits.two_rates_and_conn(each) for each in LIMITERS}
    ),
    "refusal": Workload("a refusal, ours with Retry-After", REFUSING),
    "refusal-bare": Workload(
        "a refusal, headers off",
        REFUSING | {OURS: _with(REFUSING[OURS], "limit_traffic_headers off;")},
    ),
    "fixed": Workload(
        "quota, fixed",
        {STOCK: limits.rate(STOCK), OURS: limits.quota("fixed"), LUA: limits.lua_quota()},
    ),
    "aligned": _beside_one_rate("quota, aligned", limits.quota("aligned")),
    "sliding": _beside_one_rate("quota, sliding", limits.quota("sliding")),
    # A log admits at most 1,000 requests of a key, and keeps a record of each.
    "log": Workload(
        f"quota, log, {LOG_KEYS:,} keys",
        {STOCK: limits.lasting_rate(STOCK, 1), OURS: limits.quota("log", LOG_LIMIT, megabytes=12)},
        keys=LOG_KEYS,
    ),
    "headers": _beside_one_rate(
        "one rate limit, headers on", _with(limits.rate(OURS), "limit_traffic_headers on;")
    ),
    "api": _beside_one_rate("one rate limit, statistics on", replace(limits.rate(OURS), api=True)),
    "top": _beside_one_rate(
        "one rate limit, statistics on, top=100",
        replace(limits.rate(OURS, options="top=100"), api=True),
    ),
}


def _instructions(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    for row in rows:
        workload = WORKLOADS[row]
        yield costs_line(setup, workload.title, instructions.measure(setup, row, workload))


def _cpu(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    for row in rows:
        workload = WORKLOADS[row]
        yield costs_line(setup, workload.title, cpu.measure(setup, workload))


INSTRUCTIONS = Table(
    "instructions",
    "Instructions",
    """Pipelined requests for `empty_gif` with the key `$args`, counted by callgrind as the
    difference between a long run and a short one. Only our variant loads our module. Where stock
    lacks a feature, its column is one rate limit. Refusals are not logged, and "no limit" for them
    is `return 503`. Statistics are on wherever the configuration has
    `limit_traffic_api`.""",
    list(WORKLOADS),
    _instructions,
)

CPU = Table(
    "cpu",
    "Worker CPU time, ns",
    f"""The same requests. The variants take turns of {cpu.REQUESTS_PER_TURN:,} requests in one
    process, and each figure is the median over the rounds. All modules are loaded throughout, so
    what a module costs a location that does not use it is part of "no limit".""",
    list(WORKLOADS),
    _cpu,
)
