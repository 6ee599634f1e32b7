"""Profiles: which rules run, what fails a run, and which findings are known."""

import importlib.resources
from fnmatch import fnmatchcase
from typing import Literal

import msgspec
from msgspec import Struct

from urtrace.finding import Finding, Severity
from urtrace.rule import Rule, built_in_rules

PROFILES = ("default", "strict", "trace")


class Suppression(Struct, frozen=True, forbid_unknown_fields=True):
    """Every pattern that is given must match. Those for frames must match one and the same."""

    reason: str
    rule: str = "*"
    call: str = "*"
    function: str | None = None
    library: str | None = None
    file: str | None = None
    max_count: int | None = None
    max_bytes: int | None = None

    def matches(self, finding: Finding) -> bool:
        return (
            fnmatchcase(finding.rule, self.rule)
            and fnmatchcase(finding.site.function, self.call)
            and (self.max_count is None or finding.count <= self.max_count)
            and (self.max_bytes is None or finding.bytes <= self.max_bytes)
            and any(
                (self.function is None or fnmatchcase(frame.function or "", self.function))
                and _path_matches(frame.library, self.library)
                and _path_matches(frame.file, self.file)
                for frame in finding.site.stack
            )
        )


def _path_matches(path: str | None, pattern: str | None) -> bool:
    """A pattern may leave out any number of the path's leading folders."""
    if pattern is None or path is None:
        return pattern is None
    return fnmatchcase(path, pattern) or fnmatchcase(path, f"*/{pattern}")


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    extends: str | None = None
    fail_on: Literal["error", "warning"] = "error"
    run_rules: bool = True
    suppressions: tuple[Suppression, ...] = ()

    def shim_settings(self) -> dict[str, str]:
        return {} if self.run_rules else {"URTRACE_RECORD_ONLY": "1"}

    def rules(self) -> dict[Rule, Severity | None]:
        return dict.fromkeys(built_in_rules().values()) if self.run_rules else {}

    def fails(self, severity: Severity) -> bool:
        return severity in (Severity.ERROR, self.fail_on)


def load_profile(name: str) -> Config:
    text = importlib.resources.files("urtrace.configs").joinpath(f"{name}.yaml").read_bytes()
    config = msgspec.yaml.decode(text, type=Config)
    inherited = load_profile(config.extends).suppressions if config.extends else ()
    return msgspec.structs.replace(config, suppressions=inherited + config.suppressions)
