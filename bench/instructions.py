"""Instructions a request, counted by callgrind.

The difference between a long run and a short one cancels the warm-up and the proof. Each variant
has an nginx of its own, and only ours loads the module, so all that loading it adds counts
against us.
"""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path

from .client import Client
from .model import BenchError, Costs, Limits, Setup, Variant, Workload
from .process import START_STOP_SECONDS
from .server import Server, running

SHORT_RUN = 2_000
LONG_RUN = 12_000
CALLGRIND = ("valgrind", "--quiet", "--tool=callgrind", "--dump-instr=yes")
# Leaves nginx's start and exit out of the profile. With it, `OnDemand` would count nothing.
EVENT_LOOP_ONLY = "--toggle-collect=ngx_process_events_and_timers"

Run = Callable[[Sequence[str], int], None]
"""Runs nginx under the command given, and sends it that many requests."""


def measure(setup: Setup, row: str, workload: Workload) -> Costs:
    per_request = {}
    for variant, limits in setup.variants(workload).items():
        per_request[variant], profile = _per_request(setup, variant, limits, workload.keys)
        keep(setup, f"{row}.{variant}", profile)
    baseline = per_request.pop(Variant.NONE)
    return Costs(baseline, {variant: cost - baseline for variant, cost in per_request.items()})


def keep(setup: Setup, name: str, profile: bytes) -> None:
    if setup.profiles:
        setup.profiles.mkdir(parents=True, exist_ok=True)
        (setup.profiles / f"{name}.callgrind").write_bytes(profile)


def count(run: Run, short: int, long: int, *, together: bool) -> tuple[float, bytes]:
    """Instructions a request, and the profile of the long run."""
    with ThreadPoolExecutor(2 if together else 1) as pool:
        first, second = pool.map(partial(_profile, run), (short, long))
    return (_total(second) - _total(first)) / (long - short), second


class OnDemand:
    """Counts chosen parts of one run, whose preparation would take callgrind too long."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.command = [*CALLGRIND, "--instr-atstart=no", f"--callgrind-out-file={directory}/out"]

    def count(self, server: Server, work: Callable[[], None]) -> tuple[int, bytes]:
        """The instructions of a server that runs under `command` during `work`, and the profile."""
        self._tell(server, "instrumentation", "on")
        work()
        self._tell(server, "dump")
        self._tell(server, "instrumentation", "off")
        (dump,) = self._directory.glob("out.*")
        profile = dump.read_bytes()
        dump.unlink()
        return _total(profile), profile

    def _tell(self, server: Server, *words: str) -> None:
        command = ["vgdb", f"--pid={server.pid}", *words]
        subprocess.run(command, capture_output=True, check=True, timeout=START_STOP_SECONDS)


@contextmanager
def on_demand() -> Iterator[OnDemand]:
    with tempfile.TemporaryDirectory() as directory:
        yield OnDemand(Path(directory))


@cache
def _per_request(setup: Setup, variant: Variant, limits: Limits, keys: int) -> tuple[float, bytes]:
    def run(callgrind: Sequence[str], requests: int) -> None:
        with (
            running(setup, {variant: limits}, wrapper=callgrind) as server,
            closing(Client(server)) as client,
        ):
            client.warm_up(variant, limits, keys)
            client.send(variant.path, [n % keys for n in range(requests)], {limits.status})
            client.prove(variant, limits, [0])

    return count(run, SHORT_RUN, LONG_RUN, together=True)


def _profile(run: Run, requests: int) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        profile = Path(directory, "callgrind.out")
        run([*CALLGRIND, EVENT_LOOP_ONLY, f"--callgrind-out-file={profile}"], requests)
        return profile.read_bytes()


def _total(profile: bytes) -> int:
    # The `summary` line is wrong once instrumentation has been switched off and on again.
    total = re.search(rb"^totals: ([1-9]\d*)", profile, re.MULTILINE)
    if total is None:
        raise BenchError("callgrind counted nothing")
    return int(total[1])
