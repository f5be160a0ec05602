#!/usr/bin/env python3
"""Times 20,000 events on Radicale and 50,000 mails on Dovecot, and counts what a search downloads."""

import argparse
import json
import random
import re
import socket
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

sys.dont_write_bytecode = True

from servers import OWNER, Servers, calendar, wait_until

EVENTS, MAILS = 20_000, 50_000
RULES = ["FREQ=WEEKLY", "FREQ=WEEKLY;COUNT=20", "FREQ=MONTHLY;BYDAY=2TU", "FREQ=YEARLY", "FREQ=DAILY;COUNT=10"]
WORDS = [f"word{number}" for number in range(3000)]


class Caller(BaseHTTPRequestHandler):
    """A model that searches the mailbox with the arguments that it is sent, and answers with the result."""

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        call = {"name": "mail", "arguments": last["content"].rsplit("\n", 1)[-1]}
        calls = {"tool_calls": [{"index": 0, "id": "1", "type": "function", "function": call}]}
        delta = {"content": last["content"]} if last["role"] == "tool" else calls
        chunk = json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


def event(number: int, chance: random.Random) -> str:
    """Over ten years, and one in twenty repeats."""
    start = datetime.now(UTC).replace(minute=0, second=0) + timedelta(hours=chance.randint(-9 * 8760, 8760))
    rule = f"\nRRULE:{chance.choice(RULES)}" if number % 20 == 0 else ""
    words = f"SUMMARY:{' '.join(chance.sample(WORDS, 3))}\nDESCRIPTION:{' '.join(chance.sample(WORDS, 8))}"
    return f"UID:{number}\nDTSTART:{start:%Y%m%dT%H%M%SZ}\nDURATION:PT1H\n{words}{rule}"


def milliseconds(work: Callable[[], object], times: int = 1) -> str:
    def once() -> float:
        started = time.perf_counter()
        work()
        return (time.perf_counter() - started) * 1000

    each = [once() for _ in range(times)]
    return f"{each[0]:.0f} ms" if times == 1 else f"median {statistics.median(each):.1f} ms, most {max(each):.1f} ms"


def ask_gateway(servers: Servers) -> None:
    body = json.dumps([str(datetime.now(UTC).date())] * 2)
    head = f"POST /day/agenda HTTP/1.1\r\nHost: crab\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(servers.home / "run/gateway.sock"))
        link.sendall(f"{head}\r\nConnection: close\r\n\r\n{body}".encode())
        if b"is_whole" not in link.makefile("rb").read():
            raise RuntimeError("the gateway gave no agenda")


def calendars(servers: Servers, chance: random.Random) -> None:
    (servers.home / "config.yaml").write_text(f"jobs: {{ embed: off }}\ncalendars: {{ home: {servers.radicale()} }}\n")
    servers.put("big/", calendar([event(0, chance)]))
    for number in range(1, EVENTS):
        (servers.folder / f"dav/collection-root/{OWNER}/big/{number}.ics").write_text(calendar([event(number, chance)]))
    print("first sync:", milliseconds(lambda: servers.crab("agenda")))
    print("a day with no gateway, unchanged:", milliseconds(lambda: servers.crab("agenda"), 3))
    servers.put("big/new.ics", calendar([event(EVENTS, chance)]))
    print("the same after one change:", milliseconds(lambda: servers.crab("agenda")))
    print("first search, which indexes past events:", milliseconds(lambda: servers.crab("memory", "search", "word7")))
    gateway = servers.gateway()
    time.sleep(20)
    print("events today:", len(json.loads(servers.crab("agenda", "--json"))))
    print("a day from a gateway, on its socket:", milliseconds(lambda: ask_gateway(servers), 200))
    print("the whole command:", milliseconds(lambda: servers.crab("agenda"), 50))
    print(*re.findall("VmRSS.*", Path(f"/proc/{gateway.pid}/status").read_text()))
    gateway.terminate()
    gateway.wait()


def mailbox(servers: Servers, chance: random.Random) -> None:
    for number in range(MAILS):
        sender = "Rui Costa <rcosta@example.com>" if number % 9000 == 7 else f"p{chance.randrange(800)}@example.net"
        head = f"From: {sender}\nTo: {OWNER}\nSubject: {chance.choice(WORDS)}\nMessage-ID: <{number}@example.net>"
        text = "Hello,\n" + "\n".join(" ".join(chance.sample(WORDS, 8)) for _ in range(40)) + " zebra" * (number == 5)
        servers.deliver("", str(number), f"{head}\n\n{text}\n", time.time() - (MAILS - number) * 3600)
    model = ThreadingHTTPServer(("127.0.0.1", 0), Caller)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    (servers.home / "config.yaml").write_text(
        f"providers: {{ own: {{ kind: openai, url: 'http://127.0.0.1:{model.server_port}' }} }}\n"
        f"jobs: {{ chat: own/caller }}\nmailbox: {servers.mailbox()}\n"
    )

    def sent() -> list[str]:
        return re.findall(r" out=(\d+)", (servers.folder / "imap.log").read_text())

    def search(wanted: dict[str, str]) -> None:
        before, shown = len(sent()), []
        took = milliseconds(lambda: shown.append(servers.crab("agent", "-m", json.dumps(wanted))))
        wait_until("Dovecot logged the connection", lambda: len(sent()) > before)
        mails = shown[0].count(" wrote to ")
        print(f"{wanted}: {took}, {sent()[-1]} bytes from the server, {mails} mails shown in {len(shown[0])} letters")

    print("the first search has Dovecot index the mailbox")
    for wanted in ({"person": "nobody"}, {"words": "hello"}, {"person": "Rui Costa"}, {"words": "zebra"}):
        search(wanted)
    print("the brief:", milliseconds(lambda: servers.crab("brief")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crab", type=Path, required=True, metavar="PATH", help="the binary")
    parser.add_argument("--only", choices=["calendars", "mailbox"])
    options = parser.parse_args()
    for part in (it for it in (calendars, mailbox) if options.only in (None, it.__name__)):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            part(Servers(stack, folder, options.crab), random.Random(1))


if __name__ == "__main__":
    main()
