"""Report formats, each read back by a third-party library."""

import json
import re
import sys
from urllib.parse import unquote

import pytest
from cases import line_of
from commands import URTRACE, execute
from junitparser import Error, Failure, JUnitXml, Skipped
from runtimes import APP, NEWEST
from sarif_pydantic import Sarif

from urtrace.check.verdict import Verdict
from urtrace.config.profiles import load_profile
from urtrace.finding import Finding, Severity, Site
from urtrace.reports import sarif

BOTH = ["--report", "out/r.sarif", "--report", "out/r.xml"]
FILE = "src dir/a,b:100%.c"


@pytest.fixture
def build(c_program, tmp_path):
    """Builds the program from a source file inside a git checkout."""
    (tmp_path / ".git").mkdir()
    (tmp_path / FILE).parent.mkdir()

    def build(lines_above=0):
        (tmp_path / FILE).write_text("\n" * lines_above + APP.read_text())
        return c_program(tmp_path / FILE, NEWEST, f"-DLINES={lines_above}")

    return build


def sarif_in(folder):
    (run,) = Sarif.model_validate_json((folder / "out" / "r.sarif").read_bytes()).runs
    return run


def cases_in(folder):
    (suite,) = JUnitXml.fromfile(str(folder / "out" / "r.xml"))
    return suite, list(suite)


def uri_and_line(location):
    physical = location.physical_location
    return unquote(physical.artifact_location.uri), physical.region.start_line


def test_sarif(run, build, tmp_path):
    folder = tmp_path / "src dir"
    outcome = run(*BOTH, "--", build(), "overflow", "leak", cwd=folder)
    log = sarif_in(folder)
    overflow, leak = log.results
    assert (overflow.rule_id, overflow.level.value) == ("usm-out-of-bounds", "error")
    assert uri_and_line(overflow.locations[0]) == (FILE, line_of(APP, "the overflow"))
    assert uri_and_line(overflow.related_locations[0]) == (FILE, line_of(APP, "the allocation"))
    rule = log.tool.driver.rules[leak.rule_index]
    assert (rule.id, "sycl::free(data, queue);" in rule.help.text) == ("usm-leak", True)

    names = [result.partial_fingerprints["urtrace/v1"] for result in log.results]
    assert names == [finding["fingerprint"] for finding in outcome.report["findings"]]
    run(*BOTH, "--", build(lines_above=7), "leak", "overflow")
    moved = sarif_in(tmp_path).results
    assert uri_and_line(moved[1].locations[0]) == (FILE, line_of(APP, "the leak") + 7)
    assert [result.partial_fingerprints["urtrace/v1"] for result in moved] == names
    assert len(set(names)) == 2


def test_junit(run, build, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("suppressions: [{function: descend, reason: Known.}]")
    run(*BOTH, "--", build(), "overflow", "deep-leak")
    suite, (whole, overflow, leak) = cases_in(tmp_path)
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (3, 1, 0, 1)
    assert whole.is_passed
    assert (type(overflow.result[0]), overflow.result[0].type) == (Failure, "usm-out-of-bounds")
    assert f"{FILE}:{line_of(APP, 'the overflow')} in overflow" in overflow.result[0].text
    assert (type(leak.result[0]), leak.result[0].message) == (Skipped, "Known.")


def test_reports_are_written_after_a_crash(run, app, tmp_path):
    outcome = run(*BOTH, "--", app, "overflow", "abort")
    assert (outcome.status, outcome.rules) == (134, ["usm-out-of-bounds", "crash"])
    assert [result.rule_id for result in sarif_in(tmp_path).results] == outcome.rules
    _, (whole, overflow, _) = cases_in(tmp_path)
    assert (type(whole.result[0]), type(overflow.result[0])) == (Error, Failure)


def test_run_that_traced_nothing_fails_in_every_format(run, tmp_path):
    outcome = run(*BOTH, "--", "true", GITHUB_ACTIONS="true")
    assert not sarif_in(tmp_path).invocations[0].execution_successful
    assert cases_in(tmp_path)[0].errors == 1
    assert "::error title=urtrace::nothing was traced\n" in outcome.stderr


def test_github_annotations(run, build):
    program = build()
    assert "::error" not in run("--", program, "leak").stderr
    outcome = run("--", program, "leak", GITHUB_ACTIONS="true", COLUMNS=40)
    assert outcome.stdout == ""
    assert outcome.stderr.splitlines()[-1].startswith(
        f"::error file=src dir/a%2Cb%3A100%25.c,line={line_of(APP, 'the leak')},"
        "title=urtrace usm-leak::error[usm-leak]: usm#1, 100 bytes of host memory, is never freed"
    )


def test_text_from_the_program_stays_text(urtrace, client, tmp_path):
    name = "]]></x>&\x01\udcff\n::error::{0}[a](1)##[error]%0A"
    shown = r"]]></x>&\x01\xff\n::error::{0}[a](1)##[error]%0A"
    outcome = urtrace(
        "run", *BOTH, "--", client, "kernel", name, GITHUB_ACTIONS="true", URTRACE_TEST=name
    )
    assert shown in outcome.report["findings"][0]["arguments"]
    shown = shown.replace(r"\xff", "\ufffd")  # as the test's name has it
    assert shown in cases_in(tmp_path)[1][1].result[0].text

    stop, *console, resume, annotation = outcome.stderr.splitlines()
    assert resume == f"::{stop.removeprefix('::stop-commands::')}::"
    assert shown in "".join(console)
    assert shown.replace("%", "%25") in annotation


def test_sarif_message_holds_no_link_or_placeholder():
    verdict, site = Verdict(load_profile("default")), Site("", "urUSMFree", 1, ())
    text = "kernel {0} in a[1](2)\n"
    verdict.add(Finding("usm-leak", Severity.ERROR, text, "Help.", site, None, [], None, 1))
    (result,) = Sarif.model_validate_json(sarif.render(verdict)).runs[0].results
    assert result.message.text == r"kernel {{0}} in a\[1\](2)\\n. Help."


def commands_in(output):
    """The lines that GitHub's runner would obey."""
    obeyed = re.sub(r"^::stop-commands::(\w+)\n.*?^::\1::\n", "", output, flags=re.M | re.S)
    lines = [line for line in obeyed.splitlines() if not re.match(r"::\w+ .*title=urtrace", line)]
    return [line for line in lines if "##[" in line or line.lstrip().startswith("::")]


def test_no_output_carries_a_command_for_github(client, old_runtime, tmp_path):
    program = [client, "kernel", "##[error]x"]
    (link := tmp_path / "x##[error]x").symlink_to(client)
    (tmp_path / "test_it.py").write_text(
        "import os, subprocess\ndef test_it(): subprocess.run([os.environ['APP'], 'kernel', 'k'])"
    )
    variables = {"GITHUB_ACTIONS": "true", "URTRACE_RUNTIME": old_runtime, "APP": link, "CI": 1}
    for command in (
        [URTRACE, "run", "--trace", "t", "--log", *program],
        [URTRACE, "run", "--json", *program],
        [URTRACE, *program],
        [URTRACE, "--json", "--stdout", *program],
        [URTRACE, "show", "t"],
        [URTRACE, "check", "##[error]x"],
        [sys.executable, "-m", "pytest", "--urtrace"],
    ):
        run = execute(*command, cwd=tmp_path, **variables)
        assert "error]x" in run.stdout + run.stderr
        assert commands_in(run.stdout + run.stderr) == []
    lines = execute(URTRACE, "show", "--json", "t", cwd=tmp_path, **variables).stdout
    assert commands_in(lines) == []
    assert "##[error]x" in str([json.loads(line) for line in lines.splitlines()])


def test_sarif_names_a_file_whose_name_is_not_utf8(run, c_program, tmp_path):
    (source := tmp_path / "d\udcff" / "caf\udce9.c").parent.mkdir()
    source.write_text(APP.read_text())
    run(*BOTH, "--", c_program(source), "leak")
    (result,) = sarif_in(tmp_path).results
    assert result.locations[0].physical_location.artifact_location.uri == "d%FF/caf%E9.c"


def test_sarif_result_without_a_stack_has_a_location(urtrace, client, tmp_path):
    urtrace("run", "--profile", "trace", "--trace", "t", "--", client, "stranger")
    urtrace("check", "t", *BOTH)
    (result,) = sarif_in(tmp_path).results
    (location,) = result.locations
    assert location.physical_location.artifact_location.uri == "."
    assert result.related_locations == []


def test_unchecked_is_in_every_format_and_fails_nothing(urtrace, client, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("rules: {usm-use-after-free: note}")
    outcome = urtrace("run", *BOTH, "--", client, "freed-pointer")
    assert (outcome.status, outcome.report["unchecked"]) == (0, {"kernels_without_spirv": 1})
    (log,) = json.loads((tmp_path / "out" / "r.sarif").read_text())["runs"]
    assert log["properties"]["unchecked"] == outcome.report["unchecked"]
    (invocation,) = log["invocations"]
    notes = invocation["toolExecutionNotifications"]
    assert (invocation["executionSuccessful"], [e["level"] for e in notes]) == (True, ["note"] * 2)
    suite, (whole, _) = cases_in(tmp_path)
    assert whole.is_passed
    assert whole.system_out.splitlines() == [each["message"]["text"] for each in notes]
    assert [(p.name, p.value) for p in suite.properties()] == [
        ("unchecked.kernels_without_spirv", "1"),
        ("kernels.0.name", "app::saxpy<float>"),
        ("kernels.0.launches", "1"),
        ("kernels.0.checked", "0"),
        ("kernels.0.reason", "the device is not a CPU"),
    ]


@pytest.mark.parametrize(
    ("ending", "signal", "words"),
    [
        ("kill -SEGV $$", "SIGSEGV", "the program died of SIGSEGV"),
        ("kill -RTMIN+2 $$", "SIGRTMIN+2", "the program died of SIGRTMIN+2"),
        ("exit 139", None, "the command failed with status 139"),
        ("exit 0", None, "no findings"),
    ],
)
def test_last_line_says_how_the_program_ended(urtrace, client, ending, signal, words):
    outcome = urtrace("run", "--profile=calls", "--", "bash", "-c", f"{client}; {ending}")
    *hint, last = outcome.stderr.splitlines()
    assert (outcome.report["signal"], last) == (signal, f"urtrace: 8 calls: {words}")
    assert len(hint) == (words == "no findings")


def test_death_before_any_call_is_named(urtrace, old_runtime):
    outcome = urtrace("run", "--runtime", old_runtime, "--", "bash", "-c", "kill -ABRT $$")
    assert outcome.stderr == "urtrace: nothing was traced, and the program died of SIGABRT.\n"
