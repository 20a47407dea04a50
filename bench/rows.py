"""The tables of the report, and the choice of rows among them."""

from collections.abc import Sequence

from .model import BenchError, Table
from .tables.adaptive import ADAPTIVE
from .tables.bandwidth import BANDWIDTH
from .tables.core import CORE
from .tables.features import CPU, INSTRUCTIONS
from .tables.flood import BANNED, LATENCY, PASSING
from .tables.keys import KEYS
from .tables.lists import LISTS
from .tables.llm import LLM
from .tables.memory import MEMORY
from .tables.networks import NETWORKS
from .tables.queue import QUEUE
from .tables.replay import REPLAY
from .tables.rules import RULES, SWAP
from .tables.store import STORE
from .tables.workers import WORKERS

TABLES = (
    INSTRUCTIONS,
    CPU,
    KEYS,
    MEMORY,
    WORKERS,
    STORE,
    RULES,
    LISTS,
    SWAP,
    QUEUE,
    ADAPTIVE,
    BANNED,
    PASSING,
    LATENCY,
    NETWORKS,
    LLM,
    BANDWIDTH,
    REPLAY,
    CORE,
)


def listing() -> str:
    return "\n".join(f"  {table.name}: {' '.join(table.rows)}" for table in TABLES)


def choose(names: Sequence[str]) -> list[tuple[Table, list[str]]]:
    """A name is TABLE, TABLE/ROW, or ROW in every table that has it. No name chooses all."""
    known = {name for table in TABLES for row in table.rows for name in _names(table, row)}
    for name in names:
        if name not in known:
            raise BenchError(f'unknown row "{name}". Give TABLE, TABLE/ROW or ROW:\n{listing()}')
    wanted = set(names) or known
    chosen = [(each, [row for row in each.rows if _names(each, row) & wanted]) for each in TABLES]
    return [(table, rows) for table, rows in chosen if rows]


def _names(table: Table, row: str) -> set[str]:
    names = {table.name, f"{table.name}/{row}"}
    # A table's name chooses that table alone, even if another has a row of that name.
    return names if any(row == each.name for each in TABLES) else names | {row}
