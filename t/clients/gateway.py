"""The nginx that official.t has started, as its API shows it."""

import json
import os
import re
import time
import unittest
import urllib.request
import uuid
from collections.abc import Callable

# Only a failing test waits this many seconds. It is short enough for the failure to be reported.
PATIENCE = 5

_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def address(name: str) -> tuple[str, int]:
    return "127.0.0.1", int(os.environ[f"{name}_PORT"])


def authority(name: str) -> str:
    return "{}:{}".format(*address(name))


def new_key() -> str:
    return uuid.uuid4().hex


def _get(route: str) -> str:
    with _opener.open(f"http://{authority('HTTP1')}/limits/{route}", timeout=PATIENCE) as response:
        return response.read().decode()


def _tokens_used(key: str) -> int:
    return json.loads(_get(f"v1/zones/tokens/keys?key={key}"))["limits"][0]["used"]


def _all_refusals() -> int:
    samples = re.findall(r'^limit_traffic_requests_total.*"rejected"} (\d+)', _get("metrics"), re.M)
    return sum(map(int, samples))


class GatewayTest(unittest.TestCase):
    def setUp(self) -> None:
        self.start_over()

    def start_over(self) -> None:
        """Takes a key that has used nothing, and counts refusals from now."""
        self.key = new_key()
        self._earlier_refusals = _all_refusals()

    def refusals(self) -> int:
        return _all_refusals() - self._earlier_refusals

    def assert_billed(self, tokens: int) -> None:
        # A client can have its whole reply a moment before nginx settles the call.
        deadline = time.monotonic() + PATIENCE
        while _tokens_used(self.key) != tokens and time.monotonic() < deadline:
            time.sleep(0.002)
        self.assertEqual(_tokens_used(self.key), tokens)

    def repeat_until_refused(self, call: Callable[[], object]) -> object:
        """Returns the last call's result. On a busy machine a brief window can end between two."""
        for _ in range(5):
            result = call()
            if self.refusals():
                return result
        raise AssertionError("no call was refused")
