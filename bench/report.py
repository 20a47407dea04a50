"""Formats results as a Markdown table, a line at a time."""

import os
import platform
import re
from pathlib import Path

from .model import Build, Costs, Row, Variant
from .server import describe

HEADINGS = ("no limit", "stock adds", "ours adds", "ours / stock")
TITLE_WIDTH = 44
FIGURE_WIDTH = max(map(len, HEADINGS))


def heading(build: Build) -> str:
    version = describe(build.nginx).splitlines()[0].removeprefix("nginx version: ")
    return "\n".join(
        [
            f"{version} on {_processor()}, {os.cpu_count()} cores",
            "",
            _cells("per request", *HEADINGS),
            _cells("-" * TITLE_WIDTH, *(":".rjust(FIGURE_WIDTH, "-") for _ in HEADINGS)),
        ]
    )


def line(row: Row, costs: Costs) -> str:
    stock, ours = costs.added.get(Variant.STOCK), costs.added.get(Variant.OURS)
    ratio = f"{ours / stock:.2f}" if ours is not None and stock and stock > 0 else "-"
    figures = ("-" if cost is None else f"{cost:,.0f}" for cost in (costs.baseline, stock, ours))
    return _cells(row.title, *figures, ratio)


def _cells(title: str, *figures: str) -> str:
    cells = [title.ljust(TITLE_WIDTH), *(figure.rjust(FIGURE_WIDTH) for figure in figures)]
    return f"| {' | '.join(cells)} |"


def _processor() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()
