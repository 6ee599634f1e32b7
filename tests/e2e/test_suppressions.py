"""urtrace.yaml, suppressions and baselines, on the real runtime."""

import pytest
from cases import file_and_line, line_of
from commands import execute, outcome_of
from runtimes import APP


@pytest.fixture
def config(tmp_path):
    return (tmp_path / "urtrace.yaml").write_text


@pytest.fixture
def edited(c_program, tmp_path_factory):
    """The program, rebuilt in another folder with each pair's first text replaced."""

    def build(*pairs):
        text = APP.read_text()
        for old, new in pairs:
            assert old in text
            text = text.replace(old, new)
        source = tmp_path_factory.mktemp("edited") / APP.name
        source.write_text(text)
        return source, c_program(source)

    return build


def test_flag_beats_variable_beats_file(run, app, config, tmp_path):
    config("rules: {leaks: warning}\nfail_on: warning")
    (folder := tmp_path / "build" / "tests").mkdir(parents=True)
    command, variable = ["--", app, "leak"], {"URTRACE_PROFILE": "default", "cwd": folder}
    assert run(*command, cwd=folder).status == 23
    assert run(*command, **variable).status == 0
    outcome = run("--profile", "strict", *command, **variable)
    assert (outcome.status, outcome.report["findings"][0]["severity"]) == (23, "warning")


def test_mistake_stops_the_run_before_it_starts(run, app, config):
    config("rules:\n  usm-leek: off")
    outcome = run("--", app, "echo", stdin="x")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert outcome.stderr == (
        "urtrace: urtrace.yaml:2: there is no rule or family usm-leek. Did you mean usm-leak?\n"
    )


def test_shim_gets_its_settings(run, config):
    config("guard: on\nbreak_on_error: on\nredzone: 8")
    flags = ["--no-guard", "--device-times", "--allow-empty"]
    lines = run(*flags, "--", "env", URTRACE_REDZONE=16, URTRACE_GUARD=1).stdout.splitlines()
    wanted = {"GUARD=0", "BREAK_ON_ERROR=1", "REDZONE=16", "DEVICE_TIMES=1"}
    assert wanted <= {line.removeprefix("URTRACE_") for line in lines}


@pytest.mark.parametrize("depth", [2, 70])
@pytest.mark.parametrize("is_bare", [False, True])
def test_stack_depth(urtrace, run, app, device, config, tmp_path, depth, is_bare):
    config(f"stack_depth: {depth}")
    if is_bare:
        shim, report = urtrace("shim").stdout.strip(), tmp_path / "bare.json"
        variables = device | {"UR_ADAPTERS_FORCE_LOAD": shim, "URTRACE_REPORT": report}
        outcome = outcome_of(execute(app, "deep-leak", cwd=tmp_path, **variables), report)
    else:
        outcome = run("--", app, "deep-leak")
    assert len(outcome.report["findings"][0]["stack"]) == depth
    assert outcome.stderr.count(" in descend\n") == depth - 1


def test_log_filters_and_limits(run, app, config):
    config("log: {functions: urUSM*}\nlimits: {shown_findings: 1}")

    def logged(*flags):
        outcome = run(*flags, "--", app, "leak", "overflow")
        assert "urtrace: 1 more finding" in outcome.stderr
        assert len(outcome.rules) == 2
        lines = outcome.stderr.splitlines()
        return {line.split()[2].partition("(")[0] for line in lines if " t1 " in line}

    assert logged() == set()
    assert logged("--log") == {"urUSMHostAlloc", "urUSMFree"}
    assert logged("--exclude", "*Free") == {"urUSMHostAlloc"}


def test_summary_counts_the_suppressed_and_names_the_unused(run, app, config):
    config(
        "suppressions:\n- {rule: leaks, function: leak, reason: Kept on purpose.}\n"
        "- {file: gone.c, reason: Long fixed.}"
    )
    outcome = run("--", app, "leak", "overflow")
    assert (outcome.status, outcome.rules) == (23, ["usm-out-of-bounds"])
    assert [each["reason"] for each in outcome.report["suppressed"]] == ["Kept on purpose."]
    unused = {"place": "urtrace.yaml:3", "reason": "Long fixed."}
    assert outcome.report["unused_suppressions"] == [unused]
    assert "unused suppression at urtrace.yaml:3: Long fixed." in outcome.stderr
    assert outcome.stderr.endswith("1 error, 1 suppressed, 1 unused suppression\n")


def test_baseline_outlasts_edits_and_hides_nothing_new(run, app, edited, config):
    words = ["leak", "overflow"]
    config("baseline: known.yaml")
    assert run("--write-baseline", "known.yaml", "--", app, *words).status == 0

    _, moved = edited(("#include <stdio.h>", "\n\n#include <stdio.h>\nchar padding[9999] = {1};"))
    outcome = run("--", moved, *words)
    assert (outcome.status, len(outcome.report["suppressed"])) == (0, 2)

    old = "  urUSMHostAlloc(context, NULL, NULL, 100, &memory); // the leak\n"
    source, worse = edited((old, old.replace("100", "5").replace("the leak", "is new") + old))
    (new,) = run("--", worse, *words).report["findings"]
    assert file_and_line(new) == ("app.c", line_of(source, "is new"))
    assert run("--", edited((old, old + old))[1], *words).rules == ["usm-leak"]
    assert run("--", app, "deep-leak").rules == ["usm-leak"]


def test_rewriting_a_baseline_loses_nothing(run, app, config, tmp_path):
    path, write = tmp_path / "known.yaml", ["--write-baseline", "known.yaml", "--", app]
    run(*write, "leak", "overflow")
    path.write_text(edited := path.read_text().replace("It was there", "Mine, from"))
    assert run(*write, "abort").status == 134
    assert path.read_text() == edited
    run(*write, "leak")
    assert (path.read_text().count("rule:"), path.read_text().count("Mine")) == (1, 1)

    config(own := "suppressions: [{rule: leaks, reason: Mine.}]")
    assert run("--write-baseline", "urtrace.yaml", "--", app).status == 2
    assert (tmp_path / "urtrace.yaml").read_text() == own
