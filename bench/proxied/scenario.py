"""Traffic for a back end whose capacity changes, and how well it was served."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import NormalDist, fmean

from .capacity import Service

WORKERS = (40, 20, 40)
MEAN_WORK = 0.1
LOG_WORK = NormalDist(math.log(MEAN_WORK) - 0.5**2 / 2, 0.5)
UNLOADED_P99 = math.exp(LOG_WORK.inv_cdf(0.99))
PATIENCE_SECONDS = 3
SETTLING_SECONDS = 5
STEADY_SECONDS = 5
SETTLED_GOODPUT = 0.85
SETTLED_LATENCY = 1.6


class Fate(Enum):
    SERVED = auto()
    REFUSED = auto()
    ABANDONED = auto()


@dataclass(frozen=True, slots=True)
class Call:
    """Times count in seconds from the start of the run."""

    due: float
    work: float


@dataclass(frozen=True, slots=True)
class Outcome:
    call: Call
    ended: float
    fate: Fate


@dataclass(frozen=True)
class Scenario:
    service: Callable[[], Service]
    load: float
    """The work that is offered, over the capacity of the moment."""
    period: int
    """How many seconds each number of workers lasts."""

    def changes(self) -> list[tuple[int, int]]:
        """When each period starts, and its workers."""
        return [(number * self.period, workers) for number, workers in enumerate(WORKERS)]

    def calls(self) -> Iterator[Call]:
        """Poisson arrivals, the same in every run."""
        chance = random.Random(0)
        for start, workers in self.changes():
            due = float(start)
            while (
                due := due + chance.expovariate(self.load * workers / MEAN_WORK)
            ) < start + self.period:
                yield Call(due, chance.lognormvariate(LOG_WORK.mean, LOG_WORK.stdev))


@dataclass(frozen=True)
class Score:
    """One period's figures."""

    goodput: float
    p99: float | None
    """Over the unloaded one, if any request was served."""
    settled_after: int | None


def scores(scenario: Scenario, outcomes: Sequence[Outcome]) -> list[Score]:
    """A request counts in the second in which it ended."""
    seconds: list[list[Outcome]] = [[] for _ in range(scenario.period * len(WORKERS))]
    for outcome in outcomes:
        if outcome.ended < len(seconds):
            seconds[int(outcome.ended)].append(outcome)
    return [
        _score(seconds[start : start + scenario.period], workers)
        for start, workers in scenario.changes()
    ]


Seconds = Sequence[Sequence[Outcome]]


def _score(seconds: Seconds, workers: int) -> Score:
    latencies = sorted(_latencies(seconds[SETTLING_SECONDS:]))
    settled = (
        first
        for first in range(len(seconds) - STEADY_SECONDS + 1)
        if _is_good(seconds[first : first + 1], workers)
        and _is_good(seconds[first : first + STEADY_SECONDS], workers)
    )
    return Score(
        _goodput(seconds[SETTLING_SECONDS:], workers),
        latencies[int(0.99 * len(latencies))] / UNLOADED_P99 if latencies else None,
        next(settled, None),
    )


def _is_good(seconds: Seconds, workers: int) -> bool:
    return (
        _goodput(seconds, workers) >= SETTLED_GOODPUT
        and fmean(_latencies(seconds)) <= SETTLED_LATENCY * MEAN_WORK
    )


def _goodput(seconds: Seconds, workers: int) -> float:
    """The work that was served, over the capacity or over what was offered, whichever is less."""
    offered = sum(each.call.work for second in seconds for each in second)
    served = sum(each.call.work for each in _served(seconds))
    return served / min(offered, workers * len(seconds)) if served else 0.0


def _latencies(seconds: Seconds) -> list[float]:
    return [each.ended - each.call.due for each in _served(seconds)]


def _served(seconds: Seconds) -> Iterator[Outcome]:
    return (each for second in seconds for each in second if each.fate is Fate.SERVED)
