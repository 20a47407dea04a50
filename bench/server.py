"""Runs one nginx process on loopback, with a location for each variant."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .model import BenchError, Build, Limits, Variant

HOST = "127.0.0.1"
START_STOP_SECONDS = 60

CONFIGURATION = """
{load_module}
daemon off;
master_process off;
pid nginx.pid;
error_log error.log;
events {{}}
http {{
    access_log off;
    keepalive_requests 1000000000;
    keepalive_timeout 10m;
    # Holds a whole batch of pipelined requests.
    client_header_buffer_size 16k;
    client_body_temp_path body_temp;
    {temp_paths}
    {zones}
    server {{
        listen {host}:{port};
        {locations}
    }}
}}
"""


@dataclass(frozen=True)
class Server:
    pid: int
    address: tuple[str, int]


def describe(nginx: Path) -> str:
    """The output of `nginx -V`."""
    return subprocess.run([nginx, "-V"], capture_output=True, text=True, check=True).stderr


@contextmanager
def running(
    build: Build, variants: Mapping[Variant, Limits], wrapper: Sequence[str] = ()
) -> Iterator[Server]:
    """Starts nginx, under `wrapper` if given, and stops it on leaving."""
    with tempfile.TemporaryDirectory() as directory:
        prefix = Path(directory)
        port = _free_port()
        (prefix / "nginx.conf").write_text(_configuration(build, variants, port))
        command = [*wrapper, str(build.nginx), "-p", f"{prefix}/", "-c", "nginx.conf"]
        # nginx would read NGINX as a list of inherited sockets.
        environment = {name: value for name, value in os.environ.items() if name != "NGINX"}
        process = subprocess.Popen([*command, "-e", "stderr"], env=environment)
        try:
            _wait_until_listening(process, prefix / "nginx.pid")
            yield Server(process.pid, (HOST, port))
        finally:
            _stop(process)
        if process.returncode != 0:
            raise BenchError(f"nginx exited with status {process.returncode}")


def _configuration(build: Build, variants: Mapping[Variant, Limits], port: int) -> str:
    flags = describe(build.nginx)
    return CONFIGURATION.format(
        load_module=f'load_module "{build.module}";' if Variant.OURS in variants else "",
        # The compiled-in paths may be closed to this user.
        temp_paths="\n".join(
            f"{name}_temp_path {name}_temp;"
            for name in ("fastcgi", "proxy", "scgi", "uwsgi")
            if f"--without-http_{name}_module" not in flags
        ),
        zones="\n".join(limits.http for limits in variants.values()),
        host=HOST,
        port=port,
        locations="\n".join(
            f"location = {variant.path} {{ {limits.location} empty_gif; }}"
            for variant, limits in variants.items()
        ),
    )


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _wait_until_listening(process: subprocess.Popen[bytes], pid_file: Path) -> None:
    """nginx writes its pid once it holds the port, so no load goes to another server."""
    deadline = time.monotonic() + START_STOP_SECONDS
    while not pid_file.exists():
        if process.poll() is not None or time.monotonic() > deadline:
            raise BenchError("nginx did not start")
        time.sleep(0.02)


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
