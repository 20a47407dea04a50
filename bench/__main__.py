"""Prints what a limit adds to a request: stock nginx's and ours, side by side."""

import argparse
import signal
import subprocess
import sys
from pathlib import Path

from . import report, rows
from .model import BenchError, Setup
from .server import lua_modules


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f'no such file: "{text}"')
    return Path(text).resolve()


def lua_library(text: str) -> Path:
    """Takes a checkout, or the directory that the library is installed in."""
    for directory in (Path(text, "lib"), Path(text)):
        if (directory / "resty/limit/req.lua").is_file():
            return directory.resolve()
    raise argparse.ArgumentTypeError(f'no resty/limit/req.lua in "{text}" or its lib')


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench",
        description=__doc__,
        epilog=f"tables and their rows:\n{rows.listing()}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--nginx", type=existing_file, required=True, help="the nginx binary")
    parser.add_argument("--module", type=existing_file, required=True, help="built for that nginx")
    parser.add_argument("--cli", type=existing_file, help="limit-traffic, for the table replay")
    parser.add_argument("--lua", type=lua_library, help="a copy of lua-resty-limit-traffic")
    parser.add_argument("--profiles", type=Path, help="a directory to keep callgrind's profiles in")
    parser.add_argument("--quick", action="store_true", help="a fifth of the rounds")
    parser.add_argument("rows", nargs="*", help="TABLE, TABLE/ROW or ROW; all by default")
    return parser.parse_args()


def main() -> None:
    given = parse_arguments()
    setup = Setup(given.nginx, given.module, given.cli, given.lua, given.profiles, given.quick)
    # Unwinding stops the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        chosen = rows.choose(given.rows)
        if setup.lua_library:
            lua_modules(setup.nginx)
        print(report.heading(setup), flush=True)
        for table, names in chosen:
            for text in report.table(table, table.measure(setup, names)):
                print(text, flush=True)
    except (BenchError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


if __name__ == "__main__":
    main()
