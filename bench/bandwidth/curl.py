"""Fetches one address many times at once, checks the replies, and times their ends."""

import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..model import BenchError

CURL = ("curl", "--disable", "--silent", "--noproxy", "*", "--insecure", "--max-time", "60")
# Unlike the standard output, this is not buffered, so a line's arrival marks its download's end.
REPORT = (
    "%{stderr}%{errormsg}|%{size_download}|"
    "%{http_code} HTTP/%{http_version} %header{content-encoding} %header{x-cache}\n"
)
PLAIN_REPLY = "200 HTTP/1.1"


@dataclass(frozen=True)
class Downloads:
    began: float
    ends: Sequence[float]
    size: int
    """The bytes of all the bodies, before they are decompressed."""

    @property
    def seconds(self) -> float:
        return max(self.ends) - self.began

    @property
    def rate(self) -> float:
        return self.size / self.seconds

    @property
    def spread(self) -> float:
        """The time from the first end to the last, as a share of the whole time."""
        return (max(self.ends) - min(self.ends)) / self.seconds


def download(
    url: str,
    count: int,
    body: bytes | None,
    options: Sequence[str] = ("--parallel-immediate",),
    reply: str = PLAIN_REPLY,
) -> Downloads:
    """Each download must give `body`. With None, curl checks the length and keeps nothing.

    `reply` is the status and the protocol, then any encoding and any status of the cache.
    """
    with TemporaryDirectory() as directory:
        files = [Path(directory, str(number)) for number in range(count)]
        command = [*CURL, "--no-progress-meter", "--write-out", REPORT, *options]
        command += ["--parallel", "--parallel-max", str(count)]
        for file in files:
            command += [url, "--output", os.devnull if body is None else str(file)]
        began = time.monotonic()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as curl:
            lines = [(time.monotonic(), line) for line in curl.stderr or ()]
        if len(lines) != count or any(line.count("|") != REPORT.count("|") for _, line in lines):
            raise BenchError(f"{url}: curl wrote {[line for _, line in lines[:3]]}")
        size = sum(_checked_size(url, line, reply) for _, line in lines)
        if body is not None and any(file.read_bytes() != body for file in files):
            raise BenchError(f"{url}: a body is not the one that was served")
    return Downloads(began, [end for end, _ in lines], size)


def _checked_size(url: str, line: str, expected: str) -> int:
    error, size, reply = line.split("|")
    if error or reply.split() != expected.split():
        raise BenchError(f'{url}: expected "{expected}", and got "{error or reply.strip()}"')
    return int(size)
