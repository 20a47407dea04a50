"""Formats results as Markdown tables, a line at a time."""

import os
import platform
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from .model import Costs, Line, Setup, Table, Variant
from .server import describe

PAGE_WIDTH = 100
TITLE_WIDTH = 50
FIGURE_WIDTH = 7


def heading(setup: Setup) -> str:
    version = describe(setup.nginx).splitlines()[0].removeprefix("nginx version: ")
    machine = f"{_processor()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
    return f"{version} on {machine}" + (". A quick run: few rounds." if setup.quick else "")


def table(about: Table, lines: Iterable[Line]) -> Iterator[str]:
    method = textwrap.fill(" ".join(about.method.split()), PAGE_WIDTH, break_on_hyphens=False)
    yield f"\n### {about.title}\n\n{method}\n"
    for number, line in enumerate(lines):
        widths = [TITLE_WIDTH, *(max(FIGURE_WIDTH, len(name)) for name in list(line)[1:])]
        if number == 0:
            yield _cells(line.keys(), widths)
            yield _cells(["-" * TITLE_WIDTH, *(":".rjust(n, "-") for n in widths[1:])], widths)
        yield _cells(line.values(), widths)


def figure(value: float | None, decimals: int = 0) -> str:
    return "-" if value is None else f"{value:,.{decimals}f}"


def ratio(value: float | None, other: float | None) -> str:
    """A cost that is lost in the noise may come out below zero, and gives no ratio."""
    return f"{value / other:.2f}" if value and other and min(value, other) > 0 else "-"


def costs_line(setup: Setup, title: str, costs: Costs) -> Line:
    stock, ours, lua = (costs.added.get(v) for v in (Variant.STOCK, Variant.OURS, Variant.LUA))
    line = {
        "a request": title,
        "no limit": figure(costs.baseline),
        "stock adds": figure(stock),
        "ours adds": figure(ours),
        "ours / stock": ratio(ours, stock),
    }
    if setup.lua_library:
        line |= {"Lua adds": figure(lua), "ours / Lua": ratio(ours, lua)}
    return line


def _cells(cells: Iterable[str], widths: list[int]) -> str:
    title, *figures = cells
    padded = (text.rjust(width) for text, width in zip(figures, widths[1:], strict=True))
    return f"| {' | '.join([title.ljust(widths[0]), *padded])} |"


def _processor() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()
