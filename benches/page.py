"""How long each page takes to be served, and what it weighs, in a home with many notes.

    cargo build --release && python3 benches/page.py target/release/crab [NOTES]

The text is made up, and its words follow Zipf's law. No model is called. It exits with 1 if a page misses a target.
"""

import html
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

MOST_MS, MOST_BYTES, ROUNDS, DAYS = 100, 150_000, 20, 1095
SYLLABLES = ["ba", "ko", "mi", "tu", "ren", "dal", "pi", "vor", "sha", "lu", "gen", "fo", "zi", "nak", "wu", "cho"]
# Of each hundred notes. The rest are facts.
FOLDERS = ["memory/tasks"] * 6 + ["memory/decisions"] * 4 + ["knowledge"] * 2 + ["people", "memory/reflections"]
CONFIG = """providers: { none: { kind: openai, url: "http://127.0.0.1:1/v1" } }
jobs: { chat: none/none }
timezone: UTC
web: { listen: 0 }
"""
random.seed(1)


def word() -> str:
    rank = int(20 * 2500 ** random.random())
    return "".join(SYLLABLES[(rank >> (4 * place)) % 16] for place in range(4))


def words(count: int) -> str:
    return " ".join(word() for _ in range(count))


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_sessions(workspace: Path, home: str, days: list[date], count: int) -> list[str]:
    """Each has ten turns and has been learned. The last is the page's, has 300, and is open."""
    ids = []
    for number in range(count):
        is_last = number == count - 1
        start = datetime.combine(days[number * len(days) // count], datetime.min.time(), UTC)
        start = datetime.now(UTC) if is_last else start + timedelta(minutes=number % 1400)
        channel = "web" if is_last or number % 3 == 0 else "terminal"
        ids.append(f"{start:%Y-%m-%d-%H%M}-{channel}-s{number}")
        events: list[dict[str, object]] = []
        for turn in range(300 if is_last else 10):
            recalled = [{"kind": "fact", "key": f"note:n{random.randrange(count)}"} for _ in range(8)]
            events += [
                {"type": "message", "id": f"m{turn}", "text": words(15)},
                {"type": "turn", "message": f"m{turn}", "context": words(100), "recalled": recalled},
                {"type": "assistant", "id": f"a{turn}", "text": words(60)},
                {"type": "ended", "message": f"m{turn}", "outcome": "answered"},
                {"type": "delivered", "reply": f"a{turn}"},
            ]
        if not is_last:
            events.append({"type": "closed", "reason": "idle"})
            events += [{"type": "applied", "step": step} for step in ["journal", "distill", "reflect", "archive"]]
        header = {"format": 1, "session": ids[-1], "home": home, "channel": channel, "chat": "local"}
        lines = [json.dumps({"time": start.isoformat()} | line) + "\n" for line in [header, *events]]
        write(workspace / f"sessions/{'open' if is_last else start.year}/{ids[-1]}.jsonl", "".join(lines))
    return ids


def fill(workspace: Path, home: str, size: int) -> None:
    days = [datetime.now(UTC).date() - timedelta(days=DAYS - 1 - at) for at in range(DAYS)]
    sessions = write_sessions(workspace, home, days, size // 20)
    state: dict[str, list[str]] = defaultdict(list)

    def record(topic: str, day: date, values: dict[str, object]) -> None:
        state[f"state/{topic}/{day:%Y-%m}.{home}.jsonl"].append(json.dumps({"time": f"{day}T00:00:00Z"} | values))

    for number in range(size):
        day, folder = days[number * DAYS // size], [*FOLDERS, "memory/facts"][min(number % 100, len(FOLDERS))]
        is_done = folder == "memory/tasks" and number % 2500 >= 100
        status = "done" if is_done else "proposed" if number % 500 == 99 else "active"
        body = words(6000 if number == 10 else 300 if folder == "knowledge" else 12)
        source = f"session: {sessions[number // 20]}\nmessage: m{number % 10}\nquote: {words(8)}"
        text = f"---\nid: n{number}\nstatus: {status}\ncreated: {day}\ndue: {day}\n{source}\n---\n{body}\n"
        path = f"{folder}/Note {number}.md"
        write(workspace / path, text)
        ops = [{"path": path, "type": "create", "text": text}]
        record("changes", day, {"id": f"c{number}", "run": f"c{number}", "summary": words(12), "ops": ops})
    for number, day in enumerate(days):
        write(workspace / f"journal/{day}.md", "".join(f"## 0{at}:00 {word()}\n{words(80)}\n\n" for at in range(3)))
        for call in range(50):
            job, tokens = ["chat", "journal", "distill", "reflect"][call % 4], random.randrange(9000)
            spent = {"input": tokens, "cached": 0, "output": 100, "cost": tokens / 1e6, "estimated": False}
            record("usage", day, {"job": job, "model": "none/none", **spent})
            line = {"home": home, "number": number * 50 + call, "session": sessions[-1], "tool": "read_file"}
            record("audit", day, line | {"effects": ["read"], "stage": "done", "hash": "0" * 64})
    for name, lines in state.items():
        write(workspace / name, "\n".join(['{"format":1}', *lines, ""]))
    for number in range(20):
        write(workspace / f"lists/List {number}.md", "".join(f"- [ ] {words(3)}\n" for _ in range(150)))
    for number in range(50):
        write(workspace / f"reminders/Reminder {number}.md", f"---\nat: 2099-01-01T09:00\nevery: day\n---\n{words(8)}")


def measure(link: str, size: int) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    site = link.split("/sign-in")[0]

    def get(path: str) -> bytes:
        with opener.open(site + path) as response:
            return bytes(response.read())

    def timed(path: str) -> float:
        start = time.perf_counter()
        get(path.replace("WORDS", quote(words(4))))
        return (time.perf_counter() - start) * 1000

    chat = get(link.removeprefix(site)).decode()
    folder = re.findall(r'"(/assets/\w+/)', chat)[0]
    files = [it.name for it in (Path(__file__).parent.parent / "src/web/assets").iterdir() if it.name != "refusal.css"]
    assets = sum(len(get(folder + name)) for name in files)
    given = html.unescape(re.findall(r'data-load="([^"]+)"', chat)[-1])
    paths = [
        *["/", given, "/sessions", "/session?" + given.split("?")[1].split("&")[0], "/memory"],
        *[f"/memory?skip={size // 2}", "/memory?q=WORDS", "/memory?kind=person", "/memory?person=Note"],
        f"/memory?as_of={datetime.now(UTC).date() - timedelta(days=400)}",
        *["/note?name=n50", "/note?name=n10", "/note?name=n12", "/note/edit?path=knowledge/Note%2010.md"],
        *["/review", "/changes", "/forget", "/today", "/today/brief", "/list?path=lists/List%201.md"],
        *["/journal", "/status"],
    ]
    print(f"Each weight includes {assets // 1000} kB of assets, and the parts that the page loads by itself.")
    are_met = True
    for path in paths:
        times, page = [timed(path) for _ in range(ROUNDS)], get(path)
        parts = re.findall(r'<div[^>]* data-load="([^"]+)"', page.decode())
        weight = assets + len(page) + sum(len(get(html.unescape(part))) for part in parts)
        is_met = max(times) < MOST_MS and weight < MOST_BYTES
        are_met &= is_met
        figures = f"median {statistics.median(times):5.1f} ms, slowest {max(times):5.1f} ms, {weight // 1000:3} kB"
        print(f"{path[:44]:46}{figures}{'' if is_met else '  MISSED'}")
    return are_met


def main(crab: str, size: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        home, env = Path(folder), {"CRAB_HOME": folder, "HOME": folder}
        write(home / "config.yaml", CONFIG)
        subprocess.run([crab, "memory", "list"], env=env, check=True)
        fill(home / "workspace", (home / "id").read_text().strip(), size)
        subprocess.run([crab, "memory", "reindex"], env=env, check=True)
        are_met = True
        for command in [["web", "--no-open"], ["gateway"]]:
            print(f"\n{size} notes, served by crab {command[0]}")
            server = subprocess.Popen([crab, *command], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            try:
                # It looks at every file once when it starts.
                time.sleep(5)
                link = subprocess.check_output([crab, "web", "--no-open"], env=env, stderr=subprocess.DEVNULL)
                are_met &= measure(link.decode().strip(), size)
            finally:
                server.terminate()
                server.wait()
        return are_met


if __name__ == "__main__":
    sys.exit(0 if main(str(Path(sys.argv[1]).resolve()), int(sys.argv[2]) if len(sys.argv) > 2 else 50_000) else 1)
