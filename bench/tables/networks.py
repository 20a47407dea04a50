"""What many bans of networks add to a request that passes."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from statistics import median

from .. import cpu, instructions, limits
from ..client import Client
from ..model import PASSED, REFUSED, Limits, Line, Setup, Table, Variant
from ..networks import IPV4, IPV6, BannedNetworks, Family
from ..process import HOST, cpu_nanoseconds
from ..report import figure
from ..server import Server, running

FAMILIES = {"ipv4": IPV4, "ipv6": IPV6}
BANS = 100_000
CLIENTS = 50_000
PROVEN_ADDRESSES = 2_000
COUNTED_REQUESTS = 2_000
ROUNDS = 51
# The names are equally long, so that requests are.
NO_BANS, WITH_BANS = "none", "bans"


def _requests(zone: str, addresses: Sequence[str]) -> list[bytes]:
    request = f"GET /{zone} HTTP/1.1\r\nHost: b\r\nX-Real-IP: %s\r\n\r\n"
    return [(request % address).encode() for address in addresses]


@contextmanager
def _running(
    setup: Setup, family: Family, wrapper: Sequence[str] = ()
) -> Iterator[tuple[Server, Client]]:
    needed = BANS * family.bytes_per_ban + 2 * CLIENTS * limits.BYTES_PER_KEY[Variant.OURS]
    size = f"{math.ceil(needed * 1.02 / 2**20)}m"
    http = f"set_real_ip_from {HOST}; limit_traffic_log_level info;"
    locations = {}
    for zone in (NO_BANS, WITH_BANS):
        http += f"limit_traffic_req_zone $limit_traffic_addr zone={zone}:{size} rate=1r/h;"
        locations[f"/{zone}"] = f"limit_traffic_req zone={zone} burst=10000 nodelay;"
    variants = {Variant.OURS: Limits(http=http, api=True)}
    with (
        running(setup, variants, wrapper=wrapper, locations=locations) as server,
        closing(Client(server)) as client,
    ):
        yield server, client


def _prove(client: Client, networks: BannedNetworks) -> None:
    banned = networks.inside(PROVEN_ADDRESSES)
    client.send_all(_requests(WITH_BANS, banned), {REFUSED})
    client.send_all(_requests(NO_BANS, banned), {PASSED})


def _cpu(
    setup: Setup, server: Server, client: Client, addresses: Sequence[str]
) -> tuple[float, float]:
    """A request's nanoseconds with no bans, and what the bans add."""
    requests = {zone: _requests(zone, addresses) for zone in (NO_BANS, WITH_BANS)}
    samples: dict[str, list[float]] = {zone: [] for zone in requests}
    chance = random.Random(0)
    for each in requests.values():
        client.send_all(each, {PASSED})
    for _ in range(setup.rounds(ROUNDS)):
        numbers = chance.choices(range(len(addresses)), k=cpu.REQUESTS_PER_TURN)
        for zone in chance.sample(list(requests), len(requests)):
            drawn = [requests[zone][number] for number in numbers]
            before = cpu_nanoseconds(server.pid)
            client.send_all(drawn, {PASSED})
            samples[zone].append((cpu_nanoseconds(server.pid) - before) / len(drawn))
    return median(samples[NO_BANS]), cpu.added_to(samples[NO_BANS], samples[WITH_BANS])


def _instructions(
    setup: Setup, row: str, networks: BannedNetworks, kinds: Mapping[str, Sequence[str]]
) -> dict[tuple[str, str], float]:
    """A request's instructions, by the kind of client and the zone."""
    counts = {}
    with (
        instructions.on_demand() as counter,
        _running(setup, FAMILIES[row], counter.command) as (server, client),
    ):
        client.ban(WITH_BANS, networks.keys)
        for kind, addresses in kinds.items():
            for zone in (NO_BANS, WITH_BANS):
                requests = _requests(zone, addresses[:COUNTED_REQUESTS])
                client.send_all(requests, {PASSED})
                total, profile = counter.count(server, partial(client.send_all, requests, {PASSED}))
                instructions.keep(setup, f"networks.{row}.{kind.replace(' ', '-')}.{zone}", profile)
                counts[kind, zone] = total / len(requests)
        _prove(client, networks)
    return counts


def _measure(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    for row in rows:
        family = FAMILIES[row]
        networks = BannedNetworks(family, BANS)
        kinds = {"anywhere": networks.anywhere(CLIENTS), "beside a ban": networks.beside(CLIENTS)}
        with _running(setup, family) as (server, client):
            client.ban(WITH_BANS, networks.keys)
            times = {kind: _cpu(setup, server, client, each) for kind, each in kinds.items()}
            _prove(client, networks)
        counts = _instructions(setup, row, networks, kinds)
        for kind, (baseline, added) in times.items():
            yield {
                "a request that passes": f"{family.name}, clients {kind}",
                "no bans, ns": figure(baseline),
                "bans add, ns": figure(added),
                "no bans, instructions": figure(counts[kind, NO_BANS]),
                "bans add, instructions": figure(counts[kind, WITH_BANS] - counts[kind, NO_BANS]),
            }


NETWORKS = Table(
    "networks",
    "Bans of networks",
    f"""Two zones of one size have the same rate limit by `$limit_traffic_addr`, and one gets
    {BANS:,} bans of random networks through the API. IPv4 prefixes run from /12 to /32, with each
    length below /22 half as common as the next. IPv6 prefixes run evenly from /32 to /128. realip
    takes each request's client from a header, drawn at random from {CLIENTS:,} addresses that no
    ban covers. Those lie anywhere, or beside a ban: they match all but the last bit of its prefix.
    The zones take turns in one process, and each time is the worker's CPU time, as the median over
    the rounds. The target is that the bans add under 1,000 ns. Afterwards, addresses from
    {PROVEN_ADDRESSES:,} of the networks must be refused.""",
    list(FAMILIES),
    _measure,
)
