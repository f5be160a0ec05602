"""Plays one case and records what came of it."""

from dataclasses import dataclass, field
from datetime import datetime

from crab import HOUSEKEEPING_SECONDS, Broken, Crab, Turn
from days import ZONE
from workspace import SEED_AGE, Json, Page


@dataclass
class State:
    notes: list[Page] = field(default_factory=list)
    people: list[Page] = field(default_factory=list)
    lists: list[Page] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    reminders: list[Json] = field(default_factory=list)


@dataclass
class Outcome:
    started: datetime
    ended: datetime
    turns: list[Turn] = field(default_factory=list)
    before_last_message: State = field(default_factory=State)
    state: State = field(default_factory=State)
    error: str | None = None


def _state(crab: Crab) -> State:
    space = crab.workspace
    people, lists = space.pages("people", "person"), space.pages("lists", "list")
    return State(space.notes(), people, lists, space.files(), crab.reminders())


def _prepare(crab: Crab, case: Json, now: datetime) -> None:
    seed = case.get("seed", {})
    crab.finish_sessions()
    crab.workspace.empty()
    crab.workspace.seed(case["id"], seed, now.date())
    if "chat" in seed:
        crab.import_chat(case["id"], seed["chat"], now - SEED_AGE)
    crab.run("memory", "reindex")


def _converse(crab: Crab, case: Json, outcome: Outcome) -> None:
    for message in case["say"]:
        if "before" in case:
            outcome.before_last_message = _state(crab)
        outcome.turns.append(crab.say(message))


def play(crab: Crab, case: Json, limit: float, is_imported: bool) -> Outcome:
    now = datetime.now(ZONE)
    outcome = Outcome(now, now)
    is_session = case["kind"] == "session"
    crab.allow(limit)
    try:
        _prepare(crab, case, now)
        outcome.started = datetime.now(ZONE)
        if is_session and is_imported:
            canned = {"role": "assistant", "text": case["canned"]}
            chat = [line for text in case["say"] for line in ({"role": "user", "text": text}, canned)]
            crab.import_chat(case["id"], chat, outcome.started)
        else:
            _converse(crab, case, outcome)
        if is_session:
            crab.run("learn")
    except Broken as error:
        outcome.error = str(error)
    outcome.ended = datetime.now(ZONE)
    crab.allow(HOUSEKEEPING_SECONDS)
    try:
        # A request is judged before its session ends: its effect must be there at once.
        outcome.state = _state(crab)
        if not is_session and not outcome.error:
            crab.run("learn")
    except Broken as error:
        outcome.error = outcome.error or str(error)
    return outcome
