"""What `max=auto` makes of a back end whose capacity changes, beside no limit and a fixed one."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

from ..model import Line, Setup, Table
from ..process import allow_open_files
from ..proxied import best_fixed, proxies, scenario, traffic
from ..proxied.capacity import OVERLOAD_PENALTY, Degrading, Pool, Service
from ..proxied.scenario import Fate, Scenario
from ..report import figure

SERVICES: dict[str, Callable[[], Service]] = {"pool": Pool, "degrading": Degrading}
OVERLOAD = 3.0
LOADS = {"3x": OVERLOAD, "half": 0.5}
PERIOD_SECONDS = 17
QUICK_PERIOD_SECONDS = scenario.SETTLING_SECONDS + scenario.STEADY_SECONDS
NGINX_WORKERS = 2
QUEUE = "queue=1000 queue_timeout=1s order=adaptive"


def _measure(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    allow_open_files(proxies.OPEN_FILES)
    period = QUICK_PERIOD_SECONDS if setup.quick else PERIOD_SECONDS
    for row in rows:
        fixed = f"max={best_fixed.find(Scenario(SERVICES[row], OVERLOAD, period))}"
        limits = {
            "no limit": "",
            f"best fixed, {fixed}": fixed,
            "max=auto": "max=auto",
            "max=auto and a queue": f"max=auto {QUEUE}",
        }
        with ProcessPoolExecutor(len(LOADS) * len(limits)) as pool:
            runs = {
                f"{row}, {name} load, {label}": pool.submit(
                    _figures, setup, Scenario(SERVICES[row], load, period), limit
                )
                for name, load in LOADS.items()
                for label, limit in limits.items()
            }
            for title, run in runs.items():
                yield {"back end, load, limit": title, **run.result()}


def _figures(setup: Setup, played: Scenario, limit: str) -> Line:
    outcomes = traffic.play(played, lambda port: proxies.nginx(setup, port, limit, NGINX_WORKERS))
    periods = scenario.scores(played, outcomes)
    refused = sum(outcome.fate is Fate.REFUSED for outcome in outcomes)
    return {
        "goodput by period, %": " / ".join(figure(100 * each.goodput) for each in periods),
        "p99 over the unloaded": " / ".join(figure(each.p99, 2) for each in periods),
        "refused": f"{refused / len(outcomes):.2%}",
        "settles in, s": " / ".join(figure(each.settled_after) for each in periods),
    }


ADAPTIVE = Table(
    "adaptive",
    "A limit that finds itself",
    f"""nginx with {NGINX_WORKERS} workers stands before an HTTP server that has
    {", then ".join(map(str, scenario.WORKERS))} workers, for {PERIOD_SECONDS} s each; a cell has a
    figure for each period, and the first is a cold start. A request is a timed wait, log-normal
    with a mean of {scenario.MEAN_WORK * 1000:.0f} ms and a p99 of
    {scenario.UNLOADED_P99 * 1000:.0f} ms. The pool keeps further requests in line. The degrading
    back end shares its workers among all, and at twice as many does
    {1 / (1 + OVERLOAD_PENALTY):.0%} of its work. Arrivals are random, at a multiple of the period's
    capacity, and the same for each limit. A client leaves after {scenario.PATIENCE_SECONDS} s.
    Goodput is the work that clients received, over the capacity or what they asked for, whichever
    is less. It and p99, which includes any wait, leave out a period's first
    {scenario.SETTLING_SECONDS} s; refusals leave out nothing. A limit has settled at the first
    second that, alone and with the next {scenario.STEADY_SECONDS - 1}, has
    {scenario.SETTLED_GOODPUT:.0%} goodput and at most {scenario.SETTLED_LATENCY} times the unloaded
    mean latency. The best fixed limit has the most goodput at 3x load of those that keep p99 within
    {best_fixed.TOLERATED_P99} times, in a simulation of the same requests. The queue is
    `{QUEUE}`.""",
    list(SERVICES),
    _measure,
)
