"""Runs nginx before a model server, with a location for each way to read the usage."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import Enum
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import TextIO

from ..client import TIMEOUT_SECONDS
from ..model import PASSED, BenchError, Setup
from ..process import HOST
from ..server import Server, configured, njs_module, temp_paths
from .calls import TOKENS, Call
from .upstream import answering

SCRIPT = Path(__file__).with_name("usage.js")
PLAIN_BUFFER = "64k"
STREAM_BUFFER = "4k"

CONFIGURATION = """
load_module "{module}";
load_module "{njs}";
master_process off;
events {{}}
http {{
    {temp_paths}
    js_var $njs_tokens;
    log_format none "unread";
    log_format ours "$limit_traffic_llm_tokens $limit_traffic_llm_usage";
    log_format njs "$njs_tokens";
    proxy_http_version 1.1;
    proxy_buffering off;
    proxy_buffer_size {buffer};
    proxy_buffers 8 {buffer};
    server {{
        listen {host}:{port};
        location /none/ {{
            access_log usage.log none;
            proxy_pass http://{host}:{upstream}/;
        }}
        location /ours/ {{
            limit_traffic_llm on;
            access_log usage.log ours;
            proxy_pass http://{host}:{upstream}/;
        }}
        location /njs/ {{
            js_import usage.js;
            js_body_filter usage.{njs_filter};
            access_log usage.log njs;
            proxy_pass http://{host}:{upstream}/;
        }}
    }}
}}
"""


class Reader(Enum):
    """What reads the usage."""

    NONE = "none"
    OURS = "ours"
    NJS = "njs"


LOGGED = {Reader.NONE: "unread", Reader.OURS: f"{TOKENS} reported", Reader.NJS: str(TOKENS)}


@dataclass(frozen=True)
class Gateway:
    server: Server
    call: Call
    log: TextIO

    def send(self, reader: Reader) -> None:
        """Makes the call. Fails unless the client gets the right body, and the log the usage."""
        body = self.call.body
        if self.call.withheld and reader is not Reader.NONE:
            body = body.replace(self.call.withheld, b"")
        if self._reply(reader) != (PASSED, body):
            raise BenchError(f"{reader.value}: the client did not get the model's reply")
        if (logged := self._next_log_line()) != LOGGED[reader]:
            raise BenchError(f'{reader.value}: the usage is "{logged}", not "{LOGGED[reader]}"')

    def _reply(self, reader: Reader) -> tuple[int, bytes]:
        path, headers = f"/{reader.value}{self.call.path}", {"Content-Type": "application/json"}
        with closing(HTTPConnection(*self.server.address, TIMEOUT_SECONDS)) as connection:
            try:
                connection.request("POST", path, self.call.request, headers)
                reply = connection.getresponse()
                return reply.status, reply.read()
            except HTTPException as error:
                raise BenchError(f"{reader.value}: the reply broke off: {error!r}") from None

    def _next_log_line(self) -> str:
        """nginx writes it only after it has sent the reply."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (line := self.log.readline()):
            if time.monotonic() > deadline:
                raise BenchError("nginx did not log the call")
            time.sleep(0.001)
        return line.rstrip()


@contextmanager
def running(setup: Setup, call: Call, wrapper: Sequence[str] = ()) -> Iterator[Gateway]:
    """Runs nginx and its upstream until leaving."""
    stream_filter = "withholding" if call.withheld else "stream"

    def configure(port: int) -> str:
        return CONFIGURATION.format(
            module=setup.module,
            njs=njs_module(setup.nginx),
            temp_paths=temp_paths(setup.nginx),
            buffer=STREAM_BUFFER if call.streamed else PLAIN_BUFFER,
            njs_filter=stream_filter if call.streamed else "plain",
            host=HOST,
            port=port,
            upstream=upstream,
        )

    with (
        answering(call.response) as upstream,
        configured(setup, configure, wrapper, {SCRIPT.name: SCRIPT.read_text()}) as server,
        (server.prefix / "usage.log").open() as log,
    ):
        yield Gateway(server, call, log)
