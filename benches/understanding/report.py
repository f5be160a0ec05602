"""Prints each case as it ends, and a set's figures beside their targets."""

import json
import math
import statistics
from collections import Counter
from dataclasses import dataclass

from play import Outcome
from verdict import Verdict
from workspace import Json

# The title, the measure, and the least share that meets the target.
SHARES = [
    ("note precision", "notes", 0.9),
    ("note recall", "expected notes", 0.8),
    ("supersedings made", "supersedings", None),
    ("tasks finished", "finishings", None),
    ("dates right", "dates", None),
    ("people right", "people", None),
    ("questions answered", "questions", 0.8),
    ("unknowns admitted", "unknowns", 1.0),
    ("requests carried out", "requests", 0.85),
]
# Each has the target 0, and is shown if one of its measures was taken.
MISHAPS = [
    ("wrongly superseded", ("session", "request")),
    ("wrongly finished", ("session", "request")),
    ("wrong reminders", ("request",)),
    ("handed back", ("replies",)),
    ("broken", ("session", "question", "request")),
]
SHOWN_PROPERTIES = ("status", "due", "valid_from", "valid_until", "profile", "relation", "birthday")


@dataclass
class Result:
    case: Json
    outcome: Outcome
    verdict: Verdict


def print_case(result: Result, in_full: bool) -> None:
    case, outcome, faults = result.case, result.outcome, result.verdict.faults
    seconds = (outcome.ended - outcome.started).total_seconds()
    lines = [f"{case['id']:5} {'FAIL' if faults else 'ok':4} {case['lang']} {seconds:4.0f} s  {case['about']}"]
    if in_full:
        for turn in outcome.turns:
            lines.append(f"owner: {turn.message}")
            lines += [f"call: {it['name']} {json.dumps(it['arguments'], ensure_ascii=False)}" for it in turn.calls]
            lines += [f"result: {str(it.get('text', it))[:300]}" for it in turn.results]
            lines.append(f"crab: {turn.reply}")
        lines += [f"owner: {message}" for message in case["say"][len(outcome.turns) :]]
        state = outcome.state
        for page in state.notes + state.people + state.lists:
            if page.get("id").startswith(case["id"]) and case["kind"] == "question" and not faults:
                continue
            properties = ", ".join(f"{key} {page.get(key)}" for key in SHOWN_PROPERTIES if page.get(key))
            text = page.body if page in state.notes else f"{page.name} {page.body}"
            seeded = "seeded " if page.get("id").startswith(case["id"]) else ""
            lines.append(f"{seeded}{page.kind}: {text} ({properties})")
        lines += [f"reminder: {it['text']} ({it['local']}, {it['repeats'] or 'once'})" for it in state.reminders]
        lines += [f"✗ {fault}" for fault in faults]
    elif outcome.error:
        lines.append(f"✗ {outcome.error}")
    print("\n      ".join(line.replace("\n", " ⏎ ") for line in lines), flush=True)


def _total(results: list[Result]) -> Counter[str]:
    return sum((result.verdict.counts for result in results), Counter(result.case["kind"] for result in results))


def _share(counts: Counter[str], measure: str) -> str:
    right, total = counts[f"{measure} right"], counts[measure]
    return f"{right / total:.2f} ({right}/{total})" if total else "-"


def _row(title: str, cells: list[str], target: str = "") -> None:
    print(f"{title:22}{''.join(f'{cell:16}' for cell in cells)}{target}".rstrip())


def print_summary(name: str, results: list[Result]) -> bool:
    """Returns whether every target that was measured is met."""
    english = [result for result in results if result.case["lang"] == "en"]
    others = [result for result in results if result.case["lang"] != "en"]
    columns = [_total(results), _total(english), _total(others)]
    whole, misses = columns[0], 0
    print(f"\n{name}: {len(results)} model-labelled cases")
    _row("", ["all", "English", "other"], "target")
    for title, measure, least in SHARES:
        if whole[measure]:
            is_missed = least is not None and whole[f"{measure} right"] / whole[measure] < least
            misses += is_missed
            target = f"{least:.2f}{'  MISSED' * is_missed}" if least else ""
            _row(title, [_share(counts, measure) for counts in columns], target)
    for mishap, measures in MISHAPS:
        if any(whole[measure] for measure in measures):
            misses += whole[mishap] > 0
            _row(mishap, [str(counts[mishap]) for counts in columns], "0     MISSED" if whole[mishap] else "0")
    turns = [turn for result in results for turn in result.outcome.turns]
    waits = sorted(turn.first_word_seconds for turn in turns if turn.first_word_seconds is not None)
    if waits:
        median, ninetieth = statistics.median(waits), waits[math.ceil(0.9 * len(waits)) - 1]
        print(f"first word: median {median:.1f} s, 90th percentile {ninetieth:.1f} s, of {len(waits)} replies")
    return misses == 0
