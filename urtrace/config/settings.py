"""Settings: the keys of a config, the rules that they select, and the shim's variables."""

from fnmatch import filter as matching
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct, field, structs

from urtrace.config.catalogue import ADVICE, Catalogue
from urtrace.config.log_filter import LogFilter
from urtrace.config.suppression import Suppression
from urtrace.device.gpu import Gpu
from urtrace.terminal.severity import Severity
from urtrace.trace.environment import DeepCheck, ShimSettings

if TYPE_CHECKING:
    from urtrace.rule import Rule

MAX_REDZONE = 1 << 20
MAX_HANG_SECONDS = 1_000_000
MAX_SUB_GROUP_SIZE = 128

Level = Literal["error", "warning", "note", "off"]


class Limits(Struct, frozen=True):
    shown_findings: Annotated[int, Meta(ge=0, le=1_000_000)] = 100
    linger_seconds: Annotated[int, Meta(ge=0, le=86_400)] = 10
    shadow_mebibytes: Annotated[int, Meta(ge=1, le=1 << 20)] = 1024


class DeepChecks(Struct, frozen=True):
    bounds: bool = True
    unwritten: bool = True
    races: bool = True
    host: bool = True


class Settings(Struct, frozen=True):
    fail_on: Literal["error", "warning", "note", "never"] = "error"
    run_rules: bool = True
    allow_empty: bool = False
    notes: bool = False
    guard: bool = False
    break_on_error: bool = False
    fail: tuple[str, ...] = ()
    device_times: bool = False
    redzone: Annotated[int, Meta(ge=0, le=MAX_REDZONE)] = 0
    sample: bool = True
    deep: bool = False
    deep_checks: DeepChecks = DeepChecks()
    gpu: str | None = None
    sub_group_size: Annotated[int, Meta(ge=1, le=MAX_SUB_GROUP_SIZE)] | None = None
    require_checked: Annotated[float, Meta(ge=0, le=100)] | None = None
    advice: bool = False
    hang_after: Annotated[float, Meta(ge=0, le=MAX_HANG_SECONDS)] = 0
    stack_depth: Annotated[int, Meta(ge=1, le=128)] | None = None
    own_packages: tuple[Annotated[str, Meta(pattern=r"^\w+$")], ...] = ()
    log: LogFilter = LogFilter()
    limits: Limits = Limits()


class ConfigFile(Settings, frozen=True):
    """The keys of a file. docs/configuration.md explains each."""

    extends: tuple[str, ...] = ()
    rule_files: tuple[str, ...] = ()
    rules: dict[str, Level] = {}
    suppressions: tuple[Suppression, ...] = ()
    baseline: str | None = None


class Config(Settings, frozen=True):
    known_rules: Catalogue = field(default_factory=Catalogue)
    levels: dict[str, Level] = {}  # by rule
    played_gpu: Gpu | None = None  # the one that `gpu` names
    save_kernels: Path | None = None  # only a flag gives it
    # Each with the file and line that it is from, unless it ships with urtrace.
    suppressions: dict[Suppression, str | None] = {}

    def rules(self) -> dict["Rule", Severity | None]:
        """The rules that run, each with the severity that it was given, if any."""
        families = self.known_rules.families if self.run_rules else {}
        wanted = (id for id, family in families.items() if self.advice or family != ADVICE)
        levels = {id: self.levels.get(id) for id in wanted}
        return {
            self.known_rules[id]: Severity(level) if level else None
            for id, level in levels.items()
            if level != "off"
        }

    def rule_names(self) -> dict[str, list[str]]:
        """The name of each family and of each rule, with the rules that it stands for."""
        names: dict[str, list[str]] = {}
        for id, family in self.known_rules.families.items():
            for name in (family, id):
                names.setdefault(name, []).append(id)
        return names

    def rules_named(self, pattern: str) -> set[str]:
        names = self.rule_names()
        return {rule for name in matching(names, pattern) for rule in names[name]}

    @property
    def checks_kernels(self) -> bool:
        checks = self.deep_checks
        return self.deep and self.run_rules and (checks.bounds or checks.unwritten or checks.races)

    def fails(self, severity: Severity) -> bool:
        return self.fail_on != "never" and severity.is_at_least(Severity(self.fail_on))

    def shim_settings(
        self, passes_faults: bool = False, fails_tests: bool = False
    ) -> dict[str, str]:
        is_sampled = self.sample and not self.deep and not self.advice  # which takes times
        is_on = (self.deep or is_sampled) and self.run_rules
        wanted = structs.asdict(self.deep_checks) if is_on else {}
        deep = sum(DeepCheck[name.upper()] for name in wanted if wanted[name])
        return ShimSettings(
            deep=deep,
            sample=bool(deep) and is_sampled,
            shadow_mebibytes=deep and self.limits.shadow_mebibytes,
            record_only=not self.run_rules,
            measure=self.advice and not deep & DeepCheck.HOST,
            guard=self.guard,
            break_on_error=self.break_on_error,
            passes_faults=passes_faults,
            fails_tests=fails_tests and self.run_rules,
            device_times=self.device_times,
            redzone=self.redzone,
            stack_depth=self.stack_depth or 0,
            fail=" ".join(self.fail),
            sub_group_size=self.sub_group_size or 0,
            gpu=self.gpu or "",
        ).as_variables()
