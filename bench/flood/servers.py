"""Runs nginx or HAProxy with one client banned, in each of the ways that they can refuse it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from .. import haproxy
from ..certificate import key_and_certificate
from ..client import Client
from ..model import PASSED, REFUSED, BenchError, Setup
from ..process import HOST, free_port
from ..server import Server, configured, temp_paths
from .connection import BANNED_SOURCE, DROPPED, GOOD_SOURCE, connect, status

MAX_CONNECTIONS = 10
HOLDING_SOURCE = "127.0.0.4"

NGINX = """
{module}
master_process off;
events {{}}
http {{
    access_log off;
    {temp_paths}
    ssl_protocols TLSv1.3;
    ssl_certificate site.pem;
    ssl_certificate_key site.pem;
    geo $stock_key {{ default ""; {banned} banned; }}
    limit_req_zone $stock_key zone=stock:1m rate=1r/m;
    limit_req_log_level info;
    {ours}
    {servers}
}}
"""

OURS = """
    limit_traffic_req_zone  $limit_traffic_addr zone=bans:1m rate=10r/s;
    limit_traffic_conn_zone $limit_traffic_addr zone=open:1m;
    limit_traffic_log_level info;
    server {{
        listen {host}:{port};
        location /verify/api/ {{ limit_traffic_api write=on; }}
    }}
"""

HAPROXY = """
global
    nbthread 1
    maxconn 256
    noreuseport
frontend site
    mode http
    bind {host}:{port} ssl crt {certificate} ssl-min-ver TLSv1.3
    timeout client 1m
    tcp-request connection reject if {{ src {banned} }}
    http-request return status 200
"""


@dataclass(frozen=True)
class Defence:
    """A server's directives, and the status that they give the banned client."""

    directives: str
    banned_status: int

    @property
    def is_ours(self) -> bool:
        return "limit_traffic" in self.directives


NO_LIMIT = Defence("", PASSED)
STOCK = Defence("limit_req zone=stock;", REFUSED)
BAN_IN_ACCESS = Defence("limit_traffic_ban zone=bans;", REFUSED)
BAN_AT_ACCEPT = Defence("limit_traffic_ban zone=bans phase=accept;", DROPPED)
BAN_AND_CONN = Defence(
    f"{BAN_AT_ACCEPT.directives} limit_traffic_conn zone=open phase=accept max={MAX_CONNECTIONS};",
    DROPPED,
)


@dataclass(frozen=True)
class Site:
    """One listening address of a running server."""

    server: Server
    tls: bool
    banned_status: int
    passes_one_a_minute: bool = False
    """Stock has no bans, and no rate below 1r/m."""

    def visit(self, source: str) -> int:
        return status(self.server.address, source, tls=self.tls)

    def check(self, source: str, statuses: Sequence[int]) -> None:
        """Fails unless these are what the source should have got, within one minute."""
        banned = source == BANNED_SOURCE
        expected = self.banned_status if banned else PASSED
        others = [each for each in statuses if each != expected]
        if others and not (banned and self.passes_one_a_minute and others == [PASSED]):
            raise BenchError(f"{source} should get {expected}, but got {sorted(set(others))}")

    def send(self, source: str, connections: int) -> None:
        self.check(source, [self.visit(source) for _ in range(connections)])


@contextmanager
def nginx(
    setup: Setup, defences: Sequence[Defence], *, tls: bool, wrapper: Sequence[str] = ()
) -> Iterator[Mapping[Defence, Site]]:
    """One process, with a port for each defence. It loads our module only if one needs it."""
    ours = any(defence.is_ours for defence in defences)
    ports: dict[Defence, int] = {}

    def configure(api_port: int) -> str:
        for defence in defences:
            while (port := free_port()) in (api_port, *ports.values()):
                pass
            ports[defence] = port
        return NGINX.format(
            module=f'load_module "{setup.module}";' if ours else "",
            temp_paths=temp_paths(setup.nginx),
            banned=BANNED_SOURCE,
            ours=OURS.format(host=HOST, port=api_port) if ours else "",
            servers="\n".join(
                f"""server {{
                    listen {HOST}:{port} {"ssl" if tls else ""};
                    {defence.directives}
                    location / {{ empty_gif; }}
                }}"""
                for defence, port in ports.items()
            ),
        )

    with configured(setup, configure, wrapper, {"site.pem": key_and_certificate()}) as server:
        if ours:
            with closing(Client(server)) as client:
                client.ban("bans", [BANNED_SOURCE])
        sites = {
            each: Site(
                replace(server, address=(HOST, port)), tls, each.banned_status, each == STOCK
            )
            for each, port in ports.items()
        }
        for site in sites.values():
            _prove(site)
        yield sites
        if BAN_AND_CONN in sites:
            _prove_conn_limit(sites[BAN_AND_CONN])


@contextmanager
def haproxy_rejecting() -> Iterator[Site]:
    with TemporaryDirectory() as directory:
        certificate = Path(directory, "site.pem")
        certificate.write_text(key_and_certificate())

        def configure(port: int) -> str:
            return HAPROXY.format(
                host=HOST, port=port, certificate=certificate, banned=BANNED_SOURCE
            )

        with haproxy.running(configure) as server:
            site = Site(server, tls=True, banned_status=DROPPED)
            _prove(site)
            yield site


def _prove(site: Site) -> None:
    site.send(BANNED_SOURCE, 2)
    site.send(GOOD_SOURCE, 2)


def _prove_conn_limit(site: Site) -> None:
    with ExitStack() as held:
        for _ in range(MAX_CONNECTIONS):
            held.enter_context(connect(site.server.address, HOLDING_SOURCE))
        if site.visit(HOLDING_SOURCE) != DROPPED:
            raise BenchError(f"an address got more than {MAX_CONNECTIONS} connections")
