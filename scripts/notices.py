#!/usr/bin/env python3
"""Prints the licences and notices of the crates that crab is built from. Usage: scripts/notices.py TARGET"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

Package = dict[str, Any]

NOTICE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)
RULE = "=" * 100


def dependencies(target: str) -> list[Package]:
    """Others' crates, without those that only test or build crab."""
    command = ["cargo", "metadata", "--locked", "--format-version", "1", "--filter-platform", target]
    metadata = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    needs = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    reached, waiting = set(), [metadata["resolve"]["root"]]
    while waiting:
        if (crate := waiting.pop()) not in reached:
            reached.add(crate)
            waiting += [it["pkg"] for it in needs[crate] if any(use["kind"] is None for use in it["dep_kinds"])]
    return [package for package in metadata["packages"] if package["id"] in reached and package["source"]]


def notices(package: Package) -> list[str]:
    """Also those of the code, fonts and data that it bundles."""
    root = Path(package["manifest_path"]).parent
    files = (path for path in sorted(root.rglob("*")) if path.is_file() and path.suffix != ".rs")
    named = (path for path in files if NOTICE.search(str(path.relative_to(root))))
    return [path.read_text(errors="replace").strip() for path in named]


def main(target: str) -> None:
    print("crab is built from these crates, unchanged. Each line gives one's licence, authors and source.\n")
    holders: dict[str, list[str]] = defaultdict(list)
    for package in dependencies(target):
        name, texts = f"{package['name']} {package['version']}", notices(package)
        facts = [package["license"], ", ".join(package["authors"]), package["repository"]]
        print(f"{name}: {'; '.join(filter(None, facts))}{'' if texts else ' (its package holds no licence text)'}")
        for text in set(texts):
            holders[text].append(name)
    for text, names in sorted(holders.items(), key=lambda entry: (entry[1], entry[0])):
        print(f"\n{RULE}\n{', '.join(names)}\n{RULE}\n\n{text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
