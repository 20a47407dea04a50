"""The terms that tables, measurements and the report share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

PASSED = 200
REFUSED = 503


class BenchError(Exception):
    """A run that cannot give a true figure."""


class Variant(Enum):
    """Whose limits a location uses. The values are equally long, so that requests are."""

    NONE = "n"
    STOCK = "s"
    OURS = "o"
    LUA = "l"

    def __str__(self) -> str:
        return self.name.lower()

    @property
    def label(self) -> str:
        return {Variant.NONE: "no limit", Variant.LUA: "Lua"}.get(self, str(self))

    @property
    def path(self) -> str:
        return f"/{self.value}"

    @property
    def proof_path(self) -> str:
        """Sorts after every measured path, so that nginx finds each of those as quickly."""
        return f"/verify/{self.value}"


LIMITERS = (Variant.STOCK, Variant.OURS, Variant.LUA)


@dataclass(frozen=True)
class Limits:
    """One variant's directives, and what it must answer."""

    http: str = ""
    location: str = ""
    proof: str = ""
    """Directives for a second location, which refuses a key only if the first has charged it."""
    proof_requests: int = 1
    """How many requests that refusal may take."""
    status: int = PASSED
    """The status of every measured request."""
    idle_key_bytes: int = 0
    """Set where keys outlive their debt, so that only the memory they take shows them."""
    api: bool = False
    """Whether the configuration has `limit_traffic_api`."""


@dataclass(frozen=True)
class Workload:
    """The limits to compare, and the keys that they are asked about."""

    title: str
    limits: Mapping[Variant, Limits]
    keys: int = 1
    """Each is requested once before measuring."""
    flood: bool = False
    """Whether every measured request has a key never seen before."""


@dataclass(frozen=True)
class Setup:
    """What the command line asks for."""

    nginx: Path
    module: Path
    cli: Path | None
    lua_library: Path | None
    profiles: Path | None
    quick: bool

    def variants(self, workload: Workload) -> dict[Variant, Limits]:
        """The variants that can run, the baseline first."""
        limits = {Variant.NONE: Limits(), **workload.limits}
        if self.lua_library is None:
            limits.pop(Variant.LUA, None)
        return limits

    def rounds(self, full: int) -> int:
        return max(1, full // 5) if self.quick else full


@dataclass(frozen=True)
class Costs:
    """A request's cost with no limit, and what each variant adds to it."""

    baseline: float
    added: Mapping[Variant, float]


Line = dict[str, str]
"""A table's cells, by heading."""


@dataclass(frozen=True)
class Table:
    """A group of rows that share a method and headings."""

    name: str
    title: str
    method: str
    rows: Sequence[str]
    measure: Callable[[Setup, Sequence[str]], Iterator[Line]]
    """Takes the rows that were chosen."""
