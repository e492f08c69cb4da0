"""Reads `cargo metadata`, and prints the licence of every crate that is linked into omp."""

from __future__ import annotations

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

metadata = json.load(sys.stdin)
packages = {package["id"]: package for package in metadata["packages"]}
edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}

linked = [key for key, package in packages.items() if package["name"] == "omp"]
for key in linked:
    for edge in edges[key]:
        if edge["pkg"] not in linked and any(use["kind"] is None for use in edge["dep_kinds"]):
            linked.append(edge["pkg"])

holders: dict[str, list[str]] = defaultdict(list)
for package in (packages[key] for key in sorted(linked) if packages[key]["source"]):
    folder = Path(package["manifest_path"]).parent
    files = sorted([*folder.glob("*"), *folder.glob("*/*")])
    is_licence = re.compile(r"licen[cs]e|copying|notice", re.I).match
    texts = [file.read_text("utf-8") for file in files if is_licence(file.name) and file.is_file()]
    for text in texts or [f"Licensed under {package['license']}."]:
        holders[text.strip()].append(f"{package['name']} {package['version']}")

for text, names in holders.items():
    print(f"{'=' * 80}\n{', '.join(names)}\n\n{text}\n")
