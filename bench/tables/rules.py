"""What a large rules file costs: in every request, and at the moment that it changes."""

import random
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from statistics import median

from .. import cpu, rule_set
from ..client import Client
from ..model import PASSED, BenchError, Limits, Line, Setup, Table, Variant
from ..process import cpu_nanoseconds
from ..report import figure, ratio
from ..rule_set import RuleSet
from ..server import Server, running

RULE_SETS = {"few": RuleSet(10), "all": RuleSet(10_000)}
# As many requests as fit nginx's buffer.
BATCH = 75
SWAPS = 5
# A change takes effect within two seconds.
WATCH_SECONDS = 2.5
LIMIT_HEADER = re.compile(rb"X-RateLimit-Limit: (\d+)")


def _running(setup: Setup, workers: int | None = None) -> AbstractContextManager[Server]:
    zones = Limits(http="\n".join(map(rule_set.zone, RULE_SETS)))
    locations = {}
    for name in RULE_SETS:
        locations[f"/{name}"] = f"limit_traffic_rules zone={name};"
        locations[f"/told/{name}"] = f"limit_traffic_rules zone={name}; limit_traffic_headers on;"
    return running(
        setup,
        {Variant.NONE: Limits(), Variant.OURS: zones},
        workers=workers,
        files={f"{name}.json": rules.text() for name, rules in RULE_SETS.items()},
        locations=locations,
    )


def _limits_applied(client: Client, name: str, numbers: Sequence[int]) -> list[int]:
    batch = [rule_set.request(f"/told/{name}", number) for number in numbers]
    return [int(limit) for limit in LIMIT_HEADER.findall(client.exchange(batch, {PASSED})[1])]


def _match_every_rule(client: Client, name: str) -> None:
    rules = RULE_SETS[name]
    for start in range(0, len(rules.numbers), BATCH):
        numbers = rules.numbers[start : start + BATCH]
        if _limits_applied(client, name, numbers) != [rules.limit(each) for each in numbers]:
            raise BenchError(f"of {rules.size:,} rules, not the expected ones applied")


def cpu_per_request(server: Server, client: Client, requests: Sequence[bytes]) -> float:
    before = cpu_nanoseconds(server.pid)
    for start in range(0, len(requests), BATCH):
        client.exchange(requests[start : start + BATCH], {PASSED})
    return (cpu_nanoseconds(server.pid) - before) / len(requests)


def _matching(setup: Setup, _rows: Sequence[str]) -> Iterator[Line]:
    # Each set has a baseline of its own, with the same headers to parse.
    requests = {
        (name, limited): [
            rule_set.request(f"/{name}" if limited else Variant.NONE.path, number)
            for number in rules.numbers
        ]
        for name, rules in RULE_SETS.items()
        for limited in (False, True)
    }
    samples: dict[tuple[str, bool], list[float]] = {turn: [] for turn in requests}
    chance = random.Random(0)
    with _running(setup) as server, closing(Client(server)) as client:
        for name in RULE_SETS:
            _match_every_rule(client, name)
        for _ in range(setup.rounds(cpu.ROUNDS)):
            for turn in chance.sample(list(requests), len(requests)):
                drawn = chance.choices(requests[turn], k=cpu.REQUESTS_PER_TURN)
                samples[turn].append(cpu_per_request(server, client, drawn))

    added = {name: cpu.added_to(samples[name, False], samples[name, True]) for name in RULE_SETS}
    whole = {name: median(samples[name, True]) for name in RULE_SETS}
    for title, costs in (("what the rules add", added), ("the whole request", whole)):
        yield {
            "a request": title,
            **{f"{rules.size:,} rules": figure(costs[name]) for name, rules in RULE_SETS.items()},
            "ratio": ratio(costs["all"], costs["few"]),
        }


def _longest_wait(client: Client, rules: RuleSet) -> float:
    """In milliseconds. Fails unless `rules` are in force by the end."""
    longest, limits = 0.0, []
    end = time.monotonic() + WATCH_SECONDS
    while (sent := time.monotonic()) < end:
        limits = _limits_applied(client, "all", [1])
        longest = max(longest, time.monotonic() - sent)
    if limits != [rules.limit(1)]:
        raise BenchError(f"the rules were not in force after {WATCH_SECONDS} s")
    return longest * 1000


def _swapping(setup: Setup, _rows: Sequence[str]) -> Iterator[Line]:
    rules = RULE_SETS["all"]
    quiet, swapped = [], []
    with _running(setup, workers=1) as server, closing(Client(server)) as client:
        _match_every_rule(client, "all")
        for _ in range(setup.rounds(SWAPS)):
            quiet.append(_longest_wait(client, rules))
            rules = RuleSet(rules.size, rules.edition + 1)
            staged = server.prefix / "staged.json"
            staged.write_text(rules.text())
            staged.chmod(0o644)
            staged.replace(server.prefix / "all.json")
            swapped.append(_longest_wait(client, rules))

    for title, pick in (("median of the rounds", median), ("worst of the rounds", max)):
        yield {
            "the longest wait": title,
            "no swap": figure(pick(quiet), 1),
            "a swap": figure(pick(swapped), 1),
            "ratio": ratio(pick(swapped), pick(quiet)),
        }


RULES = Table(
    "rules",
    "Rules: worker CPU time, ns",
    """One rule gives every user a rate. The others are quotas: half name a customer, and the rest a
    network, the start of a user agent, or a tier with a model. Each request matches the rate and
    one quota, drawn at random from all, so more rules also mean more keys.""",
    ["match"],
    _matching,
)

SWAP = Table(
    "rules",
    "Rules: swapping in a file of 10,000, ms",
    f"""One client sends a request at a time to one worker, and notes its longest wait in
    {WATCH_SECONDS} s. Every second round starts with the renaming of a file in which each quota has
    changed, and must end with that file in force.""",
    ["swap"],
    _swapping,
)
