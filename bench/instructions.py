"""Instructions a request, counted by callgrind.

The difference between a long run and a short one cancels the warm-up and the proof. Each variant
has an nginx of its own, and only ours loads the module, so all that loading it adds counts
against us.
"""

import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from pathlib import Path

from .client import Client
from .model import BenchError, Costs, Limits, Setup, Variant, Workload
from .server import running

SHORT_RUN = 2_000
LONG_RUN = 12_000
CALLGRIND = (
    "valgrind",
    "--quiet",
    "--tool=callgrind",
    "--dump-instr=yes",
    # Leaves nginx's start and exit out of the profile.
    "--toggle-collect=ngx_process_events_and_timers",
)


def measure(setup: Setup, row: str, workload: Workload) -> Costs:
    per_request = {}
    for variant, limits in setup.variants(workload).items():
        per_request[variant], profile = _per_request(setup, variant, limits, workload.keys)
        if setup.profiles:
            setup.profiles.mkdir(parents=True, exist_ok=True)
            (setup.profiles / f"{row}.{variant}.callgrind").write_bytes(profile)
    baseline = per_request.pop(Variant.NONE)
    return Costs(baseline, {variant: cost - baseline for variant, cost in per_request.items()})


@cache
def _per_request(setup: Setup, variant: Variant, limits: Limits, keys: int) -> tuple[float, bytes]:
    """The count, and the profile of the long run."""
    with ThreadPoolExecutor() as pool:
        run = partial(_profile, setup, variant, limits, keys)
        short, long = pool.map(run, (SHORT_RUN, LONG_RUN))
    return (_total(long) - _total(short)) / (LONG_RUN - SHORT_RUN), long


def _profile(setup: Setup, variant: Variant, limits: Limits, keys: int, requests: int) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        profile = Path(directory, "callgrind.out")
        callgrind = [*CALLGRIND, f"--callgrind-out-file={profile}"]
        with (
            running(setup, {variant: limits}, wrapper=callgrind) as server,
            closing(Client(server)) as client,
        ):
            client.warm_up(variant, limits, keys)
            client.send(variant.path, [n % keys for n in range(requests)], {limits.status})
            client.prove(variant, limits, [0])
        return profile.read_bytes()


def _total(profile: bytes) -> int:
    total = re.search(rb"^(?:summary|totals): ([1-9]\d*)", profile, re.MULTILINE)
    if total is None:
        raise BenchError("callgrind counted nothing")
    return int(total[1])
