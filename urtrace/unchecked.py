"""The kinds of thing that a check can pass over. Each is counted, so that none goes unsaid."""

from collections import Counter
from enum import StrEnum
from typing import Self

from urtrace.text import counted


class Unchecked(StrEnum):
    """The value is a key of the report's `unchecked`. docs/reports.md explains each."""

    noun: str
    qualifier: str

    def __new__(cls, key: str, noun: str = "", qualifier: str = "") -> Self:
        kind = str.__new__(cls, key)
        kind._value_, kind.noun, kind.qualifier = key, noun, qualifier
        return kind

    # Kernels
    KERNELS_WITHOUT_SPIRV = "kernels_without_spirv", "kernel", "without SPIR-V"
    KERNELS_PARTLY_READ = "kernels_partly_read", "kernel", "only partly read"
    KERNELS_LOADING_POINTERS = "kernels_loading_pointers", "kernel", "using pointers from memory"
    KERNELS_UPDATED = "kernels_updated", "update", "of a recorded kernel"
    RACES_UNDECIDED = "races_undecided", "command", "that may or may not race"

    # Commands
    COMMANDS_FORGOTTEN = "commands_forgotten", "command", "taken as complete, with too many pending"

    def in_words(self, count: int) -> str:
        return f"{counted(count, self.noun)} {self.qualifier}"


Counts = Counter[Unchecked]
