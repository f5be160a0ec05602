"""Runs a command on a terminal, where crab streams, and notes when each piece of text appeared."""

import codecs
import os
import pty
import re
import select
import subprocess
import termios
import time
from dataclasses import dataclass

from words import fold

ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
SPINNER = re.compile("[\u2800-\u28ff]")
COMPARED_LETTERS = 12


@dataclass
class Screen:
    status: int
    lines: list[tuple[float, str]]

    def seconds_to(self, replies: list[str]) -> float | None:
        """When a reply began to show. A status is never the beginning of a reply, so it does not count."""
        folded = [fold(reply) for reply in replies]
        for seconds, line in self.lines:
            start = fold(line)[:COMPARED_LETTERS]
            if start and any(reply.startswith(start) for reply in folded):
                return seconds
        return None


def watch(command: list[str], environment: dict[str, str], limit: float) -> Screen:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 200))
    started = time.monotonic()
    process = subprocess.Popen(
        command, env=environment | {"TERM": "xterm"}, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    lines: list[tuple[float, str]] = []
    try:
        while True:
            left = started + limit - time.monotonic()
            if left <= 0 or not select.select([ours], [], [], left)[0]:
                raise subprocess.TimeoutExpired(command, limit)
            try:
                chunk = os.read(ours, 65536)
            except OSError:  # Linux's way to say that the other end has closed.
                chunk = b""
            if not chunk:
                return Screen(process.wait(left), lines)
            shown = re.split(r"[\r\n]", ESCAPE.sub("", decoder.decode(chunk)))
            seconds = time.monotonic() - started
            lines += [(seconds, line.strip()) for line in shown if line.strip() and not SPINNER.search(line)]
    finally:
        process.kill()
        process.wait()
        os.close(ours)
