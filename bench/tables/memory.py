"""How many keys a zone holds, found by filling it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing

from .. import limits
from ..client import Client
from ..model import (
    LIMITERS,
    PASSED,
    REFUSED,
    BenchError,
    Limits,
    Line,
    Setup,
    Table,
    Variant,
    Workload,
)
from ..report import figure, ratio
from ..server import running

ZONE_BYTES = 2**20
FEWEST_KEYS = 1_000
# Nobody keeps a key in 8 bytes.
TOO_MANY_KEYS = ZONE_BYTES // 8
PRECISION = 1.02
KEY_BYTES = {"short": 8, "long": 100}
ONCE_A_MINUTE = Workload("", {each: limits.rate(each, "1r/m", burst=0) for each in LIMITERS})


def _measure(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    for row in rows:
        held = {
            variant: _capacity(setup, variant, its, KEY_BYTES[row])
            for variant, its in setup.variants(ONCE_A_MINUTE).items()
            if variant is not Variant.NONE
        }
        yield {
            "a 1m zone": f"keys of {KEY_BYTES[row]} bytes",
            **{f"{each.label} keys": figure(keys) for each, keys in held.items()},
            **{f"{each.label} bytes": figure(ZONE_BYTES / keys) for each, keys in held.items()},
            "bytes ours / stock": ratio(held[Variant.STOCK], held[Variant.OURS]),
        }


def _capacity(setup: Setup, variant: Variant, its: Limits, key_bytes: int) -> int:
    def holds(keys: int) -> bool:
        with running(setup, {variant: its}) as server, closing(Client(server, key_bytes)) as client:
            client.send(variant.path, range(keys), {PASSED})
            return not client.send(variant.path, range(keys), {PASSED, REFUSED})[PASSED]

    held, too_many = FEWEST_KEYS, TOO_MANY_KEYS
    if not holds(held):
        raise BenchError(f"{variant}: the limit does not remember {held:,} keys")
    while too_many > held * PRECISION:
        keys = math.isqrt(held * too_many)
        held, too_many = (keys, too_many) if holds(keys) else (held, keys)
    return held


MEMORY = Table(
    "memory",
    "Keys held, and bytes a key",
    """The most keys, to within 2%, that can each be sent once to a limit of 1r/m and are then all
    refused. Our table loses its first key by chance, and a larger one sooner, which is why the
    manual allows 32 bytes a key.""",
    list(KEY_BYTES),
    _measure,
)
