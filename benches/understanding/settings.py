"""Writes the temporary home's config.yaml, with only the models of the user's own.

The standard library reads no YAML, so mappings are split into entries whose values stay as they were written.
"""

import json
import re
import textwrap
from pathlib import Path

from days import ZONE

KEPT = ("providers", "models", "jobs")
QUOTED = r"""(?:"(?:\\.|[^"\\\n])*"|'[^'\n]*')"""


def _flow_items(mapping: str) -> list[str]:
    items, depth = [""], 0
    for token in re.findall(rf"{QUOTED}|.", mapping[1:-1], flags=re.DOTALL):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        if token == "," and depth == 0:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]


def _entries(mapping: str) -> dict[str, str]:
    if mapping.strip().startswith("{"):
        items = _flow_items(mapping.strip())
    else:
        items = re.split(r"\n(?=[^\s\]}-])", textwrap.dedent(mapping))
    pairs = (item.partition(":") for item in items if ":" in item)
    return {key.strip().strip("\"'"): " " + value.lstrip(" ").rstrip() for key, _, value in pairs}


def _with_absolute_secrets(text: str, home: Path) -> str:
    def absolute(secret: re.Match[str]) -> str:
        path = secret[0].strip("\"'").removeprefix("file:")
        return json.dumps(f"file:{home / Path(path).expanduser()}")

    return re.sub(r""""file:[^"]+"|'file:[^']+'|(?<=\s)file:[^\s,}]+(?: [^\s,}]+)*""", absolute, text)


def compose(given: Path | None, journal_url: str | None) -> str:
    """With `journal_url`, a session ends with no call to the model under test."""
    sections: dict[str, dict[str, str]] = {name: {} for name in KEPT}
    if given:
        text = re.sub(rf"({QUOTED})|(?:^|(?<=\s))#.*", r"\1", given.read_text("utf-8-sig"), flags=re.MULTILINE)
        whole = _entries(_with_absolute_secrets(text, given.resolve().parent))
        sections = {name: _entries(whole.get(name, "")) for name in KEPT}
    lines = [f"timezone: {ZONE.key}"]
    if journal_url:
        sections["providers"]["journal-stub"] = f' {{ kind: openai, url: "{journal_url}" }}'
        sections["jobs"]["journal"] = " journal-stub/stub"
        lines.append("memory: { distill: false }")
    for name, entries in sections.items():
        if entries:
            lines.append(f"{name}:")
            lines += [textwrap.indent(f"{json.dumps(key)}:{value}", "  ") for key, value in entries.items()]
    return "\n".join(lines) + "\n"
