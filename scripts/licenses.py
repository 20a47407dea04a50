"""Checks the dependencies' licences, or prints the notices that go with a built module."""

import argparse
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# Each asks for no more than a notice, so the module as a whole stays under its own licence.
ALLOWED = {
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "MIT-0",
    "Unicode-3.0",
    "Zlib",
}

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


def is_allowed(expression: str) -> bool:
    """Whether an SPDX expression can be met with the allowed licences alone.

    >>> is_allowed("GPL-3.0 OR MIT"), is_allowed("(GPL-3.0 OR MIT) AND ISC")
    (True, True)
    >>> is_allowed("GPL-3.0 AND MIT"), is_allowed("(ISC OR MIT) AND GPL-3.0"), is_allowed("")
    (False, False, False)
    """

    def stand_in(group: re.Match[str]) -> str:
        return "MIT" if is_allowed(group[1]) else "refused"

    while (flatter := re.sub(r"\(([^()]*)\)", stand_in, expression)) != expression:
        expression = flatter
    return any(
        all(name.strip() in ALLOWED for name in choice.split(" AND "))
        for choice in re.split(" OR |/", expression)
    )


def check() -> None:
    crates = dependencies("--workspace", "--all-features")
    if refused := [crate for crate in crates if not is_allowed(crate.license)]:
        lines = "".join(f"\n  {crate.title}: {crate.license}" for crate in refused)
        sys.exit(f"error: these licences are not allowed by {sys.argv[0]}:{lines}")


def notices(crate: Crate) -> list[str]:
    files = [
        path
        for path in sorted(crate.directory.rglob("*"))
        if path.is_file() and path.suffix != ".rs" and NOTICE_FILE.match(path.name)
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
    commands = {"check": check, "copyright": print_copyright}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    commands[parser.parse_args().command]()
