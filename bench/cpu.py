"""nginx's own CPU time a request, in nanoseconds, as the scheduler counts it.

The variants take turns in one process. Each is compared with the baseline of its own round, and
the median is reported, so that a machine whose speed drifts favours none.
"""

import random
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from .client import Client
from .model import BenchError, Build, Costs, Variant, Workload
from .server import running

ROUNDS = 101
REQUESTS_PER_TURN = 3_000


def measure(build: Build, workload: Workload) -> Costs:
    variants = build.variants(workload)
    samples: dict[Variant, list[float]] = {variant: [] for variant in variants}
    chance = random.Random(0)

    with running(build, variants) as server, closing(Client(server)) as client:
        started = time.monotonic()
        for variant in workload.limits.keys() & variants.keys():
            client.warm_up(variant, variants[variant], workload)
        for _ in range(ROUNDS):
            # Random keys: in the warm-up's order, stock would walk its memory in sequence.
            keys = chance.choices(range(workload.keys), k=REQUESTS_PER_TURN)
            for variant in chance.sample(list(variants), len(variants)):
                before = _cpu_nanoseconds(server.pid)
                client.send(variant, keys, {variants[variant].status})
                samples[variant].append((_cpu_nanoseconds(server.pid) - before) / len(keys))
        if time.monotonic() - started > workload.keys_live_seconds:
            raise BenchError("the run was so slow that keys may have expired")

    baseline = samples.pop(Variant.NONE)
    added = {
        variant: median(cost - base for cost, base in zip(costs, baseline, strict=True))
        for variant, costs in samples.items()
    }
    return Costs(median(baseline), added)


def _cpu_nanoseconds(pid: int) -> int:
    # The count is exact only once the process has gone back to sleep.
    time.sleep(0.002)
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
