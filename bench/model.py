"""The terms that rows, measurements and the report share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path


class BenchError(Exception):
    """A run that cannot give a true figure."""


class Variant(Enum):
    """Whose limits a location uses. The values are equally long, so that requests are."""

    NONE = "n"
    STOCK = "s"
    OURS = "o"

    @property
    def path(self) -> str:
        return f"/{self.value}"


@dataclass(frozen=True)
class Limits:
    """Directives for the `http` block and for the variant's location."""

    http: str = ""
    location: str = ""
    status: int = 200
    """The status of every measured request."""


@dataclass(frozen=True)
class Workload:
    """The limits to compare, and the keys that they are asked about."""

    limits: Mapping[Variant, Limits]
    keys: int = 1
    warm_passes: int = 1
    """How many times each key is requested before measuring."""
    keys_live_seconds: float = float("inf")
    """How long the warm-up keeps every key in its zone."""


@dataclass(frozen=True)
class Build:
    """An nginx binary and, unless stock is measured alone, the module built for it."""

    nginx: Path
    module: Path | None

    def variants(self, workload: Workload) -> dict[Variant, Limits]:
        """The variants that this build can run, the baseline first."""
        limits = {Variant.NONE: Limits(), **workload.limits}
        if self.module is None:
            limits.pop(Variant.OURS, None)
        return limits


@dataclass(frozen=True)
class Costs:
    """A request's cost with no limit, and what each variant adds to it."""

    baseline: float
    added: Mapping[Variant, float]


@dataclass(frozen=True)
class Row:
    """One line of the report."""

    name: str
    title: str
    measure: Callable[[Build, Workload], Costs]
    workload: Workload
