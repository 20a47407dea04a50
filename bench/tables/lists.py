"""What long lists of customers in a rules file cost a request."""

import json
import random
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing
from statistics import median

from .. import cpu
from ..client import Client
from ..model import PASSED, BenchError, Limits, Line, Setup, Table, Variant
from ..report import figure, ratio
from ..server import running
from .rules import BATCH, LIMIT_HEADER, cpu_per_request

SIZES = {"few": 200, "all": 200_000}
PLANS = (1_000_000_000, 2_000_000_000, 3_000_000_000)


def _customers(count: int) -> list[str]:
    chance = random.Random(count)
    return [str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(count)]


def _rules(customers: Sequence[str]) -> str:
    quota = {"window": "1M", "algorithm": "aligned", "time_zone": "Asia/Tokyo", "counter": "calls"}
    rules = [
        {
            "name": f"plan-{number}",
            "group": "plan",
            "when": {"customer": customers[number :: len(PLANS)]},
            "per": ["customer"],
            "limits": [{"limit": limit, **quota}],
        }
        for number, limit in enumerate(PLANS)
    ]
    return json.dumps({"rules": rules})


def _request(path: str, customer: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: b\r\nX-Customer: {customer}\r\n\r\n".encode()


def _find_every_customer(client: Client, name: str, customers: Sequence[str]) -> None:
    for start in range(0, len(customers), BATCH):
        batch = [_request(f"/told/{name}", each) for each in customers[start : start + BATCH]]
        limits = [int(limit) for limit in LIMIT_HEADER.findall(client.exchange(batch, {PASSED})[1])]
        if limits != [PLANS[(start + offset) % len(PLANS)] for offset in range(len(batch))]:
            raise BenchError(f"of {len(customers):,} customers, one did not get their plan")


def _measure(setup: Setup, _rows: Sequence[str]) -> Iterator[Line]:
    customers = {name: _customers(size) for name, size in SIZES.items()}
    zone = "limit_traffic_rules_zone zone={0}:10m file={0}.json {{ customer $http_x_customer; }}"
    locations = {f"/{name}": f"limit_traffic_rules zone={name};" for name in SIZES}
    locations |= {
        f"/told{path}": f"{use} limit_traffic_headers on;" for path, use in locations.items()
    }
    variants = {
        Variant.NONE: Limits(),
        Variant.OURS: Limits(http="\n".join(map(zone.format, SIZES))),
    }
    files = {f"{name}.json": _rules(customers[name]) for name in SIZES}

    paths = {name: f"/{name}" for name in SIZES} | {"none": Variant.NONE.path}
    samples: dict[str, list[float]] = {name: [] for name in paths}
    chance = random.Random(0)
    with (
        running(setup, variants, files=files, locations=locations) as server,
        closing(Client(server)) as client,
    ):
        for name in SIZES:
            _find_every_customer(client, name, customers[name])
        for _ in range(setup.rounds(cpu.ROUNDS)):
            for name in chance.sample(list(paths), len(paths)):
                drawn = chance.choices(
                    customers.get(name, customers["all"]), k=cpu.REQUESTS_PER_TURN
                )
                requests = [_request(paths[name], customer) for customer in drawn]
                samples[name].append(cpu_per_request(server, client, requests))

    added = {name: cpu.added_to(samples["none"], samples[name]) for name in SIZES}
    whole = {name: median(samples[name]) for name in SIZES}
    for title, costs in (("what the rules add", added), ("the whole request", whole)):
        yield {
            "a request": title,
            **{f"{size:,} customers": figure(costs[name]) for name, size in SIZES.items()},
            "ratio": ratio(costs["all"], costs["few"]),
        }


LISTS = Table(
    "lists",
    "Rules: lists of customers, worker CPU time, ns",
    """Three plans each list a third of the customers by UUID, and share one monthly counter. Each
    request is from a customer drawn at random, so more customers also mean more keys.""",
    ["lists"],
    _measure,
)
