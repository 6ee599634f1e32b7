"""Profiles: what runs and what fails, with a project's urtrace.yaml on top."""

import glob
import importlib.resources
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from fnmatch import filter as matching
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from urtrace.config.forced_failure import forced_failures
from urtrace.config.log_filter import LogFilter
from urtrace.config.spelling import suggestion
from urtrace.config.suppression import Suppression
from urtrace.config.yaml_file import Document, Keys
from urtrace.files.outputs import start_of
from urtrace.files.paths import real_path
from urtrace.finding import Severity
from urtrace.rule import Rule, all_rules
from urtrace.trace.records import DeepCheck

PROFILES = ("default", "strict", "deep", "advice", "trace")
MAX_REDZONE = 1 << 20
MAX_HANG_SECONDS = 1_000_000
BASELINE_HEADING = (
    "# Written by `urtrace --write-baseline`, which keeps a reason that you have edited."
)
_MAX_MEBIBYTES, _MAX_BASELINE_MEBIBYTES = 2, 256
_MAX_NAME = 4096
_FILE_NAMES = ("urtrace.yaml", "urtrace.yml", ".urtrace.yaml", ".urtrace.yml")
_BUILT_IN = Path(str(importlib.resources.files("urtrace.configs")))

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


class _Settings(Struct, frozen=True):
    fail_on: Literal["error", "warning", "note", "never"] = "error"
    run_rules: bool = True
    allow_empty: bool = False
    guard: bool = False
    break_on_error: bool = False
    fail: tuple[str, ...] = ()
    device_times: bool = False
    redzone: Annotated[int, Meta(ge=0, le=MAX_REDZONE)] = 0
    deep: bool = False
    deep_checks: DeepChecks = DeepChecks()
    advice: bool = False
    hang_after: Annotated[float, Meta(ge=0, le=MAX_HANG_SECONDS)] = 0
    stack_depth: Annotated[int, Meta(ge=1, le=128)] | None = None
    own_packages: tuple[Annotated[str, Meta(pattern=r"^\w+$")], ...] = ()
    log: LogFilter = LogFilter()
    limits: Limits = Limits()


class ConfigFile(_Settings, frozen=True):
    """The keys of a file. docs/configuration.md explains each."""

    extends: tuple[str, ...] = ()
    rule_files: tuple[str, ...] = ()
    rules: dict[str, Level] = {}
    suppressions: tuple[Suppression, ...] = ()
    baseline: str | None = None


class Config(_Settings, frozen=True):
    known_rules: dict[str, Rule] = {}
    levels: dict[str, Level] = {}  # by rule
    # Each with the file and line that it is from, unless it ships with urtrace.
    suppressions: dict[Suppression, str | None] = {}

    def rules(self) -> dict[Rule, Severity | None]:
        """The rules that run, each with the severity that it was given, if any."""
        levels = {rule: self.levels.get(name) for name, rule in self.known_rules.items()}
        return {
            rule: Severity(level) if level else None
            for rule, level in levels.items()
            if self.run_rules and level != "off" and (self.advice or not rule.is_advice)
        }

    def rule_names(self) -> dict[str, list[str]]:
        """The name of each family and of each rule, with the rules that it stands for."""
        names: dict[str, list[str]] = {}
        for rule in self.known_rules.values():
            for name in filter(None, (rule.family, rule.id)):
                names.setdefault(name, []).append(rule.id)
        return names

    def rules_named(self, pattern: str) -> set[str]:
        names = self.rule_names()
        return {rule for name in matching(names, pattern) for rule in names[name]}

    def fails(self, severity: Severity) -> bool:
        return self.fail_on != "never" and severity.is_at_least(Severity(self.fail_on))

    def shim_settings(self) -> dict[str, str]:
        wanted = structs.asdict(self.deep_checks) if self.deep and self.run_rules else {}
        deep = sum(DeepCheck[name.upper()] for name, is_on in wanted.items() if is_on)
        settings = {
            "URTRACE_DEEP": deep,
            "URTRACE_SHADOW_MEBIBYTES": deep and self.limits.shadow_mebibytes,
            "URTRACE_RECORD_ONLY": not self.run_rules,
            "URTRACE_MEASURE": self.advice,
            "URTRACE_GUARD": self.guard,
            "URTRACE_BREAK_ON_ERROR": self.break_on_error,
            "URTRACE_DEVICE_TIMES": self.device_times,
            "URTRACE_REDZONE": self.redzone,
            "URTRACE_STACK_DEPTH": self.stack_depth,
        }
        numbers = {name: str(int(value)) for name, value in settings.items() if value}
        return numbers | ({"URTRACE_FAIL": " ".join(self.fail)} if self.fail else {})


def find_config(start: Path) -> Path | None:
    """The nearest file, in this folder or above it."""
    for folder in (start, *start.parents):
        for path in filter(os.path.isfile, (folder / name for name in _FILE_NAMES)):
            # A config can run code, and anyone may leave a file in /tmp.
            if path.stat().st_uid == os.geteuid() or not folder.stat().st_mode & stat.S_IWOTH:
                return path
    return None


def load_profile(name: str) -> Config:
    return load_config(profile=name)


def load_config(
    path: Path | None = None,
    profile: str | None = None,
    baseline: Path | None = None,
    flags: Mapping[str, Any] = {},
    unread: Path | None = None,
    note_input: Callable[[Path], None] = lambda path: None,
) -> Config:
    """From weakest to strongest: the default profile, the file, the named profile, the flags.

    `unread` is a baseline that is about to be written, and so is left out. `note_input` is told
    of every file that is read.
    """
    written = real_path(unread) if unread else None
    # A file of the user's own is read even so, and the caller can then refuse to replace it.
    is_ours = written and (has_baseline_heading(written) or not os.path.exists(written))
    seen = {written} if written and is_ours else set()
    chosen = list(_with_bases(_BUILT_IN / f"{profile or 'default'}.yaml", seen, False))
    project = list(_with_bases(path, seen, bool(profile))) if path else []
    documents = [*chosen[:-1], *project, chosen[-1]] if profile else [*chosen, *project]
    named = [each for each in documents if "baseline" in each.values]
    if named and not baseline:
        baseline = _path_in(named[-1], ("baseline",), named[-1].values["baseline"])
        if real_path(baseline) != written and not os.path.exists(baseline):
            cure = "Write it with --write-baseline."
            raise named[-1].error(("baseline",), f"there is no file {baseline}. {cure}")
    if baseline and real_path(baseline) not in {*seen, written}:
        documents.append(read_baseline(baseline))

    rule_files = _rule_files(documents)
    for file in (*(document.path for document in documents), *rule_files):
        note_input(file)
    config = Config(known_rules=all_rules(rule_files))
    for document in documents:
        config = _overlaid(config, document)
    return structs.replace(config, **flags)


class _Baseline(Struct):
    suppressions: tuple[Suppression, ...] = ()


def read_baseline(path: Path) -> Document:
    return Document(path, _Baseline, _MAX_BASELINE_MEBIBYTES)


def has_baseline_heading(path: Path) -> bool:
    return BASELINE_HEADING.encode() in start_of(path)


def _with_bases(path: Path, seen: set[Path], skips_profiles: bool) -> Iterator[Document]:
    """A file after all that it extends. Each is read once, so a cycle does no harm."""
    if real_path(path) in seen:
        return
    seen.add(real_path(path))
    limit = _MAX_BASELINE_MEBIBYTES if has_baseline_heading(path) else _MAX_MEBIBYTES
    document = Document(path, ConfigFile, limit)
    for index, name in enumerate(document.values.get("extends", ())):
        if name.lower() in PROFILES:
            if not skips_profiles:
                yield from _with_bases(_BUILT_IN / f"{name.lower()}.yaml", seen, False)
        else:
            base = _file_named(document, ("extends", index), name, seen, PROFILES)
            yield from _with_bases(base, seen, skips_profiles)
    yield document


def _path_in(document: Document, keys: Keys, name: str) -> Path:
    if "\0" in name or len(name) > _MAX_NAME:
        raise document.error(keys, "no file can have this name.")
    return document.path.parent / os.path.expanduser(name)


def _file_named(
    document: Document, keys: Keys, name: str, seen: set[Path], others: tuple[str, ...] = ()
) -> Path:
    path = _path_in(document, keys, name)
    if os.path.isfile(path) or real_path(path) in seen:
        return path
    beside = glob.glob(f"*{glob.escape(path.suffix)}", root_dir=document.path.parent)
    valid = [*others, *(sorted(set(beside) - {document.path.name}) if path.suffix else ())]
    cure = suggestion(name, valid) if valid else "Name it relative to this file."
    raise document.error(keys, f"there is no {'profile or ' * bool(others)}file {name}. {cure}")


def _rule_files(documents: list[Document]) -> list[Path]:
    return [
        _file_named(document, ("rule_files", index), name, set())
        for document in documents
        for index, name in enumerate(document.values.get("rule_files", ()))
    ]


def _overlaid(config: Config, document: Document) -> Config:
    values, names = document.values, config.rule_names()

    def rules_named(pattern: str, *keys: str | int) -> set[str]:
        if found := config.rules_named(pattern):
            return found
        complaint = f"there is no rule or family {pattern[:100]}. {suggestion(pattern, names)}"
        raise document.error(keys, complaint)

    changes = {name: values[name] for name in _Settings.__struct_fields__ if name in values}
    for name in changes.keys() & {"log", "limits", "deep_checks"}:
        changes[name] = structs.replace(getattr(config, name), **changes[name])

    try:
        forced_failures(values.get("fail", ()))
    except ValueError as error:
        raise document.error(("fail",), f"{error}.") from error

    levels = dict(config.levels)
    # A rule's own line beats its family's, wherever it stands.
    for name in sorted(values.get("rules", ()), key=config.known_rules.__contains__):
        levels |= dict.fromkeys(rules_named(name, "rules", name), values["rules"][name])

    suppressions = dict(config.suppressions)
    is_built_in = document.path.parent == _BUILT_IN
    for index, entry in enumerate(values.get("suppressions", ())):
        keys = "suppressions", index
        if entry == Suppression(reason=entry.reason):
            raise document.error(keys, "this entry would hide everything. Add a rule or a place.")
        rules_named(entry.rule, *keys, "rule")
        suppressions.setdefault(entry, None if is_built_in else document.place(keys))
    return structs.replace(config, **changes, levels=levels, suppressions=suppressions)
