"""Seeds, reads and empties a workspace through its files."""

import json
import re
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from days import meant

Json = dict[str, Any]
KINDS = ("fact", "decision", "goal", "task")
SEED_AGE = timedelta(20)
# The rest of state/ is the running gateway's own bookkeeping.
CASE_STATE = ("changes", "review", "imports", "forgotten")


@dataclass
class Page:
    kind: str
    name: str
    properties: dict[str, str]
    body: str

    def get(self, key: str) -> str:
        return self.properties.get(key, "")

    @property
    def status(self) -> str:
        return self.get("status").lower() or "active"


def _read_page(path: Path, kind: str) -> Page:
    text = path.read_text("utf-8")
    parts = re.match(r"---\n(.*?)^---\n?(.*)", text, flags=re.DOTALL | re.MULTILINE)
    head, body = parts.groups() if parts else ("", text)
    pairs = re.findall(r"^(\w+):(.*(?:\n[ -].*)*)", head, flags=re.MULTILINE)
    return Page(kind, path.stem, {key: " ".join(value.split()).strip("\"'") for key, value in pairs}, body.strip())


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.template: dict[Path, bytes] = {}

    def keep_as_template(self) -> None:
        self.template = {path: path.read_bytes() for path in self._content()}

    def _content(self) -> list[Path]:
        def is_content(parts: tuple[str, ...]) -> bool:
            return parts[0] != "state" or parts[1] in CASE_STATE

        files = (path for path in self.root.rglob("*") if path.is_file())
        return [path for path in files if is_content(path.relative_to(self.root).parts)]

    def empty(self) -> None:
        """Folders stay, since the gateway watches them."""
        for path in self._content():
            if path not in self.template:
                path.unlink(missing_ok=True)
        for path, content in self.template.items():
            if not path.exists() or path.read_bytes() != content:
                path.write_bytes(content)

    def _write(self, name: str, text: str) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")

    def _write_page(self, folder: str, title: str, properties: Json, body: str) -> None:
        def written(value: object) -> str:
            return str(value) if isinstance(value, date) else json.dumps(value, ensure_ascii=False)

        head = "".join(f"{key}: {written(value)}\n" for key, value in properties.items() if value)
        self._write(f"{folder}/{title.rstrip('.')}.md", f"---\n{head}---\n{body}\n")

    def seed(self, case: str, seed: Json, today: date) -> None:
        created = today - SEED_AGE
        for note in seed.get("notes", []):
            kind, status = note.get("kind", "fact"), note.get("status", "active")
            properties = {"id": case + note["id"], "type": kind, "status": status, "origin": "owner"}
            properties |= {key: note.get(key) for key in ("quote", "cues", "profile")}
            properties |= {"created": created, "due": "due" in note and meant(note["due"], today)[-1]}
            if status == "superseded":
                properties |= {"created": created - SEED_AGE, "valid_until": created}
            self._write_page(f"memory/{kind}s", note["text"], properties, note["text"])
        for person in seed.get("people", []):
            properties = {"type": "person", "relation": person["relation"], "birthday": person.get("birthday")}
            self._write_page("people", person["name"], properties, "")
        for name, items in seed.get("lists", {}).items():
            self._write_page("lists", name, {"type": "list"}, "\n".join(f"- {item}" for item in items))
        for reminder in seed.get("reminders", []):
            at = f"{meant(reminder['day'], today)[-1]}T{reminder['at']}"
            self._write_page("reminders", reminder["text"], {"at": at}, reminder["text"])
        for name, text in seed.get("files", {}).items():
            self._write(f"files/{name}", text)

    def pages(self, folder: str, kind: str) -> list[Page]:
        return [_read_page(path, kind) for path in sorted((self.root / folder).rglob("*.md"))]

    def notes(self) -> list[Page]:
        return [note for kind in KINDS for note in self.pages(f"memory/{kind}s", kind)]

    def files(self) -> dict[str, str]:
        folder = self.root / "files"
        paths = (path for path in folder.rglob("*") if path.is_file())
        return {str(path.relative_to(folder)): path.read_text("utf-8", "replace") for path in paths}

    def has_open_session(self) -> bool:
        return any((self.root / "sessions/open").glob("*.jsonl"))

    def events(self) -> list[Json]:
        """Of the sessions that are open or finished, oldest first. A line still being written is left out."""
        logs = (path.read_bytes().split(b"\n")[:-1] for path in (self.root / "sessions").rglob("*.jsonl"))
        sessions = [[json.loads(line) for line in log] for log in logs if log]
        return [event for events in sorted(sessions, key=lambda it: it[0]["time"]) for event in events[1:]]
