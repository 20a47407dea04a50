"""Runs a Redis server on loopback, and reads its counters."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .process import HOST, free_port, serving

SCRIPT_CALLS = re.compile(r"^cmdstat_(?:eval|evalsha):calls=(\d+)", re.MULTILINE)


@dataclass(frozen=True)
class Redis:
    pid: int
    port: int

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}"

    def script_calls(self) -> int:
        command = ["redis-cli", "-h", HOST, "-p", str(self.port), "INFO", "commandstats"]
        info = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        return sum(map(int, SCRIPT_CALLS.findall(info)))


@contextmanager
def running() -> Iterator[Redis]:
    with tempfile.TemporaryDirectory() as directory:
        port, pid_file = free_port(), Path(directory, "redis.pid")
        command = ["redis-server", "--bind", HOST, "--port", str(port), "--dir", directory]
        command += ["--pidfile", str(pid_file), "--logfile", "redis.log", "--save", ""]
        with serving("redis-server", command, pid_file) as pid:
            yield Redis(pid, port)
