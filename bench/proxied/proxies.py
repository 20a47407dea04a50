"""Runs nginx or HAProxy before a back end, set up alike.

Both keep their connections to it open, name the worker in `X-Worker`, and answer `/ready`
themselves.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from ..haproxy import running as running_haproxy
from ..model import Setup
from ..process import HOST
from ..server import Server, configured, temp_paths

CONNECTIONS = 12_000
OPEN_FILES = CONNECTIONS + 500

Proxy = Callable[[int], AbstractContextManager[Server]]
"""Starts a proxy before the back end at a port."""

NGINX = """
load_module "{module}";
{processes};
events {{ worker_connections {connections}; }}
http {{
    access_log off;
    keepalive_requests 1000000000;
    keepalive_timeout 1h;
    {temp_paths}
    limit_traffic_conn_zone backend zone=backend:1m;
    limit_traffic_log_level info;
    upstream backend {{
        server {host}:{backend};
        keepalive 1000;
        keepalive_requests 1000000000;
    }}
    server {{
        listen {host}:{port} reuseport backlog=4096;
        location = /ready {{ return 204; }}
        location / {{
            {limit}
            proxy_pass http://backend;
            proxy_http_version 1.1;
            proxy_read_timeout 1h;
            proxy_set_header Connection "";
            proxy_set_header X-Worker $pid;
        }}
    }}
}}
"""

HAPROXY = """
global
    nbthread {threads}
    maxconn {connections}
    # It asks for two files a connection, and a waiter takes one.
    no strict-limits
    noreuseport
    # As in nginx, each thread keeps its own connections. On few cores they spin on shared ones.
    tune.idle-pool.shared off
listen proxy
    mode http
    bind {host}:{port}
    timeout client 1h
    timeout connect 1h
    timeout queue 1h
    timeout server 1h
    http-reuse always
    http-request return status 204 if {{ path /ready }}
    http-request set-header X-Worker %[thread]
    server backend {host}:{backend} maxconn {slots}
"""


def nginx(
    setup: Setup, backend: int, limit: str, workers: int | None, wrapper: Sequence[str] = ()
) -> AbstractContextManager[Server]:
    """`limit` has the parameters of a conn limit, or is empty. No `workers` is one process."""

    def configure(port: int) -> str:
        return NGINX.format(
            module=setup.module,
            processes=f"worker_processes {workers}" if workers else "master_process off",
            connections=CONNECTIONS,
            temp_paths=temp_paths(setup.nginx),
            host=HOST,
            backend=backend,
            port=port,
            limit=f"limit_traffic_conn zone=backend {limit};" if limit else "",
        )

    return configured(setup, configure, wrapper)


@contextmanager
def no_proxy(backend: int) -> Iterator[Server]:
    """The back end itself, which shows what the machine allows."""
    yield Server(os.getpid(), (HOST, backend), Path())


def haproxy(backend: int, slots: int, threads: int) -> AbstractContextManager[Server]:
    """No `slots` is no limit."""

    def configure(port: int) -> str:
        return HAPROXY.format(
            threads=threads,
            connections=CONNECTIONS,
            host=HOST,
            port=port,
            backend=backend,
            slots=slots,
        )

    return running_haproxy(configure)
