"""What it costs to read the usage from a language model's reply."""

import random
import subprocess
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from ..cpu import added_to
from ..llm import calls
from ..llm.calls import EVENT_BYTES, Call
from ..llm.gateway import PLAIN_BUFFER, STREAM_BUFFER, Reader, running
from ..model import Line, Setup, Table
from ..process import anonymous_bytes, cpu_nanoseconds
from ..report import figure

MANIFEST = Path(__file__).parents[2] / "crates/scan/Cargo.toml"
ROUNDS = 41
LARGE_BYTES = 4_000_000
HUGE_BYTES = 100_000_000
EVENTS = 10_000
# The kernel's own record of the peak can be out by more than the target. With these settings glibc
# returns no memory, so the exact count after a reply is the peak.
KEEP_MEMORY = ("env", "MALLOC_MMAP_MAX_=0", f"MALLOC_TRIM_THRESHOLD_={2**40}")
SPEED_TARGET, EVENT_TARGET, MEMORY_TARGET = "≥ 1", "< 1,000", "< 64"
SCANNER_LINES = {
    "chat_gb_per_s": ("a chat reply, GB/s", SPEED_TARGET),
    "embeddings_gb_per_s": ("an embeddings reply, GB/s", SPEED_TARGET),
    "request_gb_per_s": ("a chat request, GB/s", "-"),
    "event_ns": ("an event, ns", EVENT_TARGET),
    "event_withholding_ns": ("an event, usage withheld, ns", EVENT_TARGET),
}


def _speed(title: str, make: Callable[[int], Call], setup: Setup) -> Iterator[Line]:
    call = make(LARGE_BYTES)
    size, costs = len(call.body), _nanoseconds(setup, call)
    # A cost that is lost in the noise may come out below zero, and gives no speed.
    speeds = [figure(size / cost if cost > 0 else None, 2) for cost in costs]
    yield _line(f"{title} of {size / 1e6:.0f} MB, GB/s", speeds, SPEED_TARGET)


def _event(title: str, setup: Setup, *, asks_for_usage: bool) -> Iterator[Line]:
    costs = _nanoseconds(setup, calls.stream(EVENTS, asks_for_usage=asks_for_usage))
    yield _line(f"an event, {title}, ns", [figure(cost / EVENTS) for cost in costs], EVENT_TARGET)


def _nanoseconds(setup: Setup, call: Call) -> list[float]:
    """A call's CPU time with no scanning, and what ours and njs add to it."""
    samples: dict[Reader, list[float]] = {reader: [] for reader in Reader}
    chance = random.Random(0)
    with running(setup, call) as gateway:
        for reader in Reader:
            gateway.send(reader)
        for _ in range(setup.rounds(ROUNDS)):
            for reader in chance.sample(list(Reader), len(Reader)):
                before = cpu_nanoseconds(gateway.server.pid)
                gateway.send(reader)
                samples[reader].append(cpu_nanoseconds(gateway.server.pid) - before)
    baseline = samples.pop(Reader.NONE)
    return [median(baseline), *(added_to(baseline, costs) for costs in samples.values())]


def _memory(title: str, make: Callable[[], Call], setup: Setup) -> Iterator[Line]:
    call = make()
    baseline, *others = (_growth(setup, call, reader) for reader in Reader)
    sizes = [figure(size / 1e3) for size in (baseline, *(each - baseline for each in others))]
    yield _line(f"memory, {len(call.body) / 1e6:.0f} MB {title}, kB", sizes, MEMORY_TARGET)


def _growth(setup: Setup, call: Call, reader: Reader) -> int:
    with running(setup, call, KEEP_MEMORY) as gateway:
        before = anonymous_bytes(gateway.server.pid)
        gateway.send(reader)
        return anonymous_bytes(gateway.server.pid) - before


def _scanner(_: Setup) -> Iterator[Line]:
    cargo = ["cargo", "run", "--quiet", "--locked", "--release", f"--manifest-path={MANIFEST}"]
    command = [*cargo, "--example=throughput"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    figures = dict(line.split() for line in output.splitlines())
    for name, (title, target) in SCANNER_LINES.items():
        yield _line(f"scanner alone: {title}", ["-", figures[name], "-"], target)


def _line(title: str, figures: Sequence[str], target: str) -> Line:
    columns = dict(zip(("no scanning", "ours", "the njs way"), figures, strict=True))
    return {"a reply": title, **columns, "our target": target}


_huge_stream = partial(calls.stream, HUGE_BYTES // EVENT_BYTES)
ROWS: dict[str, Callable[[Setup], Iterator[Line]]] = {
    "chat": partial(_speed, "a chat reply", calls.chat),
    "embeddings": partial(_speed, "an embeddings reply", calls.embeddings),
    "event": partial(_event, "usage asked for", asks_for_usage=True),
    "event-withheld": partial(_event, "usage withheld", asks_for_usage=False),
    "memory-plain": partial(_memory, "plain", partial(calls.chat, HUGE_BYTES)),
    "memory-stream": partial(_memory, "streamed", partial(_huge_stream, asks_for_usage=True)),
    "memory-withheld": partial(
        _memory, "streamed, usage withheld", partial(_huge_stream, asks_for_usage=False)
    ),
    "scanner": _scanner,
}


def _measure(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    for row in rows:
        yield from ROWS[row](setup)


LLM = Table(
    "llm",
    "Reading a language model's usage",
    f"""One nginx process before an upstream on loopback, with `proxy_buffering off` and a buffer of
    {PLAIN_BUFFER} for plain replies and {STREAM_BUFFER} for streams. The first column is proxying
    alone. The next two are what each way adds to it, and a speed is the reply's size divided by
    that time. Times are nginx's CPU time: the variants take turns, and each figure is the median
    over the rounds. A stream has {EVENTS:,} events of {EVENT_BYTES} bytes, each in its own chunk,
    sent without a pause. Memory is the peak growth of a new process's anonymous memory during one
    call. Every call's body and usage are checked. njs collects a plain reply for `JSON.parse`. It
    splits a stream into events and parses only the one with the usage, so unlike ours it cannot
    bill a client that leaves early. The scanner alone runs outside nginx, and shows its quickest
    round.""",
    list(ROWS),
    _measure,
)
