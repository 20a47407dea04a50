"""The kinds of download whose pace is measured."""

import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from .curl import Downloads, download
from .gate import Gate
from .site import Site

OUTSIDE_RANGE = 1000
# About what gzip leaves of random hexadecimal digits. It sets only how long a case lasts.
COMPRESSED_SHARE = 0.58


@dataclass(frozen=True)
class Case:
    location: str
    tls: bool = False
    http2: bool = False
    """The downloads then share connections."""
    is_range: bool = False

    @property
    def title(self) -> str:
        traits = {"range": self.is_range, "TLS": self.tls, "HTTP/2": self.http2}
        return ", ".join([self.location, *(name for name, holds in traits.items() if holds)])

    def prepare(self, site: Site, key: str, count: int, total: int) -> Callable[[], Downloads]:
        """Publishes a file, and gives what fetches about `total` bytes in `count` downloads."""
        is_gzip, is_cached = self.location == "gzip", self.location == "cached"
        size = round(total / count / (COMPRESSED_SHARE if is_gzip else 1))
        margin = OUTSIDE_RANGE if self.is_range else 0
        content = random.Random(key).randbytes(size // 2 + margin).hex().encode()
        body = content[margin : len(content) - margin]
        site.publish(key, content)

        path = f"/{self.location}/{key}"
        options = ["--http2"] if self.http2 else ["--http1.1", "--parallel-immediate"]
        reply = f"{206 if self.is_range else 200} HTTP/{2 if self.http2 else 1.1}"
        if self.is_range:
            options += ["--range", f"{margin}-{margin + len(body) - 1}"]
        if is_gzip:
            options.append("--compressed")
            reply += " gzip"
        if is_cached:
            # A request without a key is not paced.
            download(site.url(path), 1, content, reply="200 HTTP/1.1 MISS")
            reply += " HIT"

        def fetch() -> Downloads:
            gate = Gate(count)
            url = site.url(f"{path}?key={key}&gate={gate.port}", tls=self.tls)
            with ThreadPoolExecutor(1) as pool:
                opened = pool.submit(gate.open_when_full)
                return replace(download(url, count, body, options, reply), began=opened.result())

        return fetch


CASES = (
    Case("static"),
    Case("sendfile"),
    Case("buffered"),
    Case("unbuffered"),
    Case("cached"),
    Case("gzip"),
    Case("sendfile", is_range=True),
    Case("static", tls=True),
    Case("static", tls=True, http2=True),
    Case("buffered", tls=True, http2=True),
    Case("unbuffered", tls=True, http2=True),
    Case("cached", tls=True, http2=True),
)
