"""What is measured. A new row is one more entry in ROWS."""

import math

from . import cpu, instructions
from .model import Limits, Row, Variant, Workload

BYTES_PER_KEY = {Variant.STOCK: 128, Variant.OURS: 32}
DIRECTIVE_PREFIX = {Variant.STOCK: "limit", Variant.OURS: "limit_traffic"}


def stock_and_ours(http: str, location: str, keys: int = 1) -> dict[Variant, Limits]:
    """Spells out `{limit}`, `{zone}` and `{size}` for each, with a quarter of a zone to spare."""
    limits = {}
    for variant, prefix in DIRECTIVE_PREFIX.items():
        megabytes = math.ceil(keys * BYTES_PER_KEY[variant] * 1.25 / 2**20)
        names = {"limit": prefix, "zone": variant.name.lower(), "size": f"{megabytes}m"}
        limits[variant] = Limits(http.format_map(names), location.format_map(names))
    return limits


# The bursts outlast any run, so that every request takes the passing path.
ONE_RATE = Workload(
    stock_and_ours(
        "{limit}_req_zone $args zone={zone}:{size} rate=100r/s;",
        "{limit}_req zone={zone} burst=10000000 nodelay;",
    )
)

TWO_RATES_AND_CONN = Workload(
    stock_and_ours(
        """
        {limit}_req_zone  $args zone={zone}_a:{size} rate=100r/s;
        {limit}_req_zone  $args zone={zone}_b:{size} rate=200r/s;
        {limit}_conn_zone $args zone={zone}_c:{size};
        """,
        """
        {limit}_req  zone={zone}_a burst=10000000 nodelay;
        {limit}_req  zone={zone}_b burst=10000000 nodelay;
        {limit}_conn {zone}_c 1000;
        """,
    )
)


def live_keys(keys: int, minutes: int) -> Workload:
    """At 1r/m, stock's slowest rate, each warm-up pass keeps the keys for another minute."""
    return Workload(
        stock_and_ours(
            "{limit}_req_zone $args zone={zone}:{size} rate=1r/m;",
            "{limit}_req zone={zone} burst=100000 nodelay;",
            keys,
        ),
        keys=keys,
        warm_passes=minutes,
        keys_live_seconds=60 * minutes,
    )


ROWS = [
    Row("rate", "instructions, one rate limit", instructions.measure, ONE_RATE),
    Row("combined", "instructions, two rates and a conn", instructions.measure, TWO_RATES_AND_CONN),
    Row("cpu", "CPU ns, one rate limit, one key", cpu.measure, ONE_RATE),
    Row(
        "cpu-1m",
        "CPU ns, one rate limit, a million live keys",
        cpu.measure,
        live_keys(1_000_000, minutes=3),
    ),
]
