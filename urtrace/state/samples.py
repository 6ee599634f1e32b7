"""Samples: how much of a process the default profile's costly checks have seen."""

from collections import Counter
from typing import Any

from msgspec import Struct


class Samples(Struct):
    launches: int = 0  # that had probes
    partial_launches: int = 0  # of those, the ones in which only some work-items had them
    commands: int = 0  # whose memory was protected from the host
    all_commands: int = 0  # that did not block

    # ---- Passes of a loop, as passes.py describes ----

    def steady(self) -> object:
        return self.launches, self.commands

    def counts(self) -> Counter[Any]:
        return Counter({"commands": self.all_commands})

    def advance(self, counts: Counter[Any]) -> None:
        self.all_commands += counts["commands"]
