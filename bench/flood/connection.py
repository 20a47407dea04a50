"""Makes one request on a new connection, from a chosen loopback address."""

import socket
import ssl
from contextlib import suppress
from functools import cache

from ..client import STATUS_LINE, TIMEOUT_SECONDS
from ..model import BenchError

BANNED_SOURCE, GOOD_SOURCE = "127.0.0.2", "127.0.0.3"
DROPPED = 0
"""Stands for the status of a connection that was closed before the server had sent a byte."""
REQUEST = b"GET / HTTP/1.1\r\nHost: b\r\nConnection: close\r\n\r\n"
# Python names this option only from 3.12. Without it, closed connections use up the source's ports.
IP_BIND_ADDRESS_NO_PORT = 24

Address = tuple[str, int]


def connect(address: Address, source: str) -> socket.socket:
    connection = socket.socket()
    try:
        connection.settimeout(TIMEOUT_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1)
        connection.bind((source, 0))
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def status(address: Address, source: str, *, tls: bool) -> int:
    """The reply's status, or `DROPPED`. Returns once the server has closed the connection."""
    session = _TlsSession() if tls else None
    # The ClientHello is made beforehand, so that it follows the connection at once.
    opening = session.hello() if session else REQUEST
    reply = b""
    with suppress(ConnectionResetError, BrokenPipeError), connect(address, source) as connection:
        connection.sendall(opening)
        while chunk := connection.recv(1 << 16):
            reply += chunk
            if session and (answer := session.receive(chunk)):
                connection.sendall(answer)
    if not reply:
        return DROPPED
    line = STATUS_LINE.match(session.reply if session else reply)
    if line is None:
        raise BenchError("a server began to answer, but sent no status")
    return int(line[1])


@cache
def _context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    # The certificate is the one that this run has just made.
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


class _TlsSession:
    """A full handshake and one request, apart from the socket."""

    def __init__(self) -> None:
        self.reply = b""
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = _context().wrap_bio(self._incoming, self._outgoing, server_hostname="b")
        self._requested = False

    def hello(self) -> bytes:
        return self.receive(b"")

    def receive(self, data: bytes) -> bytes:
        """Takes the server's bytes, and gives those to send to it."""
        self._incoming.write(data)
        with suppress(ssl.SSLWantReadError, ssl.SSLZeroReturnError):
            if not self._requested:
                self._tls.do_handshake()
                self._tls.write(REQUEST)
                self._requested = True
            while text := self._tls.read(1 << 16):
                self.reply += text
        return self._outgoing.read()
