"""Makes up banned networks, and client addresses inside and outside them."""

import random
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from itertools import accumulate


@dataclass(frozen=True)
class Family:
    name: str
    address: Callable[[int], IPv4Address | IPv6Address]
    bits: int
    unicast: tuple[int, int]
    """The first address in use, and the one after the last."""
    weights: Mapping[int, int]
    """How common the bans of each prefix length are."""
    bytes_per_ban: int
    """The documented size."""


IPV4 = Family(
    "IPv4",
    IPv4Address,
    32,
    (1 << 24, 224 << 24),
    # Short prefixes are rare, or they would cover every address.
    {length: 2 ** (min(length, 22) - 12) for length in range(12, 33)},
    100,
)
IPV6 = Family("IPv6", IPv6Address, 128, (1 << 125, 1 << 126), dict.fromkeys(range(32, 129), 1), 200)


class BannedNetworks:
    """The same networks in every run. Some lie within others."""

    def __init__(self, family: Family, count: int) -> None:
        self._family = family
        self._chance = random.Random(0)
        lengths, weights = list(family.weights), list(accumulate(family.weights.values()))
        # Each is its first address and its size.
        networks: dict[tuple[int, int], str] = {}
        while len(networks) < count:
            (length,) = self._chance.choices(lengths, cum_weights=weights)
            size = 1 << (family.bits - length)
            first = self._chance.randrange(*family.unicast) // size * size
            networks[first, size] = f"{family.address(first)}/{length}"
        self.keys = list(networks.values())
        self._networks = sorted(networks)
        self._firsts = [first for first, _ in self._networks]
        self._furthest_ends = list(accumulate(map(sum, self._networks), max))

    def inside(self, count: int) -> list[str]:
        """Banned addresses, each of another network."""
        return [
            str(self._family.address(first + self._chance.randrange(size)))
            for first, size in self._chance.sample(self._networks, count)
        ]

    def anywhere(self, count: int) -> list[str]:
        """Addresses that no ban covers."""
        return self._uncovered(count, lambda: self._chance.randrange(*self._family.unicast))

    def beside(self, count: int) -> list[str]:
        """Addresses that no ban covers, but that differ from one only in its prefix's last bit."""

        def draw() -> int:
            first, size = self._chance.choice(self._networks)
            return (first ^ size) + self._chance.randrange(size)

        return self._uncovered(count, draw)

    def _uncovered(self, count: int, draw: Callable[[], int]) -> list[str]:
        addresses: list[str] = []
        while len(addresses) < count:
            number = draw()
            earlier = bisect_right(self._firsts, number)
            if not earlier or self._furthest_ends[earlier - 1] <= number:
                addresses.append(str(self._family.address(number)))
        return addresses
