"""Sends pipelined requests on one connection, and checks the status of each."""

import re
import socket
from collections import Counter
from collections.abc import Sequence

from .model import PASSED, REFUSED, BenchError, Limits, Variant
from .process import HOST
from .server import Server

BATCH = 100
TIMEOUT_SECONDS = 30
STATUS_LINE = re.compile(rb"HTTP/1\.1 (\d{3}) ")
END_OF_HEADERS = b"\r\n\r\n"
KEY_BYTES = 8


class Client:
    def __init__(self, server: Server, key_bytes: int = KEY_BYTES) -> None:
        self._key_bytes = key_bytes
        self._socket = socket.create_connection(server.address, TIMEOUT_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        self._socket.close()

    def warm_up(self, variant: Variant, limits: Limits, keys: int) -> None:
        """Puts every key in the variant's zones. A key's first request always passes."""
        if limits.proof:
            self.send(variant.path, range(keys), {PASSED})

    def prove(self, variant: Variant, limits: Limits, keys: Sequence[int]) -> None:
        """Fails unless the keys have been charged: a limit that does nothing passes all too."""
        for key in keys if limits.proof else ():
            tries = [key] * limits.proof_requests
            if not self.send(variant.proof_path, tries, {PASSED, REFUSED})[REFUSED]:
                raise BenchError(f"{variant}: key {key} was let through without being counted")

    def send(self, path: str, keys: Sequence[int], expected: set[int]) -> Counter[int]:
        """Requests each key in turn, and counts the statuses."""
        request = f"GET {path}?%0{self._key_bytes}d HTTP/1.1\r\nHost: b\r\n\r\n".encode()
        statuses: Counter[int] = Counter()
        for start in range(0, len(keys), BATCH):
            batch = [request % key for key in keys[start : start + BATCH]]
            statuses += self.exchange(batch, expected)[0]
        return statuses

    def ban(self, zone: str, keys: Sequence[str]) -> None:
        """Bans the keys for a day, through the API."""
        bans = f"/verify/api/v1/zones/{zone}/bans"
        request = f"PUT {bans}?key=%s&for=1d HTTP/1.1\r\nHost: {HOST}\r\n\r\n"
        self.send_all([(request % key).encode() for key in keys], {PASSED})

    def send_all(self, requests: Sequence[bytes], expected: set[int]) -> None:
        for start in range(0, len(requests), BATCH):
            self.exchange(requests[start : start + BATCH], expected)

    def exchange(self, batch: Sequence[bytes], expected: set[int]) -> tuple[Counter[int], bytes]:
        """The statuses and text of a batch's replies. Fails on a status that is not expected."""
        self._socket.sendall(b"".join(batch))
        replies = self._receive(len(batch))
        statuses = Counter(map(int, STATUS_LINE.findall(replies)))
        if statuses.total() != len(batch) or not statuses.keys() <= expected:
            raise BenchError(
                f"{batch[0].splitlines()[0].decode()}: expected {len(batch)} replies with a "
                f"status in {sorted(expected)}, got {dict(statuses)}"
            )
        return statuses, replies

    def _receive(self, replies: int) -> bytes:
        """Reads past the last reply's headers. What is left of its body joins the next batch."""
        data = bytearray()
        while replies > 0:
            chunk = self._socket.recv(1 << 16)
            if not chunk:
                raise BenchError("nginx closed the connection")
            unsearched = max(0, len(data) - len(END_OF_HEADERS) + 1)
            data += chunk
            replies -= data.count(END_OF_HEADERS, unsearched)
        return bytes(data)
