"""Instructions a request, counted by callgrind.

The difference between a long run and a short one cancels nginx's start and exit. Each variant has
an nginx of its own, and only ours loads the module, so all that loading it adds counts against us.
"""

import re
import tempfile
from contextlib import closing
from pathlib import Path

from .client import Client
from .model import BenchError, Build, Costs, Limits, Variant, Workload
from .server import running

SHORT_RUN = 2_000
LONG_RUN = 12_000


def measure(build: Build, workload: Workload) -> Costs:
    per_request = {}
    for variant, limits in build.variants(workload).items():
        short, long = (
            _count(build, workload, variant, limits, requests) for requests in (SHORT_RUN, LONG_RUN)
        )
        per_request[variant] = (long - short) / (LONG_RUN - SHORT_RUN)
    baseline = per_request.pop(Variant.NONE)
    return Costs(baseline, {variant: cost - baseline for variant, cost in per_request.items()})


def _count(
    build: Build, workload: Workload, variant: Variant, limits: Limits, requests: int
) -> int:
    with tempfile.TemporaryDirectory() as directory:
        profile = Path(directory, "callgrind.out")
        callgrind = ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={profile}"]
        with (
            running(build, {variant: limits}, callgrind) as server,
            closing(Client(server)) as client,
        ):
            client.warm_up(variant, limits, workload)
            client.send(variant, [n % workload.keys for n in range(requests)], {limits.status})
        total = re.search(rb"^(?:summary|totals): (\d+)", profile.read_bytes(), re.MULTILINE)
    if total is None:
        raise BenchError("callgrind wrote no total")
    return int(total[1])
