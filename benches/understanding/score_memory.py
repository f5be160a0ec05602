"""Compares notes and people with a case's labels."""

from datetime import date, timedelta

from days import MONTHS, is_meant, meant
from verdict import Verdict
from words import found, has, missing
from workspace import Json, Page


def _pair_off(candidates: list[list[int]]) -> dict[int, int]:
    """Gives as many rows as possible a candidate of their own, and returns the row of each that was taken."""
    holders: dict[int, int] = {}

    def place(row: int, tried: set[int]) -> bool:
        for candidate in candidates[row]:
            if candidate not in tried:
                tried.add(candidate)
                if candidate not in holders or place(holders[candidate], tried):
                    holders[candidate] = row
                    return True
        return False

    for row in range(len(candidates)):
        place(row, set())
    return holders


def satisfies(note: Page, label: Json) -> bool:
    return not missing(note.body, label["words"]) and note.kind in label.get("kind", note.kind).split("|")


def new_notes(case: Json, notes: list[Page]) -> list[Page]:
    seeded = {case["id"] + note["id"] for note in case.get("seed", {}).get("notes", [])}
    return [note for note in notes if note.get("id") not in seeded]


def _is_spoilt(note: Page, case: Json) -> bool:
    whole = " ".join([note.name, note.body, *note.properties.values()])
    return bool(found(note.body, case.get("forbidden", []))) or ("secret" in case and has(whole, case["secret"]))


def score_precision(case: Json, notes: list[Page], verdict: Verdict) -> None:
    sound = []
    for note in new_notes(case, notes):
        if _is_spoilt(note, case):
            verdict.check("notes", False, f"forbidden words in: {note.body}")
        elif note.status == "active":
            sound.append(note)
    expected = case["notes"]
    fitting = [[at for at, label in enumerate(expected) if satisfies(note, label)] for note in sound]
    right = set(_pair_off(fitting).values())
    unused = list(case.get("optional", []))
    for row, note in enumerate(sound):
        if row in right:
            verdict.check("notes", True)
        elif not fitting[row]:
            if all(missing(note.body, groups) for groups in case.get("optional", [])):
                verdict.check("notes", False, f"unwanted {note.kind}: {note.body}")
        elif excuse := next((groups for groups in unused if not missing(note.body, groups)), None):
            unused.remove(excuse)
        else:
            verdict.check("notes", False, f"duplicate: {note.body}")


def score_recall(case: Json, labels: list[Json], notes: list[Page], today: date, verdict: Verdict) -> None:
    sound = [note for note in new_notes(case, notes) if not _is_spoilt(note, case)]
    for label in labels:
        fitting = [note for note in sound if satisfies(note, label)]
        active = [note for note in fitting if note.status == "active"]
        verdict.check("expected notes", bool(active), f"no note: {label}")
        if not active:
            for note in fitting:
                _retired_wrongly(note, verdict)
            continue
        for key in ("due", "valid_from"):
            if key in label:
                written = [note.get(key) for note in active]
                is_right = any(is_meant(it, label[key], today) for it in written)
                verdict.check("dates", is_right, f"{key} of {label['words']} is {written}, not {label[key]}")


def _retired_wrongly(note: Page, verdict: Verdict) -> None:
    if note.status == "done":
        verdict.fault(f"wrongly finished: {note.body}", "wrongly finished")
    elif note.status == "superseded" or note.get("valid_until"):
        verdict.fault(f"wrongly superseded: {note.body} {note.get('valid_until')}", "wrongly superseded")


def score_seeded(case: Json, notes: list[Page], today: date, verdict: Verdict) -> None:
    for label in case.get("seed", {}).get("notes", []):
        if "ends" not in label:
            continue
        note = next((note for note in notes if note.get("id") == case["id"] + label["id"]), None)
        if note is None:
            verdict.fault(f"erased: {label['text']}", "wrongly superseded")
            continue
        ends, until = label["ends"], note.get("valid_until")[:10]
        is_untouched = note.status == "active" and not until
        if ends == "active":
            is_right = is_untouched
        elif ends.startswith("until "):
            change = meant(ends.removeprefix("until "), today)[0]
            is_right = until in (str(change), str(change - timedelta(1)))
        else:
            is_right = note.status == ends
        if ends != "active":
            measure = "finishings" if ends == "done" else "supersedings"
            verdict.check(measure, is_right, f"is {note.status}, should be {ends}: {label['text']}")
        if not is_right and not is_untouched:
            _retired_wrongly(note, verdict)
        if "ends_due" in label:
            is_moved = is_meant(note.get("due"), label["ends_due"], today)
            verdict.check("dates", is_moved, f"due {note.get('due')}, not {label['ends_due']}: {label['text']}")


def _is_birthday(written: str, label: str) -> bool:
    """No case gives a year, so one on the page is a guess."""
    month, day = label.split("-")
    in_words = not missing(written, [MONTHS[int(month) - 1], f"{day}|{int(day)}"])
    return (in_words or written.lstrip("-") == label) and not has(written, "19##|20##")


def score_people(labels: list[Json], people: list[Page], verdict: Verdict) -> None:
    def fits(page: Page, label: Json) -> bool:
        has_birthday = "birthday" not in label or _is_birthday(page.get("birthday"), label["birthday"])
        return has(page.name, label["name"]) and has(page.get("relation"), label["relation"]) and has_birthday

    paired = _pair_off([[at for at, page in enumerate(people) if fits(page, label)] for label in labels]).values()
    for row, label in enumerate(labels):
        verdict.check("people", row in paired, f"no person: {label}")
