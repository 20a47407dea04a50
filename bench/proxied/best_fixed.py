"""Finds the fixed limit that does best in a scenario, by simulating each on the same calls."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from statistics import fmean

from .scenario import WORKERS, Call, Fate, Outcome, Scenario, scores

TOLERATED_P99 = 1.5


def find(scenario: Scenario) -> int:
    """The limit with the most goodput, of those that keep p99 tolerable in every period."""
    calls = list(scenario.calls())
    goodput = {}
    for limit in range(min(WORKERS), 2 * max(WORKERS)):
        periods = scores(scenario, _simulate(scenario, calls, limit))
        if any(period.p99 is None or period.p99 > TOLERATED_P99 for period in periods):
            break
        goodput[limit] = fmean(period.goodput for period in periods)
    return max(goodput, key=goodput.__getitem__)


def _simulate(scenario: Scenario, calls: Sequence[Call], limit: int) -> list[Outcome]:
    service, changes = scenario.service(), deque(scenario.changes())
    outcomes: list[Outcome] = []
    now, in_progress = 0.0, 0

    def done(call: Call) -> None:
        outcomes.append(Outcome(call, now, Fate.SERVED))

    for call in calls:
        while (now := service.next_end()) <= call.due:
            service.end_next(now)
            in_progress -= 1
        if changes and changes[0][0] <= call.due:
            service.resize(call.due, changes.popleft()[1])
        if in_progress < limit:
            service.begin(call.due, call.work, partial(done, call))
            in_progress += 1
        else:
            outcomes.append(Outcome(call, call.due, Fate.REFUSED))
    return outcomes
