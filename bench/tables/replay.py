"""How fast `limit-traffic` reads a log, and in how much memory."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from ..access_log import write_log
from ..model import BenchError, Line, Setup, Table
from ..report import figure, ratio

SHORT, LONG = 500_000, 5_000_000
ROUNDS = 5
CONFIGURATION = """
geo $is_office { default 0; 10.1.7.0/24 1; }
map $is_office $client { 0 $binary_remote_addr; 1 ""; }
limit_traffic_req_zone $client zone=site:10m rate=10r/s;
limit_traffic_count_zone $client zone=logins:10m limit=20 window=10m;
server {
    limit_traffic_req zone=site burst=20 nodelay;
    location /api/ { }
    location = /login { limit_traffic_count zone=logins; }
    location ~ \\.(js|png)$ { limit_traffic_req zone=site burst=100 nodelay; }
}
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    kilobytes: float
    output: str


def _run(command: Sequence[str | Path], rounds: int) -> Run:
    seconds, kilobytes = [], []
    for _ in range(rounds):
        start = time.monotonic()
        # A child of Python would start out with Python's own memory as its peak.
        done = subprocess.run(
            ["time", "--format=%M", *command], capture_output=True, text=True, check=True
        )
        seconds.append(time.monotonic() - start)
        kilobytes.append(int(done.stderr.split()[-1]))
    return Run(median(seconds), median(kilobytes), done.stdout)


def _measure(setup: Setup, _rows: Sequence[str]) -> Iterator[Line]:
    if setup.cli is None:
        raise BenchError("name limit-traffic with --cli")
    with tempfile.TemporaryDirectory() as directory:
        logs = {lines: Path(directory, f"{lines}.log") for lines in (SHORT, LONG)}
        for lines, log in logs.items():
            write_log(log, lines)
        configuration = Path(directory, "nginx.conf")
        configuration.write_text(CONFIGURATION)

        options = ["--no-global-config", "--no-progress", "--log-format=COMBINED", "--output=json"]
        goaccess = _run(["goaccess", logs[SHORT], *options], 1)
        if json.loads(goaccess.output)["general"]["valid_requests"] != SHORT:
            raise BenchError("GoAccess did not read every line")
        runs = [("GoAccess", SHORT, goaccess)]
        for name, *arguments in (("replay", "-c", str(configuration)), ("suggest",)):
            for lines, log in logs.items():
                run = _run([setup.cli, name, *arguments, log], setup.rounds(ROUNDS))
                if f"{lines:,} requests from" not in run.output:
                    raise BenchError(f"{name} did not read every line")
                runs.append((f"`{name}`", lines, run))

    for name, lines, run in runs:
        yield {
            "program": name,
            "lines": figure(lines),
            "seconds": figure(run.seconds, 2),
            "lines a second": figure(round(lines / run.seconds, -3)),
            "times GoAccess": ratio(lines / run.seconds, SHORT / goaccess.seconds),
            "peak MiB": figure(run.kilobytes / 1024, 1),
        }


REPLAY = Table(
    "replay",
    "The command-line tool",
    """A generated log in the format `combined`, from the page cache: 200 requests a second from
    20,000 clients. `replay` has `geo`, `map`, three locations, a rate and a quota, and decides each
    request twice, since the log has whole seconds. GoAccess writes its own report of the same file,
    on one thread. Each figure is the median of five runs, and GoAccess's is of one.""",
    ["replay"],
    _measure,
)
