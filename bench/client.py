"""Sends pipelined requests on one connection, and checks the status of each."""

import re
import socket
from collections import Counter
from collections.abc import Sequence

from .model import BenchError, Limits, Variant, Workload
from .server import Server

BATCH = 100
TIMEOUT_SECONDS = 30
STATUS_LINE = re.compile(rb"HTTP/1\.1 (\d{3}) ")
END_OF_HEADERS = b"\r\n\r\n"


class Client:
    def __init__(self, server: Server) -> None:
        self._socket = socket.create_connection(server.address, TIMEOUT_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        self._socket.close()

    def warm_up(self, variant: Variant, limits: Limits, workload: Workload) -> None:
        """Puts every key in the variant's zones. A key's first requests may always pass."""
        for _ in range(workload.warm_passes):
            self.send(variant, range(workload.keys), {200, limits.status})

    def send(self, variant: Variant, keys: Sequence[int], expected: set[int]) -> None:
        """Requests each key in turn, and fails on a status that is not expected."""
        request = f"GET {variant.path}?%08d HTTP/1.1\r\nHost: b\r\n\r\n".encode()
        for start in range(0, len(keys), BATCH):
            batch = keys[start : start + BATCH]
            self._socket.sendall(b"".join(request % key for key in batch))
            statuses = Counter(map(int, STATUS_LINE.findall(self._receive(len(batch)))))
            if statuses.total() != len(batch) or not statuses.keys() <= expected:
                raise BenchError(
                    f"{variant.name.lower()}: expected {len(batch)} replies with a status in "
                    f"{sorted(expected)}, got {dict(statuses)}"
                )

    def _receive(self, replies: int) -> bytearray:
        """Reads past the last reply's headers. What is left of its body joins the next batch."""
        data = bytearray()
        while replies > 0:
            chunk = self._socket.recv(1 << 16)
            if not chunk:
                raise BenchError("nginx closed the connection")
            unsearched = max(0, len(data) - len(END_OF_HEADERS) + 1)
            data += chunk
            replies -= data.count(END_OF_HEADERS, unsearched)
        return data
