"""Rules: what one is, and what it may subscribe to."""

import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from urtrace.finding import Causality, Problem, Severity
from urtrace.state.facts import Probed
from urtrace.state.state import State
from urtrace.trace.call import Call

E = TypeVar("E")  # an effect, a fact or a record of the shim
Check = Callable[[E, State, Call], Iterable[Problem]]

BY_HANDLE = "by handle"  # as a `refusal`: the "invalid handle" error of the bad handle's type


@dataclass(eq=False)
class Rule:
    id: str
    severity: Severity
    manual: str  # its first line is the summary
    refusal: str | None = None  # what a call returns when --guard refuses it for this rule
    family: str = ""
    checks: list[tuple[type, Check[Any]]] = field(default_factory=list)
    causality: Causality = Causality.ACCESS
    shows_arguments: bool = False  # those of the faulty call, since they explain its problems

    def __post_init__(self) -> None:
        if self.severity in list(Severity):  # which may be given as its text
            self.severity = Severity(self.severity)

    @property
    def summary(self) -> str:
        return self.manual.strip().partition("\n")[0]

    @property
    def needs_deep(self) -> bool:
        """Whether the rule can fire only where loads and stores are checked."""
        return bool(self.checks) and all(issubclass(kind, Probed) for kind, _ in self.checks)

    @property
    def uses_probes(self) -> bool:
        return any(issubclass(kind, Probed) for kind, _ in self.checks)

    @property
    def depends_on_gpu(self) -> bool:
        """Whether a run that plays another GPU may find what this run does not."""
        return self.family == "portability"

    def on(self, kind: type[E]) -> Callable[[Check[E]], Check[E]]:
        """Run a check for each effect or fact of this kind, before the state has applied it."""

        def subscribe(check: Check[E]) -> Check[E]:
            self.checks.append((kind, check))
            return check

        return subscribe


def failure_of(error: BaseException) -> str:
    """What a user's code raised, and on which of its lines."""
    ours = (str(Path(__file__).parent), "<frozen")
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)
    ]
    place = f" at {frames[0].filename}:{frames[0].lineno}" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
