"""Starts and stops the servers, and reads what the kernel says of them."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .model import BenchError

HOST = "127.0.0.1"
START_STOP_SECONDS = 60


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


@contextmanager
def serving(name: str, command: Sequence[str], pid_file: Path) -> Iterator[int]:
    """Runs a server until leaving, and gives its pid.

    The server must write `pid_file` once it holds its port, so that no load goes to another.
    """
    # nginx would read NGINX as a list of inherited sockets.
    environment = {variable: value for variable, value in os.environ.items() if variable != "NGINX"}
    process = subprocess.Popen(command, env=environment)
    try:
        deadline = time.monotonic() + START_STOP_SECONDS
        while not pid_file.exists():
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"{name} did not start")
            time.sleep(0.02)
        yield process.pid
    finally:
        _stop(process)
    if process.returncode != 0:
        raise BenchError(f"{name} exited with status {process.returncode}")


def cpu_nanoseconds(pid: int) -> int:
    """The time that all the threads of a process have run."""
    # The count is exact only once the process has gone back to sleep.
    time.sleep(0.002)
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads)


def shared_bytes(pid: int) -> int:
    """The shared memory that a process has touched."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(re.findall(r"^RssShmem:\s*(\d+) kB", status, re.MULTILINE)[0])


def _stop(process: subprocess.Popen[bytes]) -> None:
    # A signal that lands just before nginx waits for events goes unnoticed, so repeat it.
    for _ in range(START_STOP_SECONDS):
        process.terminate()
        try:
            process.wait(1)
            return
        except subprocess.TimeoutExpired:
            continue
    process.kill()
    process.wait()
