"""The CPU and memory that a gateway uses while many plans wait, beside one that has none.

    cargo build --release && python3 benches/plans.py target/release/crab [PLANS] [SECONDS]

Half of the plans wait for a time, and half for an answer. No model can be reached, and none is needed.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

CONFIG = """providers: { none: { kind: openai, url: "http://127.0.0.1:1/v1" } }
jobs: { chat: none/none }
"""
WAITS = ["- [ ] first: Look it up\n    - at: 2099-01-01 09:00\n", "- [ ] first (ask): Which one?\n"]
REST = "".join(f"- [ ] s{number}: Do part {number}\n    - check: it is done\n" for number in range(9))


def cpu_ms(process: int) -> float:
    """Of all its threads, those that have ended included."""
    fields = Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")


def start(crab: str, plans: int, cleanup: ExitStack) -> int:
    """Returns the gateway's process id, once every plan has begun and it has come to rest."""
    home = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    (home / "config.yaml").write_text(CONFIG)
    (home / "workspace/plans").mkdir(parents=True)
    for number in range(plans):
        note = f"---\nid: p{number}\nstatus: active\n---\nGoal {number}\n\n{WAITS[number % 2]}{REST}"
        (home / f"workspace/plans/Plan {number}.md").write_text(note)
    gateway = subprocess.Popen([crab, "gateway"], env={"CRAB_HOME": str(home)}, stderr=subprocess.DEVNULL)
    cleanup.callback(gateway.wait)
    cleanup.callback(gateway.terminate)
    while sum("ask-0" in log.read_text() for log in home.glob("workspace/state/plans/*/*.jsonl")) < plans // 2:
        time.sleep(1)
    time.sleep(10)
    return gateway.pid


def main(crab: str, plans: int, seconds: int) -> None:
    with ExitStack() as cleanup:
        gateways = {count: start(crab, count, cleanup) for count in [0, plans]}
        before = {count: cpu_ms(process) for count, process in gateways.items()}
        time.sleep(seconds)
        for count, process in gateways.items():
            used = cpu_ms(process) - before[count]
            memory = int(Path(f"/proc/{process}/statm").read_text().split()[1]) * 4096 / 2**20
            print(f"{count:5} plans: {used:.0f} ms of CPU in {seconds} s ({used / seconds / 10:.4f}%), {memory:.0f} MiB")


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[2:]] + [1000, 600][len(sys.argv) - 2 :]
    main(str(Path(sys.argv[1]).resolve()), *numbers)
