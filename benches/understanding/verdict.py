"""What a case adds to the summary."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Verdict:
    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    def fault(self, text: str, counted_as: str | None = None) -> None:
        self.faults.append(text)
        if counted_as:
            self.counts[counted_as] += 1

    def check(self, measure: str, is_right: bool, fault: str | None = None) -> None:
        self.counts[measure] += 1
        self.counts[f"{measure} right"] += is_right
        if fault and not is_right:
            self.faults.append(fault)
