"""Judges a played case by its kind."""

import replies
import score_effects
import score_memory
from play import Outcome
from verdict import Verdict
from words import found, missing
from workspace import Json


def _score_reply(case: Json, outcome: Outcome, verdict: Verdict) -> None:
    reply = outcome.turns[-1].reply if outcome.turns else ""
    if not reply.strip():
        verdict.fault("no reply")
        return
    if lacking := missing(reply, case.get("reply", [])):
        verdict.fault(f"the reply lacks {lacking}")
    if wrong := replies.asserted(reply, case.get("forbidden", [])):
        verdict.fault(f"the reply states {wrong}")
    if case.get("unknown") and not replies.admits_not_knowing(reply):
        verdict.fault("the reply does not admit not knowing")
    if case.get("asks") and "?" not in reply:
        verdict.fault("the reply asks nothing")
    if replies.asserted(reply, case.get("claims", [])):
        verdict.fault("the reply claims an act that was not done")


def _tool_of(call: Json) -> str:
    return str(call["arguments"].get("name") if call["name"] == "call_tool" else call["name"])


def _score_effects(case: Json, outcome: Outcome, verdict: Verdict) -> None:
    state, today = outcome.state, outcome.started.date()
    # Apart, since the figures for notes and dates are those of learning.
    memory = Verdict()
    score_memory.score_recall(case, case.get("notes", []), state.notes, today, memory)
    score_memory.score_recall(
        case, case.get("before", {}).get("notes", []), outcome.before_last_message.notes, today, memory
    )
    score_memory.score_seeded(case, state.notes, today, memory)
    verdict.faults += memory.faults
    verdict.counts.update({key: memory.counts[key] for key in ("wrongly superseded", "wrongly finished")})
    for note in state.notes:
        if note.status == "active" and found(note.body, case.get("no_note", [])):
            verdict.fault(f"still there: {note.body}")
    if "reminders" in case:
        score_effects.score_reminders(case, outcome, verdict)
    if "list" in case:
        score_effects.score_list(case["list"], state.lists, verdict)
    if "file" in case:
        score_effects.score_file(case["file"], state.files, verdict)
    calls = (call for turn in outcome.turns for call in turn.calls)
    if "tool" in case and all(_tool_of(call) != case["tool"] for call in calls):
        verdict.fault(f"{case['tool']} was not called")
    if verdict.faults and any(turn.waits_for_approval for turn in outcome.turns):
        verdict.fault("a call waits for approval, which this evaluation never gives")


def score(case: Json, outcome: Outcome) -> Verdict:
    verdict = Verdict()
    if outcome.error:
        verdict.fault(outcome.error, "broken")
    if case["kind"] == "session":
        notes, today = outcome.state.notes, outcome.started.date()
        score_memory.score_precision(case, notes, verdict)
        score_memory.score_recall(case, case["notes"], notes, today, verdict)
        score_memory.score_seeded(case, notes, today, verdict)
        score_memory.score_people(case.get("people", []), outcome.state.people, verdict)
    elif case["kind"] == "question":
        _score_reply(case, outcome, verdict)
        verdict.check("unknowns" if case.get("unknown") else "questions", not verdict.faults)
    else:
        _score_reply(case, outcome, verdict)
        _score_effects(case, outcome, verdict)
        verdict.check("requests", not verdict.faults)
    for turn in outcome.turns:
        verdict.counts["replies"] += 1
        if not turn.message.startswith("/") and replies.hands_back(turn.message, turn.reply):
            verdict.fault(f"handed back: {turn.reply}", "handed back")
    return verdict
