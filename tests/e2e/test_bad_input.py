"""Bad input: each mistake gets one line that names its cause and how to fix it."""

import shutil

import pytest
from commands import URTRACE, execute, in_shell, outcome_of, unprivileged
from matrix import ci_takes
from runtimes import NEWEST, RUNTIMES, prefix_of, require


def assert_refused(outcome, *phrases):
    assert outcome.status == 2
    assert outcome.stderr.startswith("urtrace: ")
    assert outcome.stderr.count("\n") == 1
    for phrase in phrases:
        assert phrase in outcome.stderr


@pytest.fixture
def other_runtime(old_runtime, tmp_path):
    prefix = shutil.copytree(old_runtime, tmp_path / "other")
    with (prefix / "lib" / "libur_loader.so.0").open("ab") as loader:
        loader.write(b"another build")
    return prefix


def test_no_such_command(urtrace):
    assert_refused(urtrace("run", "--", "no-such\x1b[2J"), r"no-such\x1b[2J", "no such command")


def test_command_that_cannot_run(urtrace, old_runtime, tmp_path):
    (tmp_path / "script").write_text("#!/no/such/shell\n")
    assert_refused(urtrace("run", "--", "./script"), "chmod +x")
    (tmp_path / "script").chmod(0o755)
    assert_refused(urtrace("run", "--runtime", old_runtime, "--", "./script"), "#! line")


def test_no_runtime(urtrace, tmp_path):
    assert_refused(urtrace("run", "--runtime", tmp_path, "--", "true"), "no runtime", "--runtime")


def test_no_header(urtrace, other_runtime):
    shutil.rmtree(other_runtime / "include")
    assert_refused(urtrace("shim", "--runtime", other_runtime), "no header", "--headers")


def test_release_2024_2_ships_no_header(urtrace):
    assert_refused(urtrace("shim", "--runtime", prefix_of("2024.2.1")), "no header", "2025.0")


def test_header_that_is_not_one(urtrace, other_runtime):
    (other_runtime / "include" / "ur_api.h").write_text("<html>")
    assert_refused(urtrace("shim", "--runtime", other_runtime), "not a Unified Runtime header")


def test_header_of_another_runtime(urtrace, old_runtime):
    options = ["--runtime", prefix_of(NEWEST), "--headers", old_runtime / "include"]
    assert_refused(urtrace("shim", *options), "belongs to another runtime")


def test_loader_that_is_not_one(urtrace, other_runtime):
    (other_runtime / "lib" / "libur_loader.so.0").write_text("INPUT(nothing)")
    assert_refused(urtrace("shim", "--runtime", other_runtime), "libur_loader.so.0")


@pytest.fixture
def no_tools(tmp_path):
    (tmp_path / "ziglang.py").touch()  # which hides the real package, and so its compiler
    return {"PATH": tmp_path, "PYTHONPATH": tmp_path}


def test_no_compiler(urtrace, other_runtime, no_tools):
    outcome = urtrace("shim", "--runtime", other_runtime, **no_tools)
    assert_refused(outcome, "C compiler", "urtrace[compiler]")


def test_shim_for_another_runtime(urtrace, client, other_runtime, old_runtime, tmp_path):
    fix = f"--runtime {old_runtime}"
    assert_refused(urtrace("run", "--runtime", other_runtime, "--", client), "another runtime", fix)
    shim = urtrace("shim", "--runtime", other_runtime).stdout.strip()
    bare = outcome_of(execute(client, UR_ADAPTERS_FORCE_LOAD=shim), tmp_path / "none")
    assert_refused(bare, "another runtime", fix)


def test_loader_interception(urtrace, client):
    assert_refused(urtrace("run", "--", client, UR_ENABLE_LOADER_INTERCEPT=1), "Unset it")


def test_no_such_adapter(urtrace, client):
    assert_refused(urtrace("run", "--adapter", "none.so", "--", client), "no adapter", "none.so")


def test_cache_that_others_can_write(urtrace, client, tmp_path):
    cache = tmp_path / "cache"
    assert urtrace("run", "--", client, URTRACE_CACHE=cache).status == 0
    assert cache.stat().st_mode & 0o077 == 0
    parts = ("*/", "*/liburtrace.so", "*/libur_private_loader.so")
    for path in (cache, *(next(cache.glob(part)) for part in parts)):
        path.chmod(0o777)
        assert_refused(urtrace("run", "--", client, URTRACE_CACHE=cache), f"{path}, so", "not safe")
        path.chmod(0o700)


@pytest.mark.parametrize(
    ("name", "cause"), [("out.txt", ".json"), ("/dev/null/x.json", "cannot write")]
)
def test_bad_report_is_refused_before_the_run(urtrace, client, name, cause):
    outcome = urtrace("run", "--report", name, "--", client, "query")
    assert_refused(outcome, cause)
    assert outcome.stdout == ""


def test_misspelt_rule(urtrace):
    assert_refused(urtrace("explain", "usm-leek"), "Did you mean usm-leak?")
    assert "Good:" in urtrace("explain", "usm-leak").stdout


def test_doctor(old_runtime, tmp_path, no_tools):
    well = execute(URTRACE, "doctor", "--runtime", old_runtime)
    assert well.returncode == 0
    assert "found    devices         old device" in well.stdout
    ill = execute(URTRACE, "doctor", "--runtime", tmp_path, **no_tools)
    missing = [line.split()[1] for line in ill.stdout.splitlines() if line.startswith("missing")]
    assert (ill.returncode, missing) == (2, ["C", "runtime"])


def test_doctor_loads_the_runtimes_own_libraries():
    prefix = require(RUNTIMES / "dpcpp")
    run = execute(
        URTRACE, "doctor", "--runtime", prefix, OCL_ICD_FILENAMES=prefix / "lib" / "libintelocl.so"
    )
    assert "found    devices" in run.stdout


def test_suppression_with_an_empty_value_is_refused(urtrace, client, tmp_path):
    (tmp_path / "urtrace.yaml").write_text('suppressions: [{source: "", reason: Known.}]')
    assert_refused(urtrace("run", "--", client, "leak"), "urtrace.yaml:1: source cannot be empty")


def test_unreadable_folder(client, old_runtime, tmp_path):
    (shut := tmp_path / "shut").mkdir(mode=0)

    def run(*words, **variables):
        command = unprivileged(URTRACE, *words)
        return outcome_of(execute(*command, cwd=tmp_path, **variables), tmp_path / "none")

    libraries = f"{shut}:{old_runtime}/lib"
    assert run("run", "--allow-empty", "true", shut, LD_LIBRARY_PATH=libraries).status == 0
    for flag in ("--report", "--write-baseline", "--baseline", "--config", "--trace", "--adapter"):
        assert_refused(run("run", flag, "shut/a/b.json", client), "shut/a/b.json", "denied")
    assert_refused(run("run", "--runtime", shut, client), "denied")


@pytest.mark.parametrize(
    "name", ci_takes(["x" * 300 + ".json", "loop.json", "/dev/null/x.json"], "loop.json")
)
def test_impossible_path(client, tmp_path, name):
    (tmp_path / "loop.json").symlink_to("loop.json")
    flags = [
        "report",
        "config",
        "baseline",
        "write-baseline",
        "trace",
        "runtime",
        "headers",
        "adapter",
    ]
    commands = [["run", f"--{flag}", name, client] for flag in flags]
    commands += [["--file", name, client], ["check", name], ["export", name, "-o", name], [name]]
    for words in commands:
        assert_refused(outcome_of(execute(URTRACE, *words, cwd=tmp_path), tmp_path / "none"))


def test_command_removes_the_working_folder(client, tmp_path):
    (folder := tmp_path / "work").mkdir()
    flags = ["--report", "r.json", "--report", "out/r.sarif"]
    script = f"rm -r {folder}; {client} leak"
    run = execute(URTRACE, "run", *flags, "sh", "-c", script, cwd=folder, GITHUB_ACTIONS="true")
    assert outcome_of(run, folder / "r.json").rules == ["usm-leak"]
    assert (run.returncode, (folder / "out" / "r.sarif").exists()) == (23, True)
    script = 'rm -r "$PWD"; exec "$@"'
    assert execute(*in_shell(script, URTRACE, "run", client), cwd=folder).returncode == 0


def test_missing_or_broken_tools(urtrace, client, old_runtime, tmp_path):
    urtrace("shim", "--", client)
    (tmp_path / "addr2line").touch(0o755)
    outcome = urtrace("run", "--", client, "leak", PATH=tmp_path, CMPLR_ROOT=old_runtime)
    assert (outcome.status, outcome.rules) == (23, ["usm-leak"])
    assert_refused(urtrace("shim", "--", client, CC="'cc", URTRACE_CACHE=tmp_path / "new"), "CC")


def test_rule_id_with_no_near_match_gets_the_choices(urtrace):
    assert_refused(urtrace("explain", "speed"), "The choices are", "usm-leak")
