"""Runs the criterion benchmarks of `bench/core`, and sums them up."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..model import Line, Setup, Table
from ..report import figure, ratio

MANIFEST = Path(__file__).parents[1] / "core/Cargo.toml"
TITLES = {"1": "one key", "10k": "10,000 keys", "1m": "1,000,000 keys"}
QUICK = ("--warm-up-time", "0.1", "--measurement-time", "0.4")


def _measure(setup: Setup, rows: Sequence[str]) -> Iterator[Line]:
    for row in rows:
        nanoseconds = _medians(setup, row)
        yield {
            "a decision": TITLES[row],
            "governor": figure(nanoseconds["governor"]),
            "our rate": figure(nanoseconds["rate"]),
            "our rate / governor": ratio(nanoseconds["rate"], nanoseconds["governor"]),
            "our rate, by Throttle": figure(nanoseconds["throttle"]),
            "our quota": figure(nanoseconds["quota"]),
        }


def _medians(setup: Setup, group: str) -> dict[str, float]:
    cargo = ["cargo", "bench", "--quiet", "--locked", f"--manifest-path={MANIFEST}"]
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(
            [*cargo, "--", f"^{group}/", *(QUICK if setup.quick else ())],
            env={**os.environ, "CRITERION_HOME": directory},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return {
            estimates.parts[-3]: json.loads(estimates.read_text())["median"]["point_estimate"]
            for estimates in Path(directory, group).glob("*/new/estimates.json")
        }


CORE = Table(
    "core",
    "The core crate, ns",
    """Criterion's median for one passing decision through the public API, on one thread, for a key
    drawn at random. Beside it is the keyed limiter of the `governor` crate, which serves one
    process and grows as it needs. Both hash the key and read a clock each time: `governor` the
    processor's counter, ours `CLOCK_MONOTONIC`.""",
    list(TITLES),
    _measure,
)
