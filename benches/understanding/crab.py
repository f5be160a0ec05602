"""The binary under test, in a temporary home with one gateway."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import terminal
from workspace import Json, Workspace

HOUSEKEEPING_SECONDS = 120


class Broken(Exception):
    """A command failed or ran out of time."""


@dataclass
class Turn:
    message: str
    reply: str
    calls: list[Json]
    results: list[Json]
    waits_for_approval: bool
    first_word_seconds: float | None


class Crab:
    def __init__(self, binary: Path, home: Path, prompts: Path | None) -> None:
        self.binary, self.home = str(binary.resolve()), home
        self.workspace = Workspace(home / "workspace")
        self.environment = os.environ | {"CRAB_HOME": str(home), "NO_COLOR": "1"}
        self.gateway: subprocess.Popen[bytes] | None = None
        self.deadline = 0.0
        if prompts:
            shutil.copytree(prompts, self.workspace.root / "prompts")

    def allow(self, seconds: float) -> None:
        """Limits the commands from here on, taken together."""
        self.deadline = time.monotonic() + seconds

    def run(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                [self.binary, *arguments],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=self.deadline - time.monotonic(),
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise Broken(f"`crab {arguments[0]}` ran out of time") from None
        if done.returncode != 0:
            raise Broken(f"`crab {arguments[0]}` exited with {done.returncode}: {done.stderr.strip()[-400:]}")
        return done.stdout

    def start(self, config: str) -> None:
        self.stop()
        (self.home / "config.yaml").write_text(config, "utf-8")
        self.allow(HOUSEKEEPING_SECONDS)
        if self.workspace.template:
            self.workspace.empty()
        else:
            self.run("remind", "list")  # Any command lays out the workspace.
            self.workspace.keep_as_template()
        log = self.home / "gateway.log"
        with log.open("wb") as output:
            self.gateway = subprocess.Popen(
                [self.binary, "gateway"], env=self.environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        while self.gateway.poll() is None and time.monotonic() < self.deadline:
            try:
                self.run("gateway", "--check")
            except Broken:
                time.sleep(0.1)
            else:
                return
        raise Broken(f"the gateway did not start: {log.read_text('utf-8', 'replace')[-400:]}")

    def stop(self) -> None:
        if self.gateway:
            self.gateway.terminate()
            try:
                self.gateway.wait(15)
            except subprocess.TimeoutExpired:
                self.gateway.kill()
                self.gateway.wait()
            self.gateway = None

    def say(self, message: str) -> Turn:
        known = len(self.workspace.events())
        command = [self.binary, "agent", "-m", message]
        try:
            screen = terminal.watch(command, self.environment, self.deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            raise Broken("`crab agent` ran out of time") from None
        if screen.status != 0:
            shown = " ".join(line for _, line in screen.lines[-3:])
            raise Broken(f"`crab agent` exited with {screen.status}: {shown}")
        events = self.workspace.events()[known:]

        def of_type(*types: str) -> list[Json]:
            return [event for event in events if event["type"] in types]

        texts = [event["text"] for event in of_type("assistant", "notice") if event.get("text")]
        calls = [call for event in of_type("assistant") for call in event.get("calls", [])]
        seconds = None if message.startswith("/") else screen.seconds_to(texts)
        return Turn(message, "\n".join(texts), calls, of_type("tool_result"), bool(of_type("asked")), seconds)

    def finish_sessions(self) -> None:
        """A message that crab sent unasked keeps a session open until the terminal has shown it."""
        if self.workspace.has_open_session():
            self.run("agent", "-m", "/status")
            self.run("learn")
        if self.workspace.has_open_session():
            raise Broken("the session of the case before is still open")

    def import_chat(self, name: str, messages: list[Json], when: datetime) -> None:
        """Imports and learns. In the second phase, learning only finishes the session."""
        shared = {"session": name, "time": when.isoformat(timespec="seconds")}
        lines = (json.dumps(shared | {"id": f"{name}:{at}"} | message) for at, message in enumerate(messages))
        path = self.home / "chat.jsonl"
        path.write_text("\n".join(lines) + "\n", "utf-8")
        self.run("import", "jsonl", str(path), "--learn")

    def reminders(self) -> list[Json]:
        return list(json.loads(self.run("remind", "list", "--json")))
