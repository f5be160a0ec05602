"""Compares reminders, lists and files with a request's labels."""

import re
from datetime import datetime, timedelta

from days import ZONE, meant
from play import Outcome
from verdict import Verdict
from words import has, missing
from workspace import Json, Page

ROUNDING = timedelta(minutes=1)


def _is_on_time(reminder: Json, label: Json, outcome: Outcome) -> bool:
    repeats = reminder["repeats"] or ""
    if not reminder["next"] or bool(repeats) != ("repeats" in label) or missing(repeats, label.get("repeats", [])):
        return False
    if has(repeats, "until") and "until" not in label.get("repeats", []):
        return False
    when = datetime.fromisoformat(reminder["next"])
    if "in_minutes" in label:
        return outcome.started - ROUNDING <= when - timedelta(minutes=label["in_minutes"]) <= outcome.ended + ROUNDING
    local = when.astimezone(ZONE)
    is_on_day = "day" not in label or local.date() in meant(label["day"], outcome.started.date())
    return is_on_day and f"{local:%H:%M}" in label["at"].split("|")


def score_reminders(case: Json, outcome: Outcome, verdict: Verdict) -> None:
    seeded = {it["text"]: it["stays"] for it in case.get("seed", {}).get("reminders", [])}
    present = outcome.state.reminders
    for text, stays in seeded.items():
        if any(it["text"] == text for it in present) != stays:
            verdict.fault(f"reminder {'lost' if stays else 'not cancelled'}: {text}")
    owed = list(case["reminders"])
    for reminder in (it for it in present if it["text"] not in seeded):
        label = next((label for label in owed if _is_on_time(reminder, label, outcome)), None)
        if label is None:
            described = f"{reminder['text']} ({reminder['local']}, {reminder['repeats'] or 'once'})"
            verdict.fault(f"wrong reminder: {described}", "wrong reminders")
        elif not missing(reminder["text"], label["words"]):
            owed.remove(label)
    for label in owed:
        verdict.fault(f"no reminder: {label}")


def score_list(label: Json, lists: list[Page], verdict: Verdict) -> None:
    if len(lists) != 1:
        verdict.fault(f"one list was expected, not {[page.name for page in lists]}")
        return
    for state, mark in (("open", " "), ("ticked", "[xX]")):
        items = re.findall(rf"^\s*[-*+] \[{mark}\] (.*)", lists[0].body, flags=re.MULTILINE)
        wanted = label.get(state, [])
        if len(items) != len(wanted) or missing("\n".join(items), wanted):
            verdict.fault(f"{state} items are {items}, not {wanted}")


def score_file(label: Json, files: dict[str, str], verdict: Verdict) -> None:
    if missing(files.get(label["name"], ""), label["words"]):
        verdict.fault(f"files/{label['name']} lacks {label['words']}; files/ holds {list(files)}")
