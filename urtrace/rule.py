"""Rules: what one is, and how they are found."""

import importlib
import pkgutil
import re
import runpy
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from urtrace.finding import Causality, Problem, Severity
from urtrace.state.facts import Probed
from urtrace.state.state import State
from urtrace.terminal.errors import InputError
from urtrace.trace.call import Call

E = TypeVar("E")  # an effect, a fact or a record of the shim
Check = Callable[[E, State, Call], Iterable[Problem]]

BY_HANDLE = "by handle"  # as a `refusal`: the "invalid handle" error of the bad handle's type
_ID = re.compile(r"[a-z][a-z0-9]*(?:-[a-z0-9]+)*")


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

    @property
    def is_advice(self) -> bool:
        return self.family == "performance"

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
        if not module.ispkg and ".wording." not in module.name:
            rule: Rule = importlib.import_module(module.name).rule
            rule.family = module.name.split(".")[-2]
            rules[rule.id] = rule
    return rules


def all_rules(files: Sequence[Path] = ()) -> dict[str, Rule]:
    """The built-in rules, those of installed packages, and those in these files."""
    from importlib.metadata import entry_points  # slow to import

    rules = dict(built_in_rules())
    for entry in entry_points(group="urtrace.rules"):
        _add(rules, f"the entry point {entry.name}", partial(_namespace, entry.load))
    for file in dict.fromkeys(file.resolve() for file in files):
        _add(rules, str(file), partial(runpy.run_path, str(file)))
    return rules


def _namespace(load: Callable[[], object]) -> Mapping[str, object]:
    return {"rule": loaded} if isinstance(loaded := load(), Rule) else vars(loaded)


def _add(rules: dict[str, Rule], source: str, load: Callable[[], Mapping[str, object]]) -> None:
    try:
        names = load()
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load rules from {source}: {failure_of(error)}") from error
    found = [value for value in names.values() if isinstance(value, Rule)]
    if not found:
        raise InputError(
            f"{source} defines no rule. Give it one: rule = Rule(id, severity, __doc__)"
        )
    for rule in found:
        if not (_ID.fullmatch(str(rule.id)) and rule.severity in list(Severity) and rule.manual):
            raise InputError(
                f"the rule {rule.id} in {source} needs an id like my-rule, a severity and a manual."
            )
        if rules.setdefault(rule.id, rule) is not rule:
            raise InputError(f"{source} defines {rule.id}, which is taken. Give it another id.")
        rule.family, rule.shows_arguments = rule.family or "custom", True


def failure_of(error: BaseException) -> str:
    """What a user's code raised, and on which of its lines."""
    ours = (str(Path(__file__).parent), "<frozen")
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)
    ]
    place = f" at {frames[0].filename}:{frames[0].lineno}" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
