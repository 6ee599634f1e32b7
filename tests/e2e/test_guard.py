"""`--guard`, `--break-on-error` and `--redzone`, on the old runtime, which needs no device."""

import signal

import pytest
from cases import file_and_line, line_of
from runtimes import PROGRAMS

SOURCE = PROGRAMS / "old_api" / "client.c"


def test_the_program_lives_on_and_a_later_check_agrees(urtrace, client):
    words = ["freed-pointer", "kernel", "k", "leak"]
    live = urtrace("run", "--guard", "--log", "--trace", "t", "--", client, *words)
    refused = {finding["rule"]: finding["refused"] for finding in live.report["findings"]}
    assert refused == {"usm-use-after-free": True, "double-release": True, "usm-leak": False}
    assert live.stderr.count("the call was refused") == 2
    assert urtrace("check", "t").report == live.report


@pytest.mark.parametrize(
    "config", ["rules: {lifetime: warning}", "suppressions: [{rule: lifetime, reason: known}]"]
)
def test_what_the_project_accepts_is_let_through(urtrace, client, tmp_path, config):
    (tmp_path / "urtrace.yaml").write_text(config)
    outcome = urtrace("run", "--guard", "--log", "--", client, "freed-pointer")
    assert (outcome.status, "refused" in outcome.stderr) == (0, False)


def test_break_on_error_stops_at_the_call(urtrace, client):
    outcome = urtrace("run", "--break-on-error", "--", client, "freed-pointer", "leak")
    assert outcome.status == 128 + signal.SIGTRAP
    assert outcome.stderr.startswith("urtrace: stopping at error[usm-use-after-free]: ")
    lines = {file_and_line(finding) for finding in outcome.report["findings"]}
    assert lines == {("client.c", line_of(SOURCE, "usm-use-after-free"))}


def test_red_zones_are_not_read_once_the_driver_may_have_gone(urtrace, client):
    outcome = urtrace("run", "--redzone", "64", "--", client, "outlive-driver")
    assert set(outcome.rules) == {"handle-leak", "usm-leak"}
