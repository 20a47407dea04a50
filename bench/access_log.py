"""Writes the access log of a busy site that does not exist."""

import random
import time
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

START = 1_780_000_000
LINES_A_SECOND = 200
CLIENTS = 20_000
PATHS = ("/", "/login", "/api/v1/items/{}?page=2", "/static/app.{}.js", "/img/{}.png", "/blog/{}")
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0 Safari"


def _requests(chance: random.Random) -> Iterator[tuple[str, str]]:
    """Each request's client, and what follows its time. A few clients send most of them."""
    weights = list(accumulate(1 / rank for rank in range(1, CLIENTS + 1)))
    for client in chance.choices(range(CLIENTS), cum_weights=weights, k=100_000):
        path = chance.choice(PATHS).format(chance.randrange(500))
        yield (
            f"10.1.{client >> 8}.{client & 255}",
            f'"GET {path} HTTP/1.1" 200 {chance.randrange(90_000)} '
            f'"https://example.com/" "{AGENT.format(100 + client % 40)}"',
        )


def write_log(path: Path, lines: int) -> None:
    """In the format `combined`. A longer log covers more time, with the same clients."""
    chance = random.Random(0)
    requests = list(_requests(chance))
    with path.open("w") as log:
        for second in range(START, START + lines // LINES_A_SECOND):
            moment = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(second))
            drawn = chance.choices(requests, k=LINES_A_SECOND)
            log.write("".join(f"{client} - - [{moment}] {rest}\n" for client, rest in drawn))
