"""Loading `urtrace.yaml` and profiles."""

import codecs
import os

import pytest
from runtimes import NEWEST

from urtrace.check.checker import Checker
from urtrace.config.profiles import find_config, load_config, load_profile
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Exited
from urtrace.terminal.errors import InputError
from urtrace.trace.records import Process

SAMPLE = """\
# Größe
fail_on: warning
rules:
  usm-leak: note
  leaks: off
log:
  functions: [urEnqueue*]
suppressions:
  - rule: double-release
    function: upload
    reason: The driver's fault.
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, **options):
        path = tmp_path / "urtrace.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path, **options)

    return load


def levels(config):
    return {rule.id: level for rule, level in config.rules().items()}


def test_rule_beats_its_family(load):
    chosen = levels(load(SAMPLE))
    assert (chosen["usm-leak"], chosen["double-release"]) == (Severity.NOTE, None)
    assert not {"handle-leak", "mapping-leak"} & chosen.keys()


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + SAMPLE.encode(),
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("\n", "\r"),
        SAMPLE.replace("\n", "  \n").rstrip(),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("off", "'off'"),
        SAMPLE.replace("off", "OFF").replace("warning", "Warning"),
        SAMPLE.replace("off", "false"),
        SAMPLE.replace("[urEnqueue*]", "urEnqueue*"),
        SAMPLE.replace("# Größe", "---") + "limits:\n...\n",
    ],
)
def test_file_as_people_save_it(load, saved):
    assert load(saved) == load(SAMPLE)


@pytest.mark.parametrize("content", ["", "\n", "# nothing yet\n", "---\n", "\ufeff", "rules:\n"])
def test_empty_file_changes_nothing(load, content):
    assert load(content) == load_profile("default")


@pytest.mark.parametrize(
    ("content", "line", "phrase"),
    [
        ("\nfail-on: error", 2, "no key fail-on. Did you mean fail_on?"),
        ("fail_on: warnings", 1, "Did you mean warning?"),
        ("rules:\n  leaks: off\n  usm-leek: off", 3, "Did you mean usm-leak?"),
        ("rules:\n  leaks: warn", 2, "Did you mean warning?"),
        ("rules:\n  leaks:", 2, "leaks cannot be empty"),
        ("rules: [leaks]", 1, "`key: value`"),
        ("log:\n  function: x", 2, "Did you mean functions?"),
        ("log:\n  calls: many", 2, "not a call range"),
        ("guard: ture", 1, "Did you mean true?"),
        ("redzone: 1048577", 1, "from 0 to 1048576"),
        ("stack_depth: deep", 1, "whole number from 1 to 128"),
        ("extends: stirct", 1, "Did you mean strict?"),
        ("\nrule_files: [gone.py]", 2, "no file gone.py"),
        ("baseline: gone.yaml", 1, "--write-baseline"),
        ("suppressions:\n- {rule: leaks, reason: a}\n- rule: leaks", 3, "needs a reason"),
        ("suppressions:\n- reason: a\n  rule: leak", 3, "Did you mean leaks?"),
        ("suppressions:\n- reason: a", 2, "hide everything"),
        ("fail_on: off", 1, "off. The choices are error, warning, note, never."),
        ("fail_on: none", 1, "The choices are"),
        ("rules: {leaks: on}", 1, "on. The choices are error, warning, note, off."),
        ("colour: on", 1, "The choices are fail_on, "),
        ("suppressions:\n- reason: a\n  source: ''", 3, "source cannot be empty"),
        ("suppressions:\n- reason: a\n  function:\n  rule: leaks", 3, "function cannot be empty"),
        ("suppressions:\n- {reason: a, rule: leaks, stack: []}", 2, "stack cannot be empty"),
        ("suppressions:\n- {reason: a, rule: leaks, max_count: }", 2, "max_count cannot be empty"),
        ("suppressions:\n- {reason: ' ', rule: leaks}", 2, "reason cannot be empty"),
        ('baseline: "a\\0"', 1, "no file can have this name"),
        ("extends: " + "x" * 300, 1, "no profile or file"),
        (f"log: {{tests: [&a '{'x' * 500_000} '{', *a' * 50_000}]}}", 1, "too much text"),
        ("guard: on\n\nguard: off", 3, "on line 1 too"),
        ("rules:\n\tleaks: off", 2, "Use plain spaces"),
        ("suppressions:\n- reason: a\n  function: *upload", 3, "quotes"),
        ("- leaks", 1, "`key: value`"),
        (b"guard: on\n# Gr\xf6\xdfe\n", 2, "UTF-8"),
        ("log: " + "[" * 100_000, 1, ""),
        ("log: &a {<<: *a}", 1, "holds itself"),
        ("#" * 3_000_000, 1, "over 2 MiB"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_mistake_is_named_with_its_line(load, content, line, phrase):
    with pytest.raises(InputError) as error:
        load(content)
    assert str(error.value).startswith(f"urtrace.yaml:{line}: ")
    assert phrase in str(error.value)


def test_null_unsets_a_key(load):
    entries = "[&a {rule: leaks, function: f, reason: r}, {<<: *a, function: null}]"
    *_, first, second = load(f"suppressions: {entries}").suppressions
    assert (first.function, second.function) == ("f", None)


def test_aliases_cannot_blow_a_file_up(load):
    entry = f"&a {{reason: r, stack: [{'f, ' * 5000}]}}"
    with pytest.raises(InputError, match="over 200,000 values"):
        load(f"suppressions: [{entry}{', *a' * 5000}]")


def test_extends_adds_up_and_the_later_wins(load, tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "team" / "base.yaml").write_text(
        "extends: [strict, ../urtrace.yaml]\nrules: {usm-leak: note, bounds: note}\n"
        "limits: {shown_findings: 1}\nsuppressions: [{rule: leaks, file: x.c, reason: r}]"
    )
    config = load("extends: team/base.yaml\nrules: {leaks: warning}\nlimits: {linger_seconds: 2}")
    assert (config.fail_on, config.redzone) == ("warning", 256)
    assert (levels(config)["usm-leak"], levels(config)["usm-out-of-bounds"]) == ("warning", "note")
    assert (config.limits.shown_findings, config.limits.linger_seconds) == (1, 2)
    assert list(config.suppressions.values())[-1] == "team/base.yaml:4"
    assert load_profile("default").suppressions.items() < config.suppressions.items()


def test_named_profile_beats_the_file_and_flags_beat_both(load):
    assert load("extends: Strict", profile="default") == load_profile("default")
    config = load("fail_on: never\nredzone: 8\nguard: on", profile="strict")
    assert config.fail_on == "warning"
    usual = load_profile("default").shim_settings()
    assert config.shim_settings() == usual | {"URTRACE_GUARD": "1", "URTRACE_REDZONE": "256"}
    flags = {"guard": False, "redzone": 0}
    assert load("guard: on", profile="strict", flags=flags).shim_settings() == usual


@pytest.mark.parametrize(
    ("text", "checks", "is_sampled"),
    [
        ("deep: false", "15", True),
        ("extends: strict", "15", True),
        ("deep_checks: {races: false, host: false}", "3", True),
        ("deep_checks: {bounds: false, unwritten: false, races: false, host: false}", None, False),
        ("extends: [calls, deep]", "15", False),
        ("{extends: strict, deep: true}", "15", False),
        ("sample: false", None, False),
        ("extends: calls", None, False),
        ("extends: advice", None, False),
        ("advice: true", None, False),
        ("extends: trace", None, False),
    ],
)
def test_which_loads_and_stores_are_checked(load, text, checks, is_sampled):
    settings = load(text).shim_settings()
    assert (settings.get("URTRACE_DEEP"), "URTRACE_SAMPLE" in settings) == (checks, is_sampled)


@pytest.mark.parametrize(
    ("fail_on", "failing"), [("never", 0), ("error", 1), ("warning", 2), ("note", 3)]
)
def test_what_fails(load, fail_on, failing):
    config = load(f"fail_on: {fail_on}")
    assert list(filter(config.fails, Severity)) == list(Severity)[:failing]


def test_nearest_file_is_found(tmp_path):
    (deep := tmp_path / "a" / "b").mkdir(parents=True)
    (tmp_path / "urtrace.yaml").touch()
    assert find_config(deep) == tmp_path / "urtrace.yaml"
    (tmp_path / "a" / ".urtrace.yml").touch()
    assert find_config(deep) == tmp_path / "a" / ".urtrace.yml"


def test_strangers_file_in_a_public_folder_is_ignored(tmp_path, monkeypatch):
    (tmp_path / "urtrace.yaml").touch()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert find_config(tmp_path) == tmp_path / "urtrace.yaml"
    tmp_path.chmod(0o1777)
    assert find_config(tmp_path) != tmp_path / "urtrace.yaml"


@pytest.mark.parametrize(
    ("level", "severities"),
    [(None, ["error", "warning"]), ("error", ["error", "warning"]), ("note", ["note", "note"])],
)
def test_level_does_not_raise_what_a_rule_doubts(api_of, level, severities):
    rule = Rule("invented", Severity.ERROR, "")
    problems = [Problem("", "", subject=1), Problem("", "", subject=2, severity=Severity.WARNING)]
    rule.on(Exited)(lambda *_: problems)
    checker = Checker(
        api_of(NEWEST), Process(1, b"", b"", False), {rule: level and Severity(level)}
    )
    checker.end(exited=True)
    assert [finding.severity for finding in checker.problems.findings(lambda _: ())] == severities
