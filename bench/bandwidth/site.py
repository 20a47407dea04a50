"""Runs nginx with a paced location for each way of making a response."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..certificate import key_and_certificate
from ..model import Setup
from ..process import HOST, allow_open_files, free_port
from ..server import Server, configured, temp_paths

WORKERS = 4
CONNECTIONS = 4096
RATE = 4 * 2**20
GIGABIT = 125_000_000

NGINX = """
load_module "{module}";
worker_processes {workers};
events {{ worker_connections {connections}; }}
http {{
    access_log off;
    {temp_paths}
    proxy_cache_path cache keys_zone=cache:1m;
    limit_traffic_bandwidth_zone $arg_key zone=modest:1m rate={rate};
    limit_traffic_bandwidth_zone $arg_key zone=gigabit:1m rate={gigabit};
    map $request_uri $gate {{ "~&gate=([0-9]+)" $1; }}
    server {{
        # Without reuseport, one worker would accept most connections.
        listen {host}:{port} reuseport backlog={connections};
        listen {host}:{tls_port} reuseport backlog={connections} ssl http2;
        ssl_certificate site.pem;
        ssl_certificate_key site.pem;
        limit_traffic_bandwidth zone=modest;
        auth_request /gate;

        # A subrequest leaves its own `sendfile` setting on the connection.
        location = /gate {{ {gate} }}
        location = /sendfile-gate {{ {gate} sendfile on; }}

        location /static/ {{ alias files/; }}
        location /sendfile/ {{ alias files/; sendfile on; auth_request /sendfile-gate; }}
        location /gzip/ {{ alias files/; gzip on; gzip_types *; }}
        location /buffered/ {{ proxy_pass {origin}; }}
        location /unbuffered/ {{ proxy_pass {origin}; proxy_buffering off; }}
        location /cached/ {{
            proxy_pass {origin};
            proxy_cache cache;
            proxy_cache_key $uri;
            proxy_cache_valid 1h;
            add_header X-Cache $upstream_cache_status;
            sendfile on;
            auth_request /sendfile-gate;
        }}

        location /origin/ {{ {ungated} limit_traffic_bandwidth off; }}
        location /stock/ {{ {ungated} limit_traffic_bandwidth off; limit_rate $arg_rate; }}
        location /ours/ {{ {ungated} limit_traffic_bandwidth zone=gigabit; }}
    }}
}}
"""


@dataclass(frozen=True)
class Site:
    server: Server
    tls_port: int

    def publish(self, name: str, content: bytes) -> None:
        """Every location then serves it under that name."""
        file = self.server.prefix / "files" / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(content)
        # Under root, workers run as another user.
        file.parent.chmod(0o755)
        file.chmod(0o644)

    def url(self, target: str, *, tls: bool = False) -> str:
        scheme, port = ("https", self.tls_port) if tls else ("http", self.server.address[1])
        return f"{scheme}://{HOST}:{port}{target}"


@contextmanager
def running(setup: Setup) -> Iterator[Site]:
    allow_open_files(2 * CONNECTIONS)
    tls_port = free_port()

    def configure(port: int) -> str:
        return NGINX.format(
            module=setup.module,
            workers=WORKERS,
            connections=CONNECTIONS,
            temp_paths=temp_paths(setup.nginx),
            rate=RATE,
            gigabit=GIGABIT,
            host=HOST,
            port=port,
            tls_port=tls_port,
            gate=f'internal; if ($gate = "") {{ return 204; }} proxy_pass http://{HOST}:$gate;',
            ungated="alias files/; sendfile on; auth_request off;",
            origin=f"http://{HOST}:{port}/origin/",
        )

    with configured(setup, configure, files={"site.pem": key_and_certificate()}) as server:
        yield Site(server, tls_port)
