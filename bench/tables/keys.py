"""How the cost of a request grows with the number of keys."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .. import cpu, limits
from ..model import LIMITERS, Limits, Line, Setup, Table, Variant, Workload
from ..report import costs_line, ratio

FLOOD_MEGABYTES = 4
# Half as many again as our zone has slots.
FLOOD_KEYS = 400_000


def _live(keys: int, variants: Sequence[Variant] = LIMITERS) -> Workload:
    def holding(variant: Variant) -> Limits:
        rate = limits.lasting_rate(variant, limits.zone_megabytes(variant, keys))
        if variant is Variant.OURS:
            return rate
        return replace(rate, idle_key_bytes=limits.BYTES_PER_KEY[variant])

    return Workload(f"{keys:,} live keys", {each: holding(each) for each in variants}, keys)


WORKLOADS = {
    "1": Workload("one key", {each: limits.rate(each) for each in LIMITERS}),
    "10k": _live(10_000),
    "1m": _live(1_000_000),
    # Lua would add a gigabyte, and minutes of warming up.
    "10m": _live(10_000_000, (Variant.STOCK, Variant.OURS)),
    "flood": Workload(
        f"new keys into a full {FLOOD_MEGABYTES}m zone",
        {each: limits.lasting_rate(each, FLOOD_MEGABYTES) for each in LIMITERS},
        FLOOD_KEYS,
        flood=True,
    ),
}


def _measure(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    costs = {}
    for row in rows:
        costs[row] = cpu.measure(setup, WORKLOADS[row])
        line = costs_line(setup, WORKLOADS[row].title, costs[row])
        yield line
        if row == "10m" and "1m" in costs:
            more, fewer = costs["10m"].added, costs["1m"].added
            yield dict.fromkeys(line, "-") | {
                "a request": "10,000,000 keys / 1,000,000 keys",
                **{f"{each.label} adds": ratio(more[each], fewer[each]) for each in more},
            }


KEYS = Table(
    "keys",
    "Worker CPU time by number of keys, ns",
    """One rate limit, with keys drawn at random. Zones have 32 bytes a key for ours, and 128 for
    the others. Each key is requested once beforehand. Our rate is 1r/h, which keeps it live, and a
    sample is checked afterwards. Stock's slowest rate is 1r/m, so a key with a long debt is sent
    first: stock frees none that came after it, as the memory that its zone takes confirms.""",
    list(WORKLOADS),
    _measure,
)
