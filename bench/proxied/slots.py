"""How long a back end's slots stand idle while requests wait for them."""

import subprocess
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from time import monotonic

from ..model import BenchError
from . import backend
from .backend import Request
from .poller import Poller
from .proxies import Proxy

REQUEST_SECONDS = 0.01
CLIENTS = 64
WARM_UP_SECONDS = 0.3
MEASURED_SECONDS = 1.0


@dataclass(frozen=True)
class Gap:
    """From just before the back end sends a response until it has read the slot's next request."""

    seconds: float
    crosses_workers: bool


def busy_share(gaps: list[Gap]) -> float:
    """A request counts for its nominal time, so that a late timer adds nothing to the share."""
    busy = len(gaps) * REQUEST_SECONDS
    return busy / (busy + sum(gap.seconds for gap in gaps))


def gaps(proxy: Proxy, slots: int, clients: int = CLIENTS) -> list[Gap]:
    """One round. Fails if the back end ever has more than `slots` requests."""
    in_progress: deque[Request] = deque()
    arrivals: list[Request] = []
    ends: list[float] = []

    def begin(request: Request) -> None:
        in_progress.append(request)
        arrivals.append(request)
        if len(in_progress) > slots:
            raise BenchError(f"the back end got more than {slots} requests at once")

    with closing(Poller()) as poller, proxy(backend.listen(poller, begin)) as server:
        host, port = server.address
        command = ["wrk", "-t1", f"-c{clients}", "-d10s", f"http://{host}:{port}/"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as wrk:
            try:
                start = monotonic() + WARM_UP_SECONDS
                stop = start + MEASURED_SECONDS
                # A slot that is freed in time but never filled must not escape the count.
                while len(arrivals) <= slots or arrivals[-slots].arrived < stop:
                    if wrk.poll() is not None:
                        raise BenchError("requests stopped coming to the back end")
                    due = (in_progress[0].arrived if in_progress else monotonic()) + REQUEST_SECONDS
                    poller.poll(due, exact=True)
                    if (
                        in_progress
                        and (now := monotonic()) >= in_progress[0].arrived + REQUEST_SECONDS
                    ):
                        ends.append(now)
                        in_progress.popleft().answer()
            finally:
                wrk.kill()

    # Requests end in the order that they came, so each takes the slot of the one `slots` before it.
    return [
        Gap(following.arrived - end, following.worker != ended.worker)
        for ended, end, following in zip(arrivals, ends, arrivals[slots:], strict=False)
        if start <= end < stop
    ]
