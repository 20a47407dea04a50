"""Prints what a limit adds to a request: stock nginx's and ours, side by side."""

import argparse
import subprocess
import sys
from pathlib import Path

from . import report
from .model import BenchError, Build
from .rows import ROWS


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f'no such file: "{text}"')
    return Path(text).resolve()


def main() -> None:
    rows = {row.name: row for row in ROWS}
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("--nginx", type=existing_file, required=True, help="the nginx binary")
    parser.add_argument("--module", type=existing_file, help="without it, stock is measured alone")
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(rows)}; all by default")
    arguments = parser.parse_args()
    for name in arguments.rows:
        if name not in rows:
            parser.error(f'unknown row "{name}": choose from {", ".join(rows)}')

    build = Build(arguments.nginx, arguments.module)
    try:
        print(report.heading(build), flush=True)
        for row in (rows[name] for name in arguments.rows or rows):
            print(report.line(row, row.measure(build, row.workload)), flush=True)
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
