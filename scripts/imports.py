"""Checks that within each crate no two files, and no two directories, import each other.

Usage: imports.py [SRC_DIRECTORY...], by default every crate's src/ and the module's.

An import points at the file that defines the item, through any re-exports. `mod` and `pub use`
lines are not imports, and code under `#[cfg(test)]` is exempt. A directory counts as one module,
which is compared with the files and directories beside it. Only paths are read, so a call of a
method that another file adds to a type is not seen.

It also caps `inline(always)` outside the core crate, where speed should come from the design.
"""

from __future__ import annotations

import re
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parent.parent
MOST_FORCED_INLINES = 8

TOKEN = re.compile(
    r"""
    (?P<comment> //[^\n]* )
  | (?P<block> /\* )
  | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes)
  | [bc]?"(?:\\.|[^"\\])*"
  | b?'(?:\\.[^']*|[^'\\])'
  | (?:r\#|')?\w+ | :: | \.\. | \S
    """,
    re.VERBOSE | re.DOTALL,
)
COMMENT_EDGE = re.compile(r"/\*|\*/")
TEST_ONLY = re.compile(r"cfg\((test|all\(([^(),]+,|\w+\([^()]*\),)*test(,.*)?\))\)")
DEFINERS = {"const", "enum", "fn", "static", "struct", "trait", "type", "union"}
OPENERS, CLOSERS = {"(", "[", "{"}, {")", "]", "}"}

Tokens = deque[str]
RustPath = tuple[str, ...]
# For each importer and what it imports, one path that shows it.
Graph = dict[str, dict[str, str]]


def tokenize(text: str) -> Tokens:
    """The tokens of Rust source, without comments. A literal is one token."""
    tokens: Tokens = deque()
    position = 0
    while match := TOKEN.search(text, position):
        position = match.end()
        depth = int(match["block"] is not None)
        while depth and (edge := COMMENT_EDGE.search(text, position)):
            position = edge.end()
            depth += 1 if edge[0] == "/*" else -1
        if not match["comment"] and not match["block"]:
            tokens.append(match[0].removeprefix("r#") if match["hashes"] is None else match[0])
    return tokens


def peek(tokens: Tokens, offset: int = 0) -> str:
    return tokens[offset] if offset < len(tokens) else ""


def take_group(tokens: Tokens) -> Tokens:
    """Takes the bracket that `tokens` start with, and returns what is inside it."""
    inside: Tokens = deque()
    tokens.popleft()
    depth = 1
    while tokens:
        token = tokens.popleft()
        depth += (token in OPENERS) - (token in CLOSERS)
        if not depth:
            break
        inside.append(token)
    return inside


def skip_item(tokens: Tokens) -> None:
    """Takes an item, a statement or a field."""
    ends = {";", ","}
    while tokens:
        if tokens[0] in DEFINERS | {"impl", "let"}:
            # From here on, a comma may be one between generic parameters.
            ends = {";"}
        if tokens[0] in OPENERS:
            is_body = tokens[0] == "{"
            take_group(tokens)
            if is_body:
                return
        elif tokens.popleft() in ends:
            return


def take_use_tree(tokens: Tokens, path: RustPath = ()) -> Iterator[tuple[str, RustPath]]:
    """Takes what follows `use`, and yields each name that it binds, or `*`, with its path."""
    name = ""
    while tokens and (token := peek(tokens)) not in {",", ";"}:
        if token == "{":
            group = take_group(tokens)
            while group:
                yield from take_use_tree(group, path)
            path = ()
            continue
        tokens.popleft()
        if token == "as":
            name = tokens.popleft()
        elif token == "*":
            name = token
        elif not path or token not in {"::", "self"}:
            path += (token,)
    if tokens:
        tokens.popleft()
    if path:
        yield name or path[-1], path


@dataclass(eq=False)
class Module:
    file: str
    # Where the files of its children are.
    directory: PurePosixPath
    parent: Module | None
    children: dict[str, Module] = field(default_factory=dict)
    # The file of each item, which is another only for an exported macro.
    items: dict[str, str] = field(default_factory=dict)
    bindings: dict[str, list[RustPath]] = field(default_factory=dict)
    mentions: list[RustPath] = field(default_factory=list)

    def root(self) -> Module:
        return self.parent.root() if self.parent else self

    def walk(self) -> Iterator[Module]:
        yield self
        for child in self.children.values():
            yield from child.walk()


def parse(module: Module, tokens: Tokens, sources: Mapping[str, str], depth: int = 0) -> None:
    """Notes what `tokens` define, bind and mention. At a `depth` of 0 they are a module's items."""
    previous = ""
    attributes: list[str] = []
    while tokens:
        if tokens[0] == "#" and "[" in {peek(tokens, 1), peek(tokens, 2)}:
            tokens.popleft()
            is_inner = tokens[0] == "!" and bool(tokens.popleft())
            attributes.append("".join(take_group(tokens)))
            if TEST_ONLY.fullmatch(attributes[-1]):
                if is_inner:
                    return
                skip_item(tokens)
                attributes = []
            continue
        if tokens[0] in OPENERS:
            group = take_group(tokens)
            if previous != "pub":
                parse(module, group, sources, depth + 1)
                previous, attributes = "", []
            continue
        token = tokens.popleft()
        if token == "use" and peek(tokens) != "<":
            for name, path in take_use_tree(tokens):
                module.bindings.setdefault(name, []).append(path)
                if previous != "pub":
                    module.mentions.append((*path, "*") if name == "*" else path)
        elif token == "mod" and peek(tokens, 1) in {";", "{"}:
            parse_child(module, tokens, sources, attributes)
            attributes = []
        elif token == "macro_rules":
            home = module.root() if "macro_export" in attributes else module
            home.items[peek(tokens, 1)] = module.file
        elif token == "mut" and previous == "static":
            continue
        elif previous in DEFINERS and token.isidentifier() and token not in DEFINERS:
            if not depth:
                module.items[token] = module.file
        elif token == "*" and peek(tokens) == "const":
            # A pointer's `const` defines nothing.
            tokens.popleft()
        elif token == "crate" or (token.isidentifier() and previous not in {".", "::", "$"}):
            path = take_path(token, tokens)
            # A lone name before a colon is a field or a parameter.
            if len(path) > 1 or peek(tokens) != ":":
                module.mentions.append(path)
        previous = token


def take_path(first: str, tokens: Tokens) -> RustPath:
    path = [first]
    while peek(tokens) == "::" and peek(tokens, 1).isidentifier():
        tokens.popleft()
        path.append(tokens.popleft())
    return tuple(path)


def parse_child(
    parent: Module, tokens: Tokens, sources: Mapping[str, str], attributes: list[str]
) -> None:
    """Takes what follows `mod`."""
    name = tokens.popleft()
    directory = parent.directory / name
    if tokens[0] == "{":
        file, body = parent.file, take_group(tokens)
    else:
        beside = PurePosixPath(parent.file).parent
        named = [str(beside / text[6:-1]) for text in attributes if text.startswith('path="')]
        candidates = named or [f"{directory}.rs", f"{directory}/mod.rs"]
        file = next((candidate for candidate in candidates if candidate in sources), "")
        if not file:
            sys.exit(f'{parent.file}: cannot find the file of module "{name}"')
        body = tokenize(sources[file])
    parent.children[name] = Module(file, directory, parent)
    parse(parent.children[name], body, sources)


# A module, or the file that defines an item.
Target = Module | str
Seen = frozenset[tuple[Module, str]]


def look_up(module: Module, name: str, seen: Seen) -> list[Target]:
    """What `name` means in `module`. It can be both a module and a function."""
    found: list[Target] = [*filter(None, [module.children.get(name), module.items.get(name)])]
    if (module, name) in seen:
        return found
    seen |= {(module, name)}
    for path in module.bindings.get(name, []):
        found += resolve(module, path, seen)
    if not found and name not in module.bindings:
        for path in module.bindings.get("*", []):
            for source in resolve(module, path, seen):
                if isinstance(source, Module):
                    found += look_up(source, name, seen)
    return found


def resolve(module: Module, path: RustPath, seen: Seen = frozenset()) -> list[Target]:
    """What `path` means in `module`: nothing if it is a local or belongs to another crate."""
    found: list[Target] = [module]
    for index, name in enumerate(path):
        inner = next((target for target in found if isinstance(target, Module)), None)
        if inner is None:
            # The rest names a variant or an associated item.
            break
        if name == "crate":
            found = [inner.root()]
        elif name == "super":
            found = [inner.parent or inner]
        elif name == "*":
            found = [inner.file]
        elif name != "self":
            found = look_up(inner, name, seen)
            if index and not found and name not in inner.bindings:
                # A macro defines it there.
                found = [inner.file]
    return found


def file_graph(root: Module) -> Graph:
    graph: Graph = {}
    for module in root.walk():
        for path in dict.fromkeys(module.mentions):
            for target in resolve(module, path):
                if isinstance(target, str) and target != module.file:
                    graph.setdefault(module.file, {}).setdefault(target, "::".join(path))
    return graph


def directory_graph(root: Module, files: Graph) -> Graph:
    """The same imports, each between the two modules at which the files' ancestries part."""
    ancestry: dict[str, list[str]] = {}
    for module in root.walk():
        if module.file not in ancestry:
            above = ancestry[module.parent.file][:-1] if module.parent else []
            has_files = any(inner.file != module.file for inner in module.walk())
            ancestry[module.file] = above + [f"{module.directory}/"] * has_files + [module.file]
    graph: Graph = {}
    for importer, imports in files.items():
        for imported, path in imports.items():
            pairs = zip(ancestry[importer], ancestry[imported], strict=False)
            one, other = next(pair for pair in pairs if pair[0] != pair[1])
            example = path if one == importer else f"{path} in {importer}"
            graph.setdefault(one, {}).setdefault(other, example)
    return graph


def shortest_cycle(graph: Graph, start: str) -> list[str]:
    routes, seen = deque([[start]]), {start}
    while routes:
        route = routes.popleft()
        for node in sorted(graph.get(route[-1], {})):
            if node == start:
                return route
            if node not in seen:
                seen.add(node)
                routes.append([*route, node])
    return []


def describe_cycles(graph: Graph, starts: list[str]) -> Iterator[str]:
    """Enough cycles to show each of `starts` that is on one."""
    shown: set[str] = set()
    for start in sorted(starts):
        if start not in shown and (cycle := shortest_cycle(graph, start)):
            shown.update(cycle)
            steps = zip(cycle, [*cycle[1:], start], strict=True)
            reasons = [f"    {one} uses {graph[one][other]}" for one, other in steps]
            yield "\n".join([" -> ".join([*cycle, start]), *reasons])


def cycles(sources: Mapping[str, str]) -> Iterator[str]:
    """The cycles in one src/ directory, given the text of each file by its path there."""
    for file in sources:
        if re.fullmatch(r"lib\.rs|main\.rs|bin/[^/]+(/main)?\.rs", file):
            root = Module(file, PurePosixPath(file).parent, None)
            parse(root, tokenize(sources[file]), sources)
            files = file_graph(root)
            yield from describe_cycles(files, list(files))
            directories = directory_graph(root, files)
            yield from describe_cycles(directories, [d for d in directories if d.endswith("/")])


def forced_inlines(text: str) -> int:
    code = " ".join(token for token in tokenize(text) if '"' not in token)
    return code.count("inline ( always )")


def main(arguments: list[str]) -> int:
    directories = [Path(argument).resolve() for argument in arguments]
    problems: list[str] = []
    inlines: dict[Path, int] = {}
    for directory in directories or [*sorted(ROOT.glob("crates/*/src")), ROOT / "src"]:
        paths = sorted(directory.rglob("*.rs"))
        sources = {str(path.relative_to(directory)): path.read_text("utf-8") for path in paths}
        if not sources:
            sys.exit(f"{directory} has no Rust files")
        name = directory.relative_to(ROOT) if directory.is_relative_to(ROOT) else directory
        problems += [f"import cycle in {name}: {cycle}" for cycle in cycles(sources)]
        if directory.parts[-3:] != ("crates", "core", "src"):
            inlines |= {name / file: forced_inlines(text) for file, text in sources.items()}
    if (total := sum(inlines.values())) > MOST_FORCED_INLINES:
        places = "".join(f"\n    {file}: {count}" for file, count in inlines.items() if count)
        limit = f"at most {MOST_FORCED_INLINES} may be"
        problems.append(f"{total} inline(always) are outside crates/core, and {limit}:{places}")
    for problem in problems:
        print(problem)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
