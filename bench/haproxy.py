"""Runs HAProxy on loopback."""

import signal
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .model import BenchError
from .process import HOST, START_STOP_SECONDS, free_port, serving
from .server import Server


@contextmanager
def running(configure: Callable[[int], str]) -> Iterator[Server]:
    """Runs HAProxy until leaving, with what `configure` writes for a port."""
    with tempfile.TemporaryDirectory() as directory:
        prefix, port = Path(directory), free_port()
        control, configuration = prefix / "control", prefix / "haproxy.cfg"
        configuration.write_text(f"global\n    stats socket {control}\n{configure(port)}")
        command = ["haproxy", "-q", "-db", "-f", str(configuration)]
        with serving("haproxy", command, control, status=-signal.SIGTERM) as pid:
            _await_start(control)
            yield Server(pid, (HOST, port), prefix)


def _await_start(control: Path) -> None:
    """HAProxy writes no pid file in the foreground, but answers only once it holds its port."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(START_STOP_SECONDS)
        connection.connect(str(control))
        connection.sendall(b"show info\n")
        if not connection.recv(4096):
            raise BenchError("haproxy did not start")
