#!/usr/bin/env python3
"""Compares `crab agenda` with Nicco Kunzmann's recurring-ical-events on a folder of .ics files.

Its source package has such a folder, recurring_ical_events/test/calendars. Each difference is printed.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from datetime import UTC, date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events

ZONE = ZoneInfo("Europe/Berlin")
FIRST, END = datetime(1990, 1, 1, tzinfo=ZONE), datetime(2031, 1, 1, tzinfo=ZONE)
Events = Counter[tuple[str, str, str]]


def written(time: date) -> str:
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=ZONE)).astimezone(UTC).isoformat()
    return time.isoformat()


def theirs(path: Path) -> Events:
    """Without the cancelled events, which the library lists and an agenda does not."""
    events = recurring_ical_events.of(icalendar.Calendar.from_ical(path.read_bytes())).between(FIRST, END)
    return Counter(
        (written(it["DTSTART"].dt), written(it["DTEND"].dt), " ".join(it.get("SUMMARY", "").split())[:40].strip())
        for it in events
        if it.get("STATUS") != "CANCELLED"
    )


def ours(crab: Path, path: Path) -> tuple[Events, str]:
    def moment(text: str) -> str:
        return written(datetime.fromisoformat(text)) if "T" in text else text

    with tempfile.TemporaryDirectory() as home:
        settings = {"timezone": ZONE.key, "calendars": {"file": {"url": str(path.resolve())}}}
        Path(home, "config.yaml").write_text(json.dumps(settings))
        command = [str(crab), "agenda", "--json", "--from", "1990-01-01", "--to", "2030-12-31"]
        done = subprocess.run(
            command, env=os.environ | {"CRAB_HOME": home}, capture_output=True, text=True, check=False
        )
    events = json.loads(done.stdout)
    return Counter((moment(it["start"]), moment(it["end"]), it["title"][:40].strip()) for it in events), done.stderr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crab", type=Path, required=True, metavar="PATH", help="the binary")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for path in sorted(options.folder.glob("*.ics")):
        own, remarks = ours(options.crab, path)
        try:
            other = theirs(path)
        except ValueError as error:
            print(f"{path.name}: the library refuses it ({error}); crab lists {own.total()}. {remarks}")
            total["files that the library refuses"] += 1
            continue
        total["files alike" if own == other else "files that differ"] += 1
        total["occurrences alike"] += (own & other).total()
        for who, extra in (("crab", own - other), ("the library", other - own)):
            total[f"occurrences from {who} alone"] += extra.total()
            if extra:
                print(f"{path.name}: {extra.total()} from {who} alone, such as {sorted(extra)[:3]} {remarks}")
    print(*(f"{count} {what}" for what, count in total.items()), sep="\n")


if __name__ == "__main__":
    main()
