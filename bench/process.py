"""Starts and stops the servers, and reads what the kernel says of them."""

import os
import re
import resource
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


def allow_open_files(count: int) -> None:
    """Lets this process, and those that it starts, open that many."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < count:
        raise BenchError(f"{count:,} open files are needed, and `ulimit -Hn` allows {hard:,}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))


@contextmanager
def serving(name: str, command: Sequence[str], pid_file: Path, status: int = 0) -> Iterator[int]:
    """Runs a server until leaving, and gives its pid.

    The server must write `pid_file` once it holds its port, so that no load goes to another.
    It must end with `status`.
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
    if process.returncode != status:
        raise BenchError(f"{name} exited with status {process.returncode}")


def cpu_nanoseconds(pid: int) -> int:
    """The time that all the threads of a process have run, and those of its children."""
    # The count is exact only once the process has gone back to sleep.
    time.sleep(0.002)
    family = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    threads = (
        thread for each in family for thread in Path(f"/proc/{each}/task").glob("*/schedstat")
    )
    return sum(int(thread.read_text().split()[0]) for thread in threads)


def shared_bytes(pid: int) -> int:
    """The shared memory that a process has touched."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(re.findall(r"^RssShmem:\s*(\d+) kB", status, re.MULTILINE)[0])


def anonymous_bytes(pid: int) -> int:
    """The heap, stack and other memory of its own that a process has touched, to the page."""
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return 1024 * int(re.findall(r"^Anonymous:\s*(\d+) kB", rollup, re.MULTILINE)[0])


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
