#!/usr/bin/env python3
"""Checks that each crate stays in layers. Run it from the project's root.

It fails if two top-level modules of a crate depend on each other, directly or through others, or
if one struct of ours is named by over a quarter of a crate's files.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

# The fold is one design: the events and the state hold what each of these modules defines, and
# each of them reads the state. The rules, the requests and the codecs stand above it.
FOLD = {
    "cache",
    "event",
    "files",
    "jobs",
    "memory",
    "planning",
    "state",
    "subagents",
    "undo",
    "window",
}
# Ids, errors and the state with its records are meant to be everywhere.
SHARED_STRUCTS = {"Damage", "Record", "SessionFolder", "State", "ToolError", "UserError"}
# In a smaller crate, a quarter of the files says nothing.
MIN_FILES = 24

Graph = dict[str, set[str]]


def production_code(path: Path) -> str:
    """A file without its tests, comments and strings."""
    text = re.split(r"#\[cfg\(test\)\]\nmod \w+ \{", path.read_text())[0]
    return re.sub(r"""//[^\n]*|'\\?"'|"(?:[^"\\]|\\.)*\"""", "", text, flags=re.DOTALL)


def sources() -> dict[Path, dict[Path, str]]:
    """The production code of each crate, by its `src` folder and then by file."""
    listed = subprocess.run(["git", "ls-files", "*.rs"], check=True, capture_output=True, text=True)
    crates: dict[Path, dict[Path, str]] = defaultdict(dict)
    for path in map(Path, listed.stdout.splitlines()):
        is_test = any(re.search("tests|simulation", part) for part in path.parts)
        if "src" in path.parts and not is_test:
            root = Path(*path.parts[: path.parts.index("src") + 1])
            crates[root][path.relative_to(root)] = production_code(path)
    return crates


def names_from_root(code: str, depth: int) -> Iterator[str]:
    """The names that a file, `depth` modules below its crate's root, takes from that root."""
    root = rf"(?<![\w:])(?:crate::|(?:super::){{{depth}}}(?!super))"
    for group, single in re.findall(root + r"(?:\{([^;]*)\}|(\w+))", code):
        outermost = re.sub(r"::(\{[^}]*\}|\w+)", "", group)
        yield from re.findall(r"\w+", single or outermost)


def dependencies(files: dict[Path, str]) -> Graph:
    """Which top-level modules each top-level module uses."""
    homes = {path.with_suffix("").parts[0]: path.with_suffix("").parts[0] for path in files}
    for module, names in re.findall(r"pub use (\w+)::([^;]+);", files[Path("lib.rs")]):
        if module in homes:
            homes |= dict.fromkeys(set(re.findall(r"\w+", names)) - homes.keys(), module)
    graph: Graph = defaultdict(set)
    for path, code in files.items():
        parts = [part for part in path.with_suffix("").parts if part != "mod"]
        used = {homes[name] for name in names_from_root(code, len(parts)) if name in homes}
        graph[parts[0]] |= used - {parts[0]}
    return graph


def cycles(graph: Graph) -> set[frozenset[str]]:
    """The largest groups of modules in which each one reaches every other."""
    reached = {module: set(used) for module, used in graph.items()}
    for middle in reached:
        for used in reached.values():
            if middle in used:
                used |= reached[middle]
    groups = (
        frozenset(other for other in used if module in reached[other])
        for module, used in reached.items()
    )
    return {group for group in groups if group}


def widespread_structs(files: dict[Path, str], ours: set[str]) -> Iterator[tuple[str, int]]:
    """The structs that over a quarter of the files import or define, with the number of files."""
    counts: Counter[str] = Counter()
    for code in files.values():
        imports = re.findall(r"\buse (?:crate|super|omp_\w+)::[^;]+;|\bstruct \w+", code)
        counts.update(set(re.findall(r"\w+", " ".join(imports))) & ours)
    return ((name, count) for name, count in counts.items() if count * 4 > len(files))


def main() -> int:
    crates = sources()
    everything = "".join(code for files in crates.values() for code in files.values())
    structs = set(re.findall(r"\bstruct (\w+)", everything))
    ours = structs - set(re.findall(r"\benum (\w+)", everything)) - SHARED_STRUCTS
    faults = []
    for root, files in crates.items():
        allowed = FOLD if root == Path("engine/src") else set()
        for cycle in cycles(dependencies(files)):
            if not cycle <= allowed:
                faults.append(f"{root}: a cycle runs through {', '.join(sorted(cycle - allowed))}")
        for name, count in widespread_structs(files, ours) if len(files) >= MIN_FILES else []:
            faults.append(f"{root}: {count} of its {len(files)} files name `{name}`")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
