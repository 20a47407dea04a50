"""A rules file of any size, and requests that each match a known rule of it.

One rule gives every user a rate. The others are quotas in one group: half name a customer, and the
rest a network, the start of a user agent, or a tier with a model.
"""

import json
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address

from .limits import AMPLE_BURST

HEADERS = {
    "user": "X-User",
    "tier": "X-Tier",
    "model": "X-Model",
    "agent": "User-Agent",
    "ip": "X-Real-IP",
}
UNMATCHED = {"tier": "free", "model": "small", "agent": "Mozilla/5.0 (X11)", "ip": "192.0.2.1"}
ALGORITHMS = ("fixed", "aligned", "sliding")
SMALLEST_QUOTA = 1_000_000_000
EVERYONE = {
    "name": "everyone",
    "per": ["user"],
    "limits": [{"rate": "100r/s", "burst": AMPLE_BURST, "nodelay": True}],
}


@dataclass(frozen=True)
class RuleSet:
    size: int
    edition: int = 0
    """Each edition has other limits."""

    @property
    def numbers(self) -> range:
        """Those of the quota rules."""
        return range(1, self.size)

    def limit(self, number: int) -> int:
        """No two are the same, so a limit in a reply tells which rule applied."""
        return SMALLEST_QUOTA + self.edition * self.size + number

    def text(self) -> str:
        return json.dumps({"rules": [EVERYONE, *map(self._rule, self.numbers)]}, indent=1)

    def _rule(self, number: int) -> dict[str, object]:
        algorithm = ALGORITHMS[number % len(ALGORITHMS)]
        return {
            "name": f"rule-{number}",
            "group": "plans",
            "when": _patterns_and_values(number)[0],
            "per": ["user"],
            "limits": [{"limit": self.limit(number), "window": "1d", "algorithm": algorithm}],
        }


def zone(name: str) -> str:
    """The directive for a zone that reads the file NAME.json."""
    attributes = " ".join(
        f"{attribute} $http_{header.lower().replace('-', '_')};"
        for attribute, header in HEADERS.items()
    )
    return f"limit_traffic_rules_zone zone={name}:10m file={name}.json {{ {attributes} }}"


def request(path: str, number: int) -> bytes:
    values = {**UNMATCHED, "user": f"user-{number:05}", **_patterns_and_values(number)[1]}
    headers = "".join(f"{HEADERS[attribute]}: {value}\r\n" for attribute, value in values.items())
    return f"GET {path} HTTP/1.1\r\nHost: b\r\n{headers}\r\n".encode()


def _patterns_and_values(number: int) -> tuple[dict[str, str], dict[str, str]]:
    """What a rule asks for, and attributes that match it and no other."""
    match number % 10:
        case 1 | 2:
            network = IPv4Address("10.0.0.0") + (number << 8)
            length = (24, 26, 28, 30)[number % 4]
            return {"ip": f"{network}/{length}"}, {"ip": str(network + 1)}
        case 3:
            site = IPv6Address("2001:db8::") + (number << 80)
            return {"ip": f"{site}/48"}, {"ip": str(site + 1)}
        case 4:
            product = f"{('bot', 'crawler', 'partner-sdk')[number % 3]}-{number}/"
            return {"agent": f"{product}*"}, {"agent": f"{product}2.1 (Linux)"}
        case 5:
            plan = {"tier": f"tier-{number % 7}", "model": f"model-{number:05}"}
            return plan, plan
        case _:
            customer = {"user": f"customer-{number:05}"}
            return customer, customer
