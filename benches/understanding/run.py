#!/usr/bin/env python3
"""Measures how well crab understands people, by driving the real binary in a temporary home.

The cases are model-labelled, and the people in them are invented. Exits with 1 if a target is missed.
"""

import argparse
import json
import re
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

sys.dont_write_bytecode = True

import journal_stub
import settings
from crab import Broken, Crab
from play import play
from report import Result, print_case, print_summary
from score import score
from workspace import Json

SETS = ("tuning", "held-out")
# The first message may have to download the model.
WARM_UP_SECONDS = 3600


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--crab", type=Path, required=True, metavar="PATH", help="the binary")
    add("--config", type=Path, metavar="FILE", help="its providers, models and jobs are used (default: built-in model)")
    add("--set", choices=SETS, action="append", help="may be given twice (default: tuning)")
    add("--only", type=re.compile, default="", metavar="REGEX", help="the cases whose id matches, such as 's0[1-5]|r'")
    add("--prompts", type=Path, metavar="FOLDER", help="prompts that override the built-in ones")
    add("--imported", action="store_true", help="import the sessions with canned replies, to measure learning alone")
    add("--show", action="store_true", help="print each transcript, its effects and its faults")
    add("--out", type=Path, metavar="FILE", help="write each case's result as a line of JSON")
    add("--limit", type=float, default=600, metavar="SECONDS", help="for one case (default: 600)")
    return parser.parse_args()


def read_cases(name: str, only: re.Pattern[str]) -> list[Json]:
    lines = Path(__file__).with_name(f"{name}.jsonl").read_text("utf-8").splitlines()
    return [case | {"set": name} for case in map(json.loads, lines) if only.search(case["id"])]


def warm_up(crab: Crab) -> None:
    crab.allow(WARM_UP_SECONDS)
    seconds = crab.say("hello").first_word_seconds
    print(f"warm-up: first word {'not seen' if seconds is None else f'after {seconds:.1f} s'}", flush=True)
    crab.run("learn")


def run_phase(crab: Crab, config: str, cases: list[Json], options: argparse.Namespace) -> Iterator[Result]:
    needs_start = True
    for case in cases:
        if needs_start:
            crab.start(config)
            if not (options.imported and case["kind"] == "session"):
                warm_up(crab)
        outcome = play(crab, case, options.limit, options.imported)
        # What a broken case still owes would run into the next.
        needs_start = outcome.error is not None
        yield Result(case, outcome, score(case, outcome))


def evaluate(cases: list[Json], options: argparse.Namespace) -> list[Result]:
    results = []
    with ExitStack() as stack:
        crab = Crab(options.crab, Path(stack.enter_context(tempfile.TemporaryDirectory())), options.prompts)
        stub = stack.enter_context(journal_stub.serving())
        stack.callback(crab.stop)
        out = stack.enter_context(options.out.open("w", encoding="utf-8")) if options.out else None
        sessions = [case for case in cases if case["kind"] == "session"]
        others = [case for case in cases if case["kind"] != "session"]
        for phase, journal_url in ((sessions, None), (others, stub)):
            for result in run_phase(crab, settings.compose(options.config, journal_url), phase, options):
                results.append(result)
                print_case(result, options.show)
                if out:
                    record = {"id": result.case["id"], **vars(result.verdict), **asdict(result.outcome)}
                    print(json.dumps(record, ensure_ascii=False, default=str), file=out, flush=True)
    return results


def main() -> int:
    options = parse_arguments()
    # Leaving by an exception ends the gateway and removes the home.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    cases = [case for name in SETS if name in (options.set or SETS[:1]) for case in read_cases(name, options.only)]
    try:
        if not cases:
            raise Broken("no case's id matches --only")
        results = evaluate(cases, options)
    except (Broken, OSError) as error:
        print(f"run.py: {error}", file=sys.stderr)
        return 2
    by_set = {name: [result for result in results if result.case["set"] == name] for name in SETS}
    met = [print_summary(name, of_set) for name, of_set in by_set.items() if of_set]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
