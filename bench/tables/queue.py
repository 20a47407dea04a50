"""How well a queue keeps a back end busy, and what it costs, beside HAProxy's `maxconn`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache, partial
from statistics import median, quantiles

from .. import instructions
from ..model import BenchError, Line, Setup, Table
from ..process import allow_open_files
from ..proxied import proxies, slots
from ..proxied.proxies import Proxy
from ..proxied.waiters import waiting
from ..report import figure, ratio

OURS, HAPROXY, NO_PROXY = "ours", "HAProxy", "no proxy"
WORKERS = 2
ROUNDS = 5
FEW, MANY = 100, 10_000
COST_ROUNDS = 21
HAND_OVERS_PER_TURN = 500
SHORT_RUN, LONG_RUN = 200, 1_200
QUEUE_OPTIONS = f"queue={2 * MANY} queue_timeout=1h"


def _line(title: str, cells: Mapping[str, str]) -> Line:
    return {"a queue": title, **{name: cells.get(name, "-") for name in (OURS, HAPROXY, NO_PROXY)}}


def _rounds(setup: Setup, limit: int, workers: int) -> dict[str, list[list[slots.Gap]]]:
    both: dict[str, Proxy] = {
        OURS: lambda port: proxies.nginx(setup, port, f"max={limit} {QUEUE_OPTIONS}", workers),
        HAPROXY: lambda port: proxies.haproxy(port, limit, workers),
    }
    rounds: dict[str, list[list[slots.Gap]]] = {name: [] for name in (*both, NO_PROXY)}
    for _ in range(setup.rounds(ROUNDS)):
        for name, proxy in both.items():
            rounds[name].append(slots.gaps(proxy, limit))
        rounds[NO_PROXY].append(slots.gaps(proxies.no_proxy, limit, clients=limit))
    return rounds


def _busy(limit: int, workers: int, setup: Setup) -> Iterator[Line]:
    rounds = _rounds(setup, limit, workers)
    shares = {name: f"{median(map(slots.busy_share, rounds[name])):.1%}" for name in rounds}
    yield _line(f"{limit} slots, {workers} workers: busy", shares)


def _wake(setup: Setup) -> Iterator[Line]:
    percentiles = {}
    # With one slot it is certain whose slot a request takes.
    for name, rounds in _rounds(setup, 1, WORKERS).items():
        crossings = [gap.seconds * 1e6 for gaps in rounds for gap in gaps if gap.crosses_workers]
        if len(crossings) > 1:
            percentiles[name] = quantiles(crossings, n=100, method="inclusive")
    if OURS not in percentiles:
        raise BenchError("no slot went from one worker to another")
    for label, percent in (("median", 50), ("p99", 99)):
        cells = {name: figure(each[percent - 1]) for name, each in percentiles.items()}
        yield _line(f"a freed slot to another worker, {label} µs", cells)


def _costs(label: str, fair: str, setup: Setup) -> Iterator[Line]:
    limit = f"max=1 {QUEUE_OPTIONS} {fair}"
    times = {OURS: _cpu(setup, lambda port: proxies.nginx(setup, port, limit, WORKERS))}
    if not fair:
        times[HAPROXY] = _cpu(setup, lambda port: proxies.haproxy(port, 1, WORKERS))
    yield from _growth(f"{label}, CPU µs", times, 1)

    unlimited = _instructions(setup, "", 0)[0]
    added = []
    for count in (FEW, MANY):
        total, profile = _instructions(setup, limit, count)
        instructions.keep(setup, f"queue.{label.replace(' ', '-')}.{count}", profile)
        added.append(total - unlimited)
    yield from _growth(f"{label}, instructions", {OURS: added}, 0)


def _growth(title: str, costs: Mapping[str, Sequence[float]], decimals: int) -> Iterator[Line]:
    for index, count in enumerate((FEW, MANY)):
        cells = {name: figure(each[index], decimals) for name, each in costs.items()}
        yield _line(f"{title}: {count:,} waiters", cells)
    growth = {name: ratio(many, few) for name, (few, many) in costs.items()}
    yield _line(f"{title}: {MANY:,} / {FEW}", growth)


def _cpu(setup: Setup, proxy: Proxy) -> list[float]:
    """Microseconds a request, with few waiters and with many."""
    with ExitStack() as stack:
        queues = [stack.enter_context(waiting(proxy, count)) for count in (FEW, MANY)]
        rounds = [
            [queue.cpu_nanoseconds(HAND_OVERS_PER_TURN) / 1000 for queue in queues]
            for _ in range(setup.rounds(COST_ROUNDS))
        ]
    return [median(turns) for turns in zip(*rounds, strict=True)]


@cache
def _instructions(setup: Setup, limit: str, count: int) -> tuple[float, bytes]:
    def run(callgrind: Sequence[str], requests: int) -> None:
        with waiting(
            lambda port: proxies.nginx(setup, port, limit, None, callgrind), count
        ) as queue:
            queue.hand_over(requests)

    # Two runs at once would need twice the open files.
    return instructions.count(run, SHORT_RUN, LONG_RUN, together=False)


ROWS: dict[str, Callable[[Setup], Iterator[Line]]] = {
    "busy": partial(_busy, 4, WORKERS),
    "busy-16-slots": partial(_busy, 16, WORKERS),
    "busy-4-workers": partial(_busy, 4, 4),
    "wake": _wake,
    "one-value": partial(_costs, "one value", ""),
    "own-values": partial(_costs, "own values", "fair=$args"),
}


def _measure(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    allow_open_files(proxies.OPEN_FILES)
    for row in rows:
        yield from ROWS[row](setup)


QUEUE = Table(
    "queue",
    "A queue",
    f"""Each proxy keeps its connections to the back end open, and has {WORKERS} workers or threads
    unless the row says otherwise. `wrk -c{slots.CLIENTS}` fills the queue, and the back end answers
    after {slots.REQUEST_SECONDS * 1000:.0f} ms. A slot is idle from just before the back end sends
    a response until it has read the next request, so that time includes both trips. With no proxy,
    the back end has as many clients as slots, which shows what the machine allows. The proxies
    take turns of one second. The cost of a hand-over is measured with one slot, whose request is
    answered at once and joins the queue again. The waiters have one `fair` value, or each its own,
    which HAProxy lacks. CPU time is the proxy's for the whole request. Instructions are what the
    queue adds to a request with no limit, in one process.""",
    list(ROWS),
    _measure,
)
