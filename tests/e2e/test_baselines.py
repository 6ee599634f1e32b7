"""Rewriting a baseline: an entry is dropped only if the run could have shown its finding."""

import json
import subprocess
import sys

import pytest
import yaml
from commands import URTRACE, environment, execute
from matrix import ONLY_WITH_ALL

from urtrace.check.verdict import BASELINE_REASON, Verdict
from urtrace.config.profiles import load_config
from urtrace.config.suppression import Suppression
from urtrace.finding import Finding, Severity, Site
from urtrace.reports.baseline import write_baseline
from urtrace.trace.location import Frame

BUGS = ["leak", "kernel", "k"]
BOTH = ["double-release", "usm-leak"]
PYTEST = [sys.executable, "-m", "pytest"]


@pytest.fixture
def entries(tmp_path):
    def rules():
        listed = yaml.safe_load((tmp_path / "b.yaml").read_text())["suppressions"]
        return sorted(entry["rule"] for entry in listed)

    return rules


@pytest.fixture
def rewrite(client, old_runtime, entries, tmp_path):
    """Writes a baseline of both bugs, and gives a function that runs a command with it.

    That returns how many entries were reported as unused, and the rules of those that a rewrite
    of the baseline keeps.
    """
    given = {"cwd": tmp_path, "URTRACE_RUNTIME": old_runtime}
    execute(URTRACE, "run", "--write-baseline=b.yaml", "--", client, *BUGS, **given)
    assert entries() == BOTH

    def run(*command):
        execute(*command, URTRACE_BASELINE="b.yaml", URTRACE_REPORT="r.json", **given)
        written = execute(*command, URTRACE_WRITE_BASELINE="b.yaml", **given)
        assert written.returncode == 0, written.stdout + written.stderr
        return len(json.loads((tmp_path / "r.json").read_text())["unused_suppressions"]), entries()

    return run


@pytest.fixture
def suite(client, tmp_path):
    """A pytest suite whose program has neither of the baseline's bugs."""
    (tmp_path / "tests").mkdir()
    for name in "ab":
        text = f"import os\ndef test_{name}(): os.system('{client}')\ndef test_more(): pass\n"
        (tmp_path / "tests" / f"test_{name}.py").write_text(text)


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize(
    "launcher",
    [
        pytest.param([*PYTEST, "--urtrace"], id="alone"),
        pytest.param([URTRACE, "run", *PYTEST, "--urtrace"], id="under-run", marks=ONLY_WITH_ALL),
        pytest.param([URTRACE, "run", *PYTEST], id="run-alone"),
    ],
)
def test_part_of_a_suite_drops_nothing(rewrite, launcher, tmp_path):
    for words in ("-k test_a", "tests/test_a.py", "tests/test_a.py::test_a"):
        assert rewrite(*launcher, *words.split()) == (0, BOTH)
    (tmp_path / "conftest.py").write_text("def pytest_collection_modifyitems(items): items.pop()")
    assert rewrite(*launcher, "-n", "1") == (0, BOTH)
    (tmp_path / "conftest.py").unlink()
    assert rewrite(*launcher, "tests") == (2, [])


def test_pytest_alone_keeps_the_leaks_of_its_own_process(rewrite, old_runtime, tmp_path):
    loader = old_runtime / "lib" / "libur_loader.so.0"
    (tmp_path / "test_it.py").write_text(
        f"import ctypes\ndef test_it(): ur = ctypes.CDLL('{loader}'); ur.urInit(0)"
    )
    assert rewrite(*PYTEST, "--urtrace") == (1, ["usm-leak"])
    assert rewrite(URTRACE, "run", *PYTEST, "--urtrace") == (1, [])


@pytest.mark.usefixtures("suite")
def test_entry_that_may_be_a_skipped_tests_is_kept(rewrite, tmp_path):
    (tmp_path / "tests" / "test_c.py").write_text("import pytest\ndef test_c(): pytest.skip()")
    with (tmp_path / "b.yaml").open("a") as file:
        for rule, test in ("data-race", "test_c"), ("unknown-handle", "test_a"):
            file.write(f"- {{rule: {rule}, stack: [{test}], max_places: 1, reason: Known.}}\n")
    assert rewrite(*PYTEST, "--urtrace") == (1, ["data-race", *BOTH])


def test_ctest_selection(rewrite, client, tmp_path):
    (tmp_path / "CTestTestfile.cmake").write_text(f"add_test(a {client})\nadd_test(b {client})")
    assert rewrite(URTRACE, "run", "ctest", "-R", "a") == (0, BOTH)
    assert rewrite(URTRACE, "run", "ctest") == (2, [])


def test_rule_that_is_off(rewrite, client, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("rules: {lifetime: off}")
    assert rewrite(URTRACE, "run", client) == (1, ["double-release"])


def test_process_whose_leaks_were_not_checked(rewrite, urtrace, client):
    urtrace("run", "--trace", "t", "--", "sh", "-c", f"{client}; {client} leak vanish")
    assert rewrite(URTRACE, "check", "t") == (1, ["usm-leak"])
    assert rewrite(URTRACE, "run", client, "leak", "vanish") == (0, ["usm-leak"])


@pytest.mark.parametrize("stripping", ["--strip-debug", "--strip-all", None])
def test_finding_without_symbols_keeps_the_entry_that_may_be_its_own(
    rewrite, client, tmp_path, stripping
):
    path, program = tmp_path / "b.yaml", tmp_path / "client"
    path.write_text(path.read_text().replace(BASELINE_REASON, "Edited."))
    subprocess.run(["objcopy", *filter(None, [stripping]), client, program], check=True)
    without_symbolizer = [] if stripping else ["env", f"PATH={tmp_path}"]
    unused, rules = rewrite(*without_symbolizer, URTRACE, "run", program, "leak")
    assert (unused, set(rules), path.read_text().count("Edited.")) == (1, {"usm-leak"}, 1)
    assert rewrite(URTRACE, "run", client, "leak")[1] == ["usm-leak"]
    assert "Edited." in path.read_text()


def test_bare_processes_add_to_one_baseline(urtrace, client, entries, tmp_path):
    shim = urtrace("shim", "--", client).stdout.strip()
    variables = environment(UR_ADAPTERS_FORCE_LOAD=shim, URTRACE_WRITE_BASELINE="b.yaml")
    given = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "cwd": tmp_path}
    processes = [
        subprocess.Popen([client, "read", "read", *words], env=variables, **given)
        for words in (["leak"], ["kernel", "k"], ["freed-pointer"], [])
    ]
    for process in processes:  # by now each has read the file
        process.stdin.write(b"a")
        assert process.stdout.readline() == b"a\n"
    for process in processes[:-1]:
        process.stdin.write(b"b")
    for process in processes:
        process.communicate(b"b" * (process is processes[-1]))
    assert [process.returncode for process in processes] == [0] * 4
    assert entries() == [*BOTH, "usm-use-after-free"]


@pytest.mark.parametrize("has_source", [True, False])
def test_large_baseline_is_read_and_matched_in_linear_time(tmp_path, monkeypatch, has_source):
    count, source, path = 10_000, tmp_path / "app.c", tmp_path / "b.yaml"
    source.write_text("".join(f"leak({n}); // {'long ' * 30}\n" for n in range(count)))

    def judge(verdict, file):
        for line in range(1, count + 1):
            site = Site("", "urUSMHostAlloc", line, (Frame("main", str(file), line, "app"),))
            verdict.add(Finding("usm-leak", Severity.ERROR, "", "", site, None, [], None, 1))
        return verdict

    write_baseline(path, judge(Verdict(load_config(), is_baseline=True), source))
    assert path.stat().st_size > 2 << 20
    tries, matches = [], Suppression.matches
    monkeypatch.setattr(Suppression, "matches", lambda *given: tries.append(1) or matches(*given))
    verdict = judge(Verdict(load_config(baseline=path)), source if has_source else "gone/app.c")
    assert (verdict.findings, len(verdict.suppressed)) == ([], count)
    assert len(tries) < 20 * count


def test_home_folder(urtrace, client, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("baseline: ~/b.yaml")
    home = tmp_path / "home"
    assert urtrace("run", "--write-baseline=~/b.yaml", "--", client, "leak", HOME=home).status == 0
    assert urtrace("run", "--", client, "leak", HOME=home).status == 0
    assert (home / "b.yaml").exists()
