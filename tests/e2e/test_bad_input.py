"""Each mistake gets one line that names its cause and its cure."""

import shutil

import pytest
from world import NEWEST, URTRACE, execute, outcome_of, prefix_of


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


def test_no_compiler(urtrace, other_runtime, tmp_path):
    assert_refused(urtrace("shim", "--runtime", other_runtime, PATH=tmp_path), "C compiler", "gcc")


def test_shim_for_another_runtime(urtrace, client, other_runtime, old_runtime, tmp_path):
    cure = f"--runtime {old_runtime}"
    assert_refused(
        urtrace("run", "--runtime", other_runtime, "--", client), "another runtime", cure
    )
    shim = urtrace("shim", "--runtime", other_runtime).stdout.strip()
    bare = outcome_of(execute(client, UR_ADAPTERS_FORCE_LOAD=shim), tmp_path / "none")
    assert_refused(bare, "another runtime", cure)


def test_loader_interception(urtrace, client):
    assert_refused(urtrace("run", "--", client, UR_ENABLE_LOADER_INTERCEPT=1), "Unset it")


def test_no_such_adapter(urtrace, client):
    assert_refused(urtrace("run", "--adapter", "none.so", "--", client), "no adapter", "none.so")


@pytest.mark.parametrize("part", [".", "*/", "*/liburtrace.so", "*/libur_private_loader.so"])
def test_cache_that_others_can_write(urtrace, client, tmp_path, part):
    cache = tmp_path / "cache"
    assert urtrace("run", "--", client, URTRACE_CACHE=cache).status == 0
    assert cache.stat().st_mode & 0o077 == 0
    (cache if part == "." else next(cache.glob(part))).chmod(0o777)
    assert_refused(urtrace("run", "--", client, URTRACE_CACHE=cache), "not safe")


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


def test_doctor(old_runtime, tmp_path):
    well = execute(URTRACE, "doctor", "--runtime", old_runtime)
    assert well.returncode == 0
    assert "found    devices         old device" in well.stdout
    ill = execute(URTRACE, "doctor", "--runtime", tmp_path, PATH=tmp_path)
    missing = [line.split()[1] for line in ill.stdout.splitlines() if line.startswith("missing")]
    assert (ill.returncode, missing) == (2, ["C", "symbolizer", "runtime"])
