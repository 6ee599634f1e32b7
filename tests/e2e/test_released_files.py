"""Traces, configs, baselines and rules of earlier releases still give those releases' reports."""

import json
import re
import shutil

import pytest
from runtimes import ROOT

KEPT = ("rule", "severity", "count", "function", "call", "stack", "fingerprint", "reason")
PARTS = ("findings", "suppressed")
RELEASED = ROOT / "tests" / "released"


@pytest.fixture(params=sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def then(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return json.loads((tmp_path / "report.json").read_text())


def essence(report, keys=KEPT):
    """The fields that must not change between releases.

    The messages of a project's own rules are among them, since they show what those were given.
    """
    own = ("small-allocation", "tour", "launch-tour")
    return [
        [
            [finding.get(key) for key in keys] + [finding["message"]] * (finding["rule"] in own)
            for finding in report[part]
        ]
        for part in PARTS
    ]


def test_trace_config_baseline_and_rules_give_the_same_findings(urtrace, then):
    now = urtrace("check", "trace", "--config", "config.yaml").report
    assert essence(now) == essence(then)
    for field in ("calls", "complete", "status", "unused_suppressions"):
        assert now[field] == then[field]


def test_config_baseline_and_rules_serve_a_live_run(urtrace, client, then):
    words = ["leak", "freed-pointer", "kernel", "k", "query"]
    now = urtrace("run", "--config", "config.yaml", "--", client, *words).report
    keys = ("rule", "severity", "count", "reason")
    assert essence(now, keys) == essence(then, keys)


@pytest.mark.usefixtures("then")
def test_baseline_is_rewritten_as_it_was(urtrace, client, tmp_path):
    before = (tmp_path / "baseline.yaml").read_text()
    outcome = urtrace("run", "--write-baseline=baseline.yaml", "--", client, "leak", "kernel", "k")
    assert (outcome.status, (tmp_path / "baseline.yaml").read_text()) == (0, before)


@pytest.mark.usefixtures("then")
def test_baseline_keeps_its_entries_where_the_sources_are_missing(urtrace, tmp_path):
    before = (tmp_path / "baseline.yaml").read_text()
    assert urtrace("check", "trace", "--write-baseline=baseline.yaml").status == 0
    after = (tmp_path / "baseline.yaml").read_text()
    assert all(entry in after for entry in before.split("- rule: "))
    assert after.count("usm-leak\n  call") == 1


@pytest.mark.parametrize("name", ["opencl", "deep"])
def test_traces_of_opencl_give_the_same_findings(urtrace, name):
    """Fingerprints inside kernels have changed since 0.2.0, and so are not compared."""
    then = json.loads((RELEASED / "0.2.0" / f"{name}.json").read_text())
    now = urtrace("check", RELEASED / "0.2.0" / name).report
    if name == "opencl":  # it has a work-group of 2,048, for which that release had no rule
        (newer,) = (each for each in now["findings"] if each["rule"] == "launch-over-limit")
        assert newer["stack"][0]["line"] == 33
        now["findings"].remove(newer)
    for report in (then, now):
        for finding in report["findings"]:
            if finding["location"] == "kernel":
                del finding["fingerprint"]
            # That release named no variable.
            unnamed = re.sub(r"`\w+` \((.*?), (argument \d+)\)", r"\1 (\2)", finding["message"])
            finding["message"] = re.sub(r"`\w+` \((.*?)\)", r"\1", unnamed)
    assert essence(now, (*KEPT, "message")) == essence(then, (*KEPT, "message"))
    for field in ("calls", "complete", "status", "unchecked"):
        assert now[field] == then[field]


def test_an_entry_for_a_launch_hides_as_many_faults_as_it_has_places(urtrace):
    folder = RELEASED / "0.2.0"
    report = urtrace("check", folder / "deep", "--baseline", folder / "deep-baseline.yaml").report
    then = json.loads((folder / "deep.json").read_text())["findings"]
    first_race, second_race, host_race = (each["stack"][0]["line"] for each in then)
    lines = [[each["stack"][0]["line"] for each in report[part]] for part in PARTS]
    assert lines == [[second_race], [first_race, host_race]]
