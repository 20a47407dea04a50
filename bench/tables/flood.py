"""What a banned client's connections cost, and what the defence costs everyone else."""

import random
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from statistics import median, quantiles

from .. import cpu, instructions
from ..flood import servers, traffic
from ..flood.connection import BANNED_SOURCE, DROPPED, GOOD_SOURCE
from ..flood.servers import BAN_AND_CONN, NO_LIMIT, Defence, Site
from ..model import Line, Setup, Table
from ..process import cpu_nanoseconds
from ..report import figure

STOCK, ACCESS, ACCEPT = "stock, limit_req", "ours, in the access phase", "ours, phase=accept"
HAPROXY = "HAProxy, tcp-request connection reject"
DEFENCES = {STOCK: servers.STOCK, ACCESS: servers.BAN_IN_ACCESS, ACCEPT: servers.BAN_AT_ACCEPT}
USES_TLS = {"passing-plain": False, "passing-tls": True}

ROUNDS = 41
HANDSHAKES_PER_TURN = 20
OTHERS_PER_TURN = 100
PLAIN_RUNS = (100, 600)
# A handshake is slow under callgrind, and OpenSSL renews an RSA key's blinding at the 32nd.
TLS_RUNS = (2, 14)
LATENCY_ROUNDS = 5
QUIET_SECONDS = 0.4


@contextmanager
def _defended(setup: Setup) -> Iterator[dict[str, Site]]:
    with (
        servers.nginx(setup, list(DEFENCES.values()), tls=True) as sites,
        servers.haproxy_rejecting() as haproxy,
    ):
        yield {name: sites[defence] for name, defence in DEFENCES.items()} | {HAPROXY: haproxy}


def _take_turns(setup: Setup, sites: Mapping[str, Site], source: str) -> dict[str, list[float]]:
    """Microseconds of CPU time a connection, in each round."""
    samples: dict[str, list[float]] = {name: [] for name in sites}
    chance = random.Random(0)
    for _ in range(setup.rounds(ROUNDS)):
        for name in chance.sample(list(sites), len(sites)):
            site = sites[name]
            dropped = source == BANNED_SOURCE and site.banned_status == DROPPED
            count = HANDSHAKES_PER_TURN if site.tls and not dropped else OTHERS_PER_TURN
            before = cpu_nanoseconds(site.server.pid)
            site.send(source, count)
            samples[name].append((cpu_nanoseconds(site.server.pid) - before) / count / 1000)
    return samples


def _times_as_much(costs: Sequence[float], others: Sequence[float]) -> float:
    return median(cost / other for cost, other in zip(costs, others, strict=True))


def _banned(setup: Setup, _rows: Sequence[str]) -> Iterator[Line]:
    with _defended(setup) as sites:
        samples = _take_turns(setup, sites, BANNED_SOURCE)
    for name, costs in samples.items():
        yield {
            "a banned client's TLS connection": name,
            "CPU µs": figure(median(costs), 1),
            "over stock": figure(_times_as_much(costs, samples[STOCK]), 3),
            "over HAProxy": figure(_times_as_much(costs, samples[HAPROXY]), 2),
        }


def _instructions(setup: Setup, row: str, defence: Defence) -> float:
    def run(callgrind: Sequence[str], connections: int) -> None:
        with servers.nginx(setup, [defence], tls=USES_TLS[row], wrapper=callgrind) as sites:
            sites[defence].send(GOOD_SOURCE, connections)

    short, long = TLS_RUNS if USES_TLS[row] else PLAIN_RUNS
    count, profile = instructions.count(run, short, long, together=True)
    instructions.keep(setup, f"flood.{row}.{'ours' if defence.is_ours else 'none'}", profile)
    return count


def _passing(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    def line(title: str, baseline: float, added: float, decimals: int) -> Line:
        return {
            "a connection that passes": title,
            "with no limit": figure(baseline, decimals),
            "ours adds": figure(added, decimals),
            "more": f"{added / baseline:.2%}",
        }

    for row in rows:
        kind = "TLS" if USES_TLS[row] else "plain"
        with servers.nginx(setup, [NO_LIMIT, BAN_AND_CONN], tls=USES_TLS[row]) as sites:
            both = {"none": sites[NO_LIMIT], "ours": sites[BAN_AND_CONN]}
            none, ours = _take_turns(setup, both, GOOD_SOURCE).values()
        yield line(f"{kind}, CPU µs", median(none), cpu.added_to(none, ours), 1)
        baseline, total = (_instructions(setup, row, each) for each in (NO_LIMIT, BAN_AND_CONN))
        yield line(f"{kind}, instructions", baseline, total - baseline, 0)


def _latency(setup: Setup, _rows: Sequence[str]) -> Iterator[Line]:
    with _defended(setup) as sites, ProcessPoolExecutor(1, get_context("fork")) as flooder:
        quiet: dict[str, list[float]] = {name: [] for name in sites}
        flooded: dict[str, list[float]] = {name: [] for name in sites}
        rates: dict[str, list[float]] = {name: [] for name in sites}
        for _ in range(setup.rounds(LATENCY_ROUNDS)):
            for name, site in sites.items():
                quiet[name] += traffic.alone(site, QUIET_SECONDS)
                times, rate = traffic.during_flood(site, flooder)
                flooded[name] += times
                rates[name].append(rate)

    def milliseconds(times: Sequence[float], percent: int) -> str:
        return figure(1000 * quantiles(times, n=100, method="inclusive")[percent - 1], 1)

    for name in sites:
        yield {
            "a good client's TLS connection": name,
            "no flood, median": milliseconds(quiet[name], 50),
            "no flood, p99": milliseconds(quiet[name], 99),
            "flood, median": milliseconds(flooded[name], 50),
            "flood, p99": milliseconds(flooded[name], 99),
            "flood's connections a second": figure(median(rates[name])),
        }


BANNED = Table(
    "flood",
    "A flood",
    """A banned client opens one connection at a time on loopback, and sends its ClientHello at
    once. Where it gets a handshake, that is a full one of TLS 1.3 with a 2048-bit RSA key, and one
    request follows. Stock refuses it with `limit_req` at 1r/m, ours with `limit_traffic_ban`, and
    HAProxy with an ACL of one address. nginx is one process with a port for each variant, and
    HAProxy has one thread. Refusals are not logged, and our statistics are on. The variants take
    turns, and each figure is the median over the rounds. With `phase=accept`, the targets are at
    most 0.05 of stock's time, and at most HAProxy's.""",
    ["banned"],
    _banned,
)

PASSING = Table(
    "flood",
    "A flood: what the defence costs other clients",
    """Each connection makes one request. Ours has `limit_traffic_ban`, with another address banned,
    and `limit_traffic_conn`, both with `phase=accept`. The target is at most 3% more than with no
    limit. For CPU time the two take turns in one process. For instructions only ours loads our
    module. They leave out the kernel's work, and a handshake's random numbers make their count
    vary.""",
    list(USES_TLS),
    _passing,
)

LATENCY = Table(
    "flood",
    "A flood: a good client's latency, ms",
    f"""A good client opens {traffic.GOOD.per_second} TLS connections a second, each timed from its
    start to the end of its one reply. The banned client, at another address, tries for
    {traffic.FLOOD.per_second:,} a second, with at most {traffic.FLOOD.at_once} open at once, so a
    server that falls behind gets a smaller flood. Both run on the same cores as the server. The
    variants take turns of {traffic.SECONDS:.0f} s, and the percentiles are over all rounds.""",
    ["latency"],
    _latency,
)
