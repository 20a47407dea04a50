"""How exactly and how fairly a rate of bytes is shared, and what that costs."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from statistics import median

from ..bandwidth.cases import CASES, Case
from ..bandwidth.curl import download
from ..bandwidth.site import GIGABIT, RATE, WORKERS, Site, running
from ..model import PASSED, BenchError, Line, Setup, Table
from ..process import cpu_nanoseconds
from ..report import figure, ratio

SECONDS = 10
CASES_AT_ONCE = 6
# One case's handshakes would hold up the start of another.
SECONDS_BETWEEN_CASES = 0.3
RATE_TARGET, SPREAD_TARGET, WAIT_TARGET, CPU_TARGET = 0.03, 0.1, 0.05, 1.2
LARGE_COUNT, LARGE_SECONDS = 200, 5
SMALL_BODY, SMALL_COUNT, SMALL_PAUSE = b"small" * 200, 50, 0.02
CPU_COUNTS, CPU_ROUNDS, CPU_SECONDS = (6, 200), 3, 3
COLUMNS = ("rate, %", "spread, %", "wait, ms", "CPU, ms", "stock, ms", "ours / stock")


def _shares(count: int, setup: Setup) -> Iterator[Line]:
    for first in range(0, len(CASES), CASES_AT_ONCE):
        cases = CASES[first : first + CASES_AT_ONCE]
        with ThreadPoolExecutor(len(cases)) as pool, ExitStack() as sites:
            # In a shared nginx, compressing for one case would hold up the others' turns.
            fetches = [
                case.prepare(sites.enter_context(running(setup)), str(key), count, RATE * SECONDS)
                for key, case in enumerate(cases)
            ]
            begun = []
            for fetch in fetches:
                begun.append(pool.submit(fetch))
                time.sleep(SECONDS_BETWEEN_CASES)
            results = [each.result() for each in begun]
        for case, downloads in zip(cases, results, strict=True):
            share, spread = downloads.rate / RATE, downloads.spread
            figures = {"rate, %": figure(100 * share, 1)}
            if count > 1:
                figures["spread, %"] = figure(100 * spread, 1)
            is_met = abs(share - 1) <= RATE_TARGET and spread <= SPREAD_TARGET
            yield _line(f"{count}: {case.title}", figures, is_met=is_met)


def _small_reply(setup: Setup) -> Iterator[Line]:
    with ThreadPoolExecutor(1) as pool, running(setup) as site:
        site.publish("small", SMALL_BODY)
        large = pool.submit(Case("static").prepare(site, "k", LARGE_COUNT, RATE * LARGE_SECONDS))
        time.sleep(1)
        began = time.monotonic()
        waits = [_wait_for_small(site, "k") for _ in range(SMALL_COUNT)]
        ended, downloads = time.monotonic(), large.result()
        if began < downloads.began or ended > min(downloads.ends):
            raise BenchError("the large downloads were not all running beside the small replies")
    for name, wait in (("median", median(waits)), ("longest", max(waits))):
        title = f"a small reply behind {LARGE_COUNT}, {name}"
        yield _line(title, {"wait, ms": figure(1000 * wait, 1)}, is_met=wait < WAIT_TARGET)


def _wait_for_small(site: Site, key: str) -> float:
    time.sleep(SMALL_PAUSE)
    with closing(HTTPConnection(*site.server.address, timeout=LARGE_SECONDS)) as connection:
        began = time.monotonic()
        connection.request("GET", f"/static/small?key={key}")
        reply = connection.getresponse()
        if (reply.status, reply.read()) != (PASSED, SMALL_BODY):
            raise BenchError("a small reply is not the one that was served")
        return time.monotonic() - began


def _cpu(setup: Setup) -> Iterator[Line]:
    chance = random.Random(0)
    for count in CPU_COUNTS:
        samples: dict[str, list[float]] = {"ours": [], "stock": []}
        with running(setup) as site:
            site.publish("large", bytes(GIGABIT * CPU_SECONDS // count))
            download(site.url("/origin/large"), count, None)
            for _ in range(setup.rounds(CPU_ROUNDS)):
                for name in chance.sample(list(samples), len(samples)):
                    samples[name].append(_cpu_milliseconds(site, name, count))
        ours, stock = median(samples["ours"]), median(samples["stock"])
        figures = {"CPU, ms": figure(ours, 1), "stock, ms": figure(stock, 1)}
        figures["ours / stock"] = ratio(ours, stock)
        yield _line(f"{count}: sendfile, at 1 Gbit/s", figures, is_met=ours <= CPU_TARGET * stock)


def _cpu_milliseconds(site: Site, location: str, count: int) -> float:
    """The workers' time for each gigabit."""
    before = cpu_nanoseconds(site.server.pid)
    downloads = download(site.url(f"/{location}/large?key=k&rate={GIGABIT // count}"), count, None)
    spent = cpu_nanoseconds(site.server.pid) - before
    # Stock sends a second's bytes ahead, and counts time in whole seconds.
    if downloads.seconds < CPU_SECONDS - 2:
        raise BenchError(f"{location}: the downloads were not paced")
    return spent / 1e6 / (downloads.size / GIGABIT)


def _line(title: str, figures: dict[str, str], *, is_met: bool) -> Line:
    cells = {column: figures.get(column, "-") for column in COLUMNS}
    return {"downloads of one key": title, **cells, "target": "met" if is_met else "missed"}


ROWS: dict[str, Callable[[Setup], Iterator[Line]]] = {
    **{f"downloads-{count}": partial(_shares, count) for count in (1, 6, 200)},
    "small-reply": _small_reply,
    "gigabit": _cpu,
}


def _measure(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    for row in rows:
        yield from ROWS[row](setup)


BANDWIDTH = Table(
    "bandwidth",
    "Sharing a rate of bytes",
    f"""{WORKERS} workers, with curl on loopback. Equal downloads share {RATE // 2**20} MB a second
    for about {SECONDS} s, and every body is compared with its file. `auth_request` holds them until
    all have connected. {CASES_AT_ONCE} cases run at
    once, each in its own nginx. With HTTP/2 the downloads share connections, and the cache uses
    `sendfile`. The rate is the bodies' bytes, as sent, from their release to the last end, over
    the configured rate (target: within {RATE_TARGET:.0%}). The spread is the share of that time
    that follows the first end (target: {SPREAD_TARGET:.0%}). A wait is the whole time of a reply of
    {len(SMALL_BODY):,} bytes on a new connection, of which there are {SMALL_COUNT} (target: under
    {1000 * WAIT_TARGET:.0f} ms). CPU is the workers' time for each gigabit, beside `limit_rate`
    with an equal part of the rate for each download (target: {CPU_TARGET} times). The two take
    turns of {CPU_SECONDS} gigabits, in which only lengths are checked, and each figure is the
    median over the rounds.""",
    list(ROWS),
    _measure,
)
