"""nginx's own CPU time a request, in nanoseconds, as the scheduler counts it.

The variants take turns in one process. Each is compared with the baseline of its own round, and
the median is reported, so that a machine whose speed drifts favours none.
"""

import random
from collections.abc import Sequence
from contextlib import closing
from statistics import median

from .client import Client
from .model import PASSED, BenchError, Costs, Limits, Setup, Variant, Workload
from .process import cpu_nanoseconds, shared_bytes
from .server import Server, running

ROUNDS = 101
REQUESTS_PER_TURN = 3_000
PROVEN_KEYS = 20
PINNING_KEY = 99_999_999
PINNING_REQUESTS = 100


def measure(setup: Setup, workload: Workload) -> Costs:
    variants = setup.variants(workload)
    samples: dict[Variant, list[float]] = {variant: [] for variant in variants}
    chance = random.Random(0)

    with running(setup, variants) as server, closing(Client(server)) as client:
        for variant, limits in variants.items():
            _warm_up(server, client, variant, limits, workload.keys)
        for number in range(setup.rounds(ROUNDS)):
            keys = _keys(workload, number, chance)
            for variant in chance.sample(list(variants), len(variants)):
                before = cpu_nanoseconds(server.pid)
                client.send(variant.path, keys, {variants[variant].status})
                samples[variant].append((cpu_nanoseconds(server.pid) - before) / len(keys))

        # Among millions, most of these have had no request since the warm-up.
        any_keys = chance.sample(range(workload.keys), min(workload.keys, PROVEN_KEYS))
        for variant, limits in variants.items():
            only_recent = workload.flood or limits.idle_key_bytes
            client.prove(variant, limits, keys[-PROVEN_KEYS:] if only_recent else any_keys)

    baseline = samples.pop(Variant.NONE)
    added = {variant: added_to(baseline, costs) for variant, costs in samples.items()}
    return Costs(median(baseline), added)


def added_to(baseline: Sequence[float], costs: Sequence[float]) -> float:
    return median(cost - base for cost, base in zip(costs, baseline, strict=True))


def _keys(workload: Workload, number: int, chance: random.Random) -> Sequence[int]:
    if workload.flood:
        first = workload.keys + number * REQUESTS_PER_TURN
        return range(first, first + REQUESTS_PER_TURN)
    # Random keys: in the warm-up's order, stock would walk its memory in sequence.
    return chance.choices(range(workload.keys), k=REQUESTS_PER_TURN)


def _warm_up(server: Server, client: Client, variant: Variant, limits: Limits, keys: int) -> None:
    before = shared_bytes(server.pid)
    if limits.idle_key_bytes:
        # Stock frees idle keys oldest first, and stops at one that still owes: this one.
        client.send(variant.path, [PINNING_KEY] * PINNING_REQUESTS, {PASSED})
    client.warm_up(variant, limits, keys)
    # The kernel's count lags by some pages.
    taken = shared_bytes(server.pid) - before + 2**20
    if limits.idle_key_bytes and taken < keys * limits.idle_key_bytes:
        raise BenchError(f"{variant}: the zone has not kept all {keys:,} keys")
