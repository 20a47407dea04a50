"""One short round of load from `wrk`."""

import json
import os
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from .client import Client
from .limits import lasting_rate, rate, zone_megabytes
from .model import BenchError, Limits, Variant
from .server import Server

SCRIPT = Path(__file__).with_suffix(".lua")
CONNECTIONS = 64
THREADS = min(8, max(1, (os.cpu_count() or 1) // 2))
ROUNDS = 5
MANY_KEYS = 10_000
METHOD = f"""`wrk -t{THREADS} -c{CONNECTIONS}` on the same cores, without pipelining. The variants
    take turns of one second, and each figure is the median over the rounds"""


@dataclass(frozen=True)
class Round:
    requests: int
    per_second: float
    p99_microseconds: float


def limits(variant: Variant, keys: int, options: str = "") -> Limits:
    """A rate limit under which every one of `keys` keeps a debt."""
    if keys == 1:
        return rate(variant, options=options)
    return lasting_rate(variant, zone_megabytes(variant, keys), options)


def run(server: Server, variant: Variant, keys: int) -> Round:
    """Fails unless every request passed."""
    host, port = server.address
    command = ["wrk", f"-t{THREADS}", f"-c{CONNECTIONS}", "-d1s", "--timeout=10s", f"-s{SCRIPT}"]
    command += [f"http://{host}:{port}{variant.path}", str(keys)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    result = json.loads(output.splitlines()[-1])
    if result["bad_statuses"] or result["socket_errors"] or not result["requests"]:
        raise BenchError(f"{variant}: not every request passed: {result}")
    per_second = result["requests"] / result["microseconds"] * 1e6
    return Round(result["requests"], per_second, result["p99"])


def warm_up(server: Server, variant: Variant, its: Limits, keys: int) -> None:
    with closing(Client(server)) as client:
        client.warm_up(variant, its, keys)


def prove(server: Server, variant: Variant, its: Limits) -> None:
    with closing(Client(server)) as client:
        client.prove(variant, its, [0])
