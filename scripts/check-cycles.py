#!/usr/bin/env python3
"""Fails if a crate's files use each other in a circle, or if a type has methods outside its own file.

The compiler keeps crates apart, but not the files within one. A file uses another if it names one of its items by
path. Re-exports are followed to the file that defines the item.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

NOT_CODE = re.compile(r"""//[^\n]*|\br(\#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL)
USE = re.compile(r"(pub(?:\(\w+\))? )?\buse ([^;]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
DEFINITION = r"\b(?:struct|enum|trait|type|fn|const|static|macro_rules!) {}\b"
METHODS = re.compile(r"^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{", re.MULTILINE)


def expand(tree: str) -> Iterator[str]:
    """`a::{b, c::{d}}` gives `a::b` and `a::c::d`."""
    group = re.search(r"([\w:]*)\{([^{}]*)\}", tree)
    if group:
        paths = ",".join(group[1] + part.strip() for part in group[2].split(",") if part.strip())
        yield from expand(tree[: group.start()] + paths + tree[group.end() :])
    else:
        yield from (path.strip().removesuffix("::self") for path in tree.split(","))


class Crate:
    def __init__(self, root: Path) -> None:
        self.files = {self.module(file.relative_to(root)): file for file in root.rglob("*.rs") if file.name != "main.rs"}
        sources = {module: file.read_text().split("#[cfg(test)]\nmod ")[0] for module, file in self.files.items()}
        self.code = {module: NOT_CODE.sub("", source) for module, source in sources.items()}
        self.imports = {
            module: {
                re.split(r"::| as ", path)[-1]: path.split(" as ")[0].split("::")
                for use in USE.finditer(code)
                for path in expand(use[2])
            }
            for module, code in self.code.items()
        }

    @staticmethod
    def module(file: Path) -> Module:
        return file.parent.parts if file.stem in ("mod", "lib") else file.with_suffix("").parts

    def find(self, at: Module, path: list[str]) -> Module | None:
        """The module that defines what `path` means in module `at`, if that is an item of this crate."""
        if not path:
            return None
        name, *rest = path
        step = {"crate": (), "super": at[:-1], "self": at}.get(name, (*at, name))
        if step in self.files and rest:
            return self.find(step, rest)
        imported = self.imports[at].get(name, [name])
        if imported != [name] and imported != path and not (imported[0] == name and step not in self.files):
            return self.find(at, imported + rest)
        return at if name == "*" or re.search(DEFINITION.format(name), self.code[at]) else None

    def uses(self, module: Module) -> set[Module]:
        code = self.code[module]
        paths = [path.split(" as ")[0] for use in USE.finditer(code) if not use[1] for path in expand(use[2])]
        body = USE.sub("", code)
        paths += PATH.findall(body) + [name for name in self.imports[module] if name in re.findall(r"\w+", body)]
        found = (self.find(module, path.split("::")) for path in paths)
        return {other for other in found if other is not None and other != module}

    def faults(self) -> Iterator[str]:
        for module, code in self.code.items():
            for name in set(METHODS.findall(code)):
                if self.find(module, [name]) not in (module, None):
                    yield f"{self.files[module]}: the methods of {name} belong in the file that defines it"
        graph = {module: self.uses(module) for module in self.files}
        while True:
            try:
                graphlib.TopologicalSorter(graph).prepare()
                return
            except graphlib.CycleError as error:
                circle: list[Module] = error.args[1][::-1]
                yield " uses ".join(str(self.files[module]) for module in circle)
                graph[circle[0]].remove(circle[1])


if __name__ == "__main__":
    roots = [Path("src"), *sorted(Path("crates").glob("*/src"))]
    faults = [fault for root in roots for fault in Crate(root).faults()]
    sys.exit("\n".join(faults) or None)
