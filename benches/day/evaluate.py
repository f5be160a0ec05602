#!/usr/bin/env python3
"""Asks the built-in model about an invented owner's day from a Nostr app, and checks the replies and the servers.

The cases are model-labelled. Exits with 1 if fewer than 85% pass.
"""

import argparse
import json
import queue
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True

import world
from servers import Servers, free_port, wait_until

Json = dict[str, Any]
PHONE = Path(__file__).parents[2] / "tests/real/phone.js"
# The first message may have to download the models.
REPLY_SECONDS = 3600


class Phone:
    def __init__(self, servers: Servers, crab: str, relay: str) -> None:
        command = ["node", str(PHONE), "--key", str(servers.folder / "phone.key"), "--to", crab, "--relay", relay]
        pipe = subprocess.PIPE
        self.app = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)
        servers.stack.callback(self.app.terminate)
        self.servers = servers
        self.lines: queue.Queue[str] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in self.app.stdout or []:
            if "Working on it" not in line:
                self.lines.put(line.removeprefix("crab (NIP-17): "))

    def _is_settled(self) -> bool:
        status = json.loads(self.servers.crab("status", "--json"))
        return not (status["unanswered"] or status["undelivered"])

    def hear(self) -> str:
        heard = self.lines.get(timeout=REPLY_SECONDS)
        while not self._is_settled():
            time.sleep(2)
        time.sleep(0.5)
        while not self.lines.empty():
            heard += self.lines.get()
        return heard.strip()

    def say(self, message: str) -> str:
        print(message, file=self.app.stdin, flush=True)
        return self.hear()


def npub(key: Path) -> str:
    return subprocess.check_output(["node", str(PHONE), "--key", str(key)], text=True).strip()


def set_up(servers: Servers) -> None:
    dav = servers.radicale()
    world.put_calendar(servers)
    world.put_contacts(servers)
    world.put_mail(servers)
    # No session is learned: a case must leave nothing for the next.
    (servers.home / "config.yaml").write_text(
        f"timezone: {world.ZONE.key}\ncalendars: {{ home: {dav} }}\ncontacts: {dav}\nmailbox: {servers.mailbox()}\n"
        f"providers: {{ none: {{ kind: openai, url: 'http://127.0.0.1:{free_port()}' }} }}\njobs: {{ journal: none/x }}\n"
        "memory: { distill: false, tell: false }\nschedule: { nudges: '00:00-00:00' }\n"
    )
    servers.crab("remind", "list")
    world.put_notes(servers)


def new_phone(servers: Servers, relay: str) -> Phone:
    """Both sides get new keys, or the relay would bring the last case's messages again."""
    keys, config = [servers.folder / "phone.key", servers.home / "crab.key"], servers.home / "config.yaml"
    for key in keys:
        key.unlink(missing_ok=True)
    channel = f"channels: {{ nostr: {{ key: 'file:crab.key', relays: ['{relay}'], owners: [{npub(keys[0])}] }} }}\n"
    config.write_text(config.read_text().split("channels:")[0] + channel)
    return Phone(servers, npub(keys[1]), relay)


def events(servers: Servers) -> set[tuple[str, str]]:
    """The server's, past any gateway's copy."""
    home = servers.folder / "reader"
    home.mkdir(exist_ok=True)
    (home / "config.yaml").write_text("".join((servers.home / "config.yaml").read_text().splitlines(True)[:2]))
    command = [servers.binary, "agenda", "--json", "--to", str(world.day("+60"))]
    listed = subprocess.check_output(command, env=servers.environment | {"CRAB_HOME": str(home)})
    return {(event["title"].lower(), event["start"]) for event in json.loads(listed)}


def faults(case: Json, reply: str, servers: Servers, before: set[tuple[str, str]]) -> list[str]:
    wanted = case.get("reply", []) + [
        f"{day}|\\b{day.day}(st|nd|rd|th)?\\b.*{day:%B}|{day:%B} {day.day}|\\b{day.day}\\. "
        for day in map(world.day, case.get("days", []))
    ]
    found = [f"the reply lacks {it}" for it in wanted if not re.search(it, reply, re.IGNORECASE)]
    found += [f"the reply has {it}" for it in case.get("forbidden", []) if re.search(it, reply, re.IGNORECASE)]
    after = events(servers)
    for key, changed in (("added", after - before), ("gone", before - after)):
        labels = [(title, world.start(day, clock)) for title, day, clock in case.get(key, [])]
        if len(changed) != len(labels) or not all(any(t in it and s == at for it, at in changed) for t, s in labels):
            found.append(f"{key}: {sorted(changed)}")
    folders = {"reminder": servers.home / "workspace/reminders", "draft": servers.folder / "mail/.Drafts/cur"}
    for key, folder in folders.items():
        written = "".join(path.read_text() for path in folder.glob("*") if path.is_file())
        if bool(written) != (key in case) or not all(re.search(it, written) for it in case.get(key, [])):
            found.append(f"{key}: {written!r}")
    return found


def play(case: Json, servers: Servers, relay: str) -> bool:
    workspace, phone = servers.home / "workspace", new_phone(servers, relay)
    for path in [
        *workspace.glob("reminders/*.md"),
        *workspace.glob("lists/*"),
        *servers.folder.glob("mail/.Drafts/cur/*"),
    ]:
        path.unlink()
    shutil.rmtree(workspace / "sessions/open")
    world.put_calendar(servers)
    before, gateway, started, reply = events(servers), servers.gateway(), time.monotonic(), ""
    for message in case["say"]:
        reply = phone.say(message)
        print(f"      owner: {message}\n      crab: {reply}".replace("\n- ", " ⏎ "))
    if case.get("brief"):
        (workspace / "reminders/Brief.md").write_text("---\nat: 2020-01-01T08:00\nbrief: true\n---\n")
        reply = phone.hear()
        (workspace / "reminders/Brief.md").unlink(missing_ok=True)
        print(reply)
    seconds = time.monotonic() - started
    gateway.terminate()
    phone.app.terminate()
    wait_until("the gateway ended", lambda: gateway.poll() is not None)
    lines = (line for log in workspace.glob("sessions/open/*") for line in log.read_text().splitlines())
    calls = [call for line in lines for call in json.loads(line).get("calls", [])]
    for call in calls:
        print(f"      call: {call['name']} {json.dumps(call['arguments'], ensure_ascii=False)}")
    found = faults(case, reply, servers, before)
    if "tool" in case and all(call["name"] != case["tool"] for call in calls):
        found.append(f"{case['tool']} was not called")
    print(f"{case['id']:5} {'FAIL' if found else 'ok':4} {seconds:4.0f} s  {'; '.join(found)}\n", flush=True)
    return not found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crab", type=Path, required=True, metavar="PATH", help="the binary")
    parser.add_argument("--only", default="^d", metavar="REGEX", help="the cases whose id matches; h is held out")
    parser.add_argument("--prompts", type=Path, metavar="FOLDER", help="prompts that override the built-in ones")
    options = parser.parse_args()
    # Leaving by an exception ends the servers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    cases = map(json.loads, Path(__file__).with_name("cases.jsonl").read_text("utf-8").splitlines())
    with ExitStack() as stack:
        servers = Servers(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())), options.crab)
        set_up(servers)
        relay = servers.relay()
        if options.prompts:
            shutil.copytree(options.prompts, servers.home / "workspace/prompts", dirs_exist_ok=True)
        results = [play(case, servers, relay) for case in cases if re.search(options.only, case["id"])]
    print(f"{sum(results)} of {len(results)} model-labelled cases passed")
    return int(not results or sum(results) < 0.85 * len(results))


if __name__ == "__main__":
    sys.exit(main())
