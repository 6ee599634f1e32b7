"""Severity: how sure a rule is that what it has found is a bug."""

from enum import StrEnum


class Severity(StrEnum):
    ERROR = "error"  # certain
    WARNING = "warning"  # likely
    NOTE = "note"  # information

    def is_at_least(self, other: "Severity") -> bool:
        order = list(Severity)
        return order.index(self) <= order.index(other)
