"""Prints the package's copyright file: the notices that go with a built module."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

PACKAGED = ("--package=ngx_http_limit_traffic_module", "--package=limit-traffic")
NOTICE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice|authors", re.IGNORECASE)
APACHE_TERMS = re.compile(
    r" *Apache License\s+Version 2\.0, January 2004.*?END OF TERMS AND CONDITIONS", re.DOTALL
)
APACHE_POINTER = "The Apache License 2.0 is in /usr/share/common-licenses/Apache-2.0."
NOT_FROM_CRATES = """\
The module is compiled with nginx's headers (BSD-2-Clause; see
/usr/share/doc/nginx/copyright). It and limit-traffic hold parts of Rust's
standard library (MIT OR Apache-2.0, copyright The Rust Project Developers)
and these crates:
"""


@dataclass(frozen=True, order=True)
class Crate:
    title: str
    license: str
    authors: str
    directory: Path


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], text=True)


def dependencies(*selection: str) -> list[Crate]:
    """The crates from outside the workspace that `cargo tree` selects on this machine."""
    tree = cargo("tree", "--prefix=none", *selection)
    selected = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version=1", "--all-features"))
    return sorted(
        Crate(
            title,
            package["license"] or "none stated",
            ", ".join(package["authors"]),
            Path(package["manifest_path"]).parent,
        )
        for package in metadata["packages"]
        if (title := f"{package['name']} v{package['version']}") in selected
        and package["id"] not in metadata["workspace_members"]
    )


def notices(crate: Crate) -> list[str]:
    files = [
        path
        for path in sorted(crate.directory.rglob("*"))
        if path.is_file() and path.suffix != ".rs" and NOTICE_FILE.match(path.name)
        # A crate that also offers the GPL is used under its other licence, as deny.toml demands.
        if "GPL" not in path.name
    ]
    texts = [APACHE_TERMS.sub(APACHE_POINTER, path.read_text("utf-8")).strip() for path in files]
    return texts or [f"Published under {crate.license}, with no notice, by {crate.authors}."]


def print_copyright() -> None:
    print("ngx_http_limit_traffic_module", Path("LICENSE").read_text(), NOT_FROM_CRATES, sep="\n\n")
    holders: dict[str, list[str]] = {}
    for crate in dependencies(*PACKAGED, "--no-default-features", "--edges=normal,no-proc-macro"):
        print(f"  {crate.title}: {crate.license}")
        for text in dict.fromkeys(notices(crate)):
            holders.setdefault(text, []).append(crate.title)
    print(f"\n{APACHE_POINTER}")
    for text, titles in holders.items():
        print("", "=" * 79, *titles, "", text, sep="\n")


if __name__ == "__main__":
    print_copyright()
