"""The catalogue: the rules that a config knows, and how they are found."""

import importlib
import importlib.metadata
import importlib.resources
import re
import runpy
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from urtrace.terminal.errors import InputError
from urtrace.terminal.severity import Severity

if TYPE_CHECKING:  # it brings the whole state with it, which can wait until the program runs
    from urtrace.rule import Rule

ADVICE = "performance"  # the family
_LAYERS = "urtrace.layers"
_ID = re.compile(r"[a-z][a-z0-9]*(?:-[a-z0-9]+)*")


class Catalogue(Mapping[str, "Rule"]):
    """The rules by id, at first only the built-in ones. Each of those has its id from its file and
    its family from its folder, so it is not imported until it is used."""

    def __init__(self) -> None:
        files = Path(str(importlib.resources.files(_LAYERS))).glob("*/[a-z]*.py")
        places = sorted((file.parent.name, file.name) for file in files)
        self.families = {
            name.removesuffix(".py").replace("_", "-"): family
            for family, name in places
            if family != "wording"
        }
        self._loaded: dict[str, Rule] = {}

    def __getitem__(self, id: str) -> "Rule":
        if id not in self._loaded:
            module = f"{_LAYERS}.{self.families[id]}.{id.replace('-', '_')}"
            self._loaded[id] = rule = importlib.import_module(module).rule
            rule.family = self.families[id]
        return self._loaded[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self.families)

    def __len__(self) -> int:
        return len(self.families)

    def add_own_rules(self, files: Sequence[Path]) -> None:
        """Add the rules of installed packages, and those in these files."""
        for entry in importlib.metadata.entry_points(group="urtrace.rules"):
            self._add(f"the entry point {entry.name}", entry.load)
        for file in dict.fromkeys(file.resolve() for file in files):
            self._add(str(file), partial(runpy.run_path, str(file)))

    def _add(self, source: str, load: Callable[[], object]) -> None:
        """`load` gives a rule, a module, or the names that a file defines."""
        from urtrace.rule import Rule, failure_of

        try:
            loaded = load()
            names = loaded if isinstance(loaded, dict) else vars(loaded)
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot load rules from {source}: {failure_of(error)}") from error
        found = [each for each in (loaded, *names.values()) if isinstance(each, Rule)]
        if not found:
            raise InputError(
                f"{source} defines no rule. Give it one: rule = Rule(id, severity, __doc__)"
            )
        for rule in found:
            if not (
                _ID.fullmatch(str(rule.id)) and rule.severity in list(Severity) and rule.manual
            ):
                raise InputError(
                    f"the rule {rule.id} in {source} needs an id like my-rule, a severity and a "
                    "manual."
                )
            if self.get(rule.id, rule) is not rule:
                raise InputError(f"{source} defines {rule.id}, which is taken. Give it another id.")
            rule.family, rule.shows_arguments = rule.family or "custom", True
            self._loaded[rule.id], self.families[rule.id] = rule, rule.family
