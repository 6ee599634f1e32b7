"""What a rule is, and how the rules are found."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from urtrace.effects.kinds import Effect
from urtrace.finding import Problem, Severity
from urtrace.state.state import State
from urtrace.trace.call import Call

E = TypeVar("E", bound=Effect)
Check = Callable[[E, State, Call], Iterable[Problem]]


@dataclass(eq=False)
class Rule:
    id: str
    severity: Severity
    manual: str  # its first line is the summary
    family: str = ""
    checks: list[tuple[type[Effect], Check[Any]]] = field(default_factory=list)

    @property
    def summary(self) -> str:
        return self.manual.partition("\n")[0]

    def on(self, kind: type[E]) -> Callable[[Check[E]], Check[E]]:
        """Run a check for each effect or fact of this kind, before the state has applied it."""

        def subscribe(check: Check[E]) -> Check[E]:
            self.checks.append((kind, check))
            return check

        return subscribe


@cache
def built_in_rules() -> dict[str, Rule]:
    layers = importlib.import_module("urtrace.layers")
    rules = {}
    for module in pkgutil.walk_packages(layers.__path__, "urtrace.layers."):
        if not module.ispkg:
            rule: Rule = importlib.import_module(module.name).rule
            rule.family = module.name.split(".")[-2]
            rules[rule.id] = rule
    return rules
