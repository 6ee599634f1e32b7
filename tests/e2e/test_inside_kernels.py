"""The kernels of tests/programs/opencl/inside: each marked line draws its finding, and no other."""

import re

import pytest
from cases import assert_silent, file_and_line
from commands import execute
from matrix import ci_takes_one_each
from runtimes import PROGRAMS, opencl_driver

FOLDER = PROGRAMS / "opencl" / "inside"
FILES = sorted(path.stem for path in FOLDER.glob("*.cl"))
DRIVERS = ["intel", "pocl"]
# PoCL takes a whole group through a branch that has a barrier, and so hides any divergence.
RUNS = ci_takes_one_each([each for each in FILES if each != "divergence"], DRIVERS)
RUNS.append(("divergence", "intel"))
SKIPS = {"launches_not_rewritten", "launches_partly_checked", "allocations_not_poisoned"}
# Some of the findings of each file, as patterns. Which work-item comes first is up to the driver.
MESSAGES = {
    "arithmetic": [
        r"16 bytes at offset 20 of `in` \(cl_mem#\d+, .*, but its type must be aligned to 16",
        "work-item 0 divides an integer by zero",
        "the factor -8,388,609, which is not from -8,388,608 to 8,388,607",
        "the factor 16,777,216, which is not from 0 to 16,777,215",
        "uses the conversion of 256.9 to an unsigned integer of 8 bits, which cannot hold it",
        "uses the conversion of nan to a signed integer of 32 bits",
        "uses the conversion of a float to an integer, which cannot hold it",
    ],
    "group_copies": [
        "ends without waiting for a group copy",
        "reads 4 bytes .* `b` .local memory. before it has waited for .* copy that writes",
        "writes 4 bytes .* `tile` .local memory. before it has waited for .* copy that reads",
        "writes 4 bytes at offset 32 of `a` .local memory., which ends 4 bytes past its 32",
        r"4 bytes at offset 280 of `in` \(cl_mem#\d+, argument 0\), which ends 28 bytes past",
    ],
    "images": [
        r"7 reads pixel \(8, 7\) of `filled` \(cl_mem#\d+, argument 0\), whose size is 8 by 8",
        r"writes pixel \(-1, 0\) of ",
        r"writes pixel \(\d, \d, 2\) of .*, whose size is 8 by 8 by 2",
        r"uses pixel \(4, 3\) of .*, which nothing has written",
        "at integer coordinates through a normalized, repeating sampler",
        "as integers through a linear sampler",
    ],
    "lanes": [
        r"a shuffle or a broadcast takes from lane \d, where the lanes are 0 to \d",
        r"gives a group function \d, where work-item \d+ of its work-group gives \d",
    ],
    "divergence": [
        r"work-item \d+ does not reach a group function that others of its sub-group call",
        r"work-item \d+ does not reach a barrier at which others of its sub-group wait",
    ],
    "scopes": [
        "writes there from another work-group, but an atomic's scope is the work-group",
        "writes there from another work-group, but no release and acquire reach that far",
    ],
    "waits": [
        r"spins on 4 bytes .* to wait for work-item \d+, which may run in lockstep with it",
        "to wait for work-item 0, whose work-group may not begin until this one ends",
    ],
    "unset": [
        r"work-item 11 uses `\w+`, a private variable that nothing has set",
        "offset 28 of `counts` .an array of the kernel's own., which ends 16 bytes past",
    ],
}
WRITER_WITHOUT_PROBES = """
int recursive(int n) { return n > 0 ? recursive(n - 1) : 0; }
kernel void writes(write_only image2d_t kept) {
  write_imagef(kept, (int2)(get_local_id(0), get_group_id(0)), (float4)recursive(1));
}
kernel void reads(read_only image2d_t kept, global int *out) {
  out[get_global_id(0)] = read_imagef(kept, (int2)(get_local_id(0), 1)).x + 1;
}
"""


@pytest.fixture
def command_for(opencl_program):
    program = opencl_program(PROGRAMS / "opencl" / "jobs" / "each_kernel.c")

    def command(name, is_wrong):
        source = FOLDER / f"{name}.cl"
        options = re.findall(r"// OPTIONS: (.*)", source.read_text()) if name else []
        return [program, source, " ".join([*options, f"-DWRONG={is_wrong:d}"])]

    return command


def marks_in(name):
    lines = enumerate((FOLDER / f"{name}.cl").read_text().splitlines(), 1)
    return {(n, mark[1]) for n, line in lines if (mark := re.search(r"\S +// ([a-z0-9-]+)$", line))}


@pytest.mark.parametrize(("name", "driver"), RUNS)
def test_each_bug_is_found_at_its_line(urtrace, command_for, name, driver):
    command = command_for(name, is_wrong=True)
    outcome = urtrace("run", "--profile", "deep", "--", *command, **opencl_driver(driver))
    found = {(file_and_line(each)[1], each["rule"]) for each in outcome.alarms}
    assert found == marks_in(name), outcome.stderr
    after_divergence = {"launches_partly_checked"} if name == "divergence" else set()
    assert SKIPS & outcome.report["unchecked"].keys() == after_divergence
    status = 0 if name == "waits" else 23  # that rule only warns
    # Intel's driver traps at the last sampler, with or without urtrace.
    assert outcome.status == status or (name, driver) == ("images", "intel")
    for pattern in MESSAGES[name]:
        assert any(re.search(pattern, each["message"]) for each in outcome.alarms), outcome.stderr


@pytest.mark.parametrize("profile", ["default", "deep"])
@pytest.mark.parametrize(("name", "driver"), RUNS)
def test_correct_kernels_are_silent_and_keep_their_results(
    urtrace, command_for, name, driver, profile
):
    command, variables = command_for(name, is_wrong=False), opencl_driver(driver)
    outcome = urtrace("run", "--profile", profile, "--", *command, **variables)
    assert_silent(outcome)
    assert SKIPS.isdisjoint(outcome.report["unchecked"]) or profile == "default"
    assert outcome.stdout == execute(*command, **variables).stdout != ""


def test_pocls_sub_group_that_is_not_full_does_not_diverge(urtrace, command_for):
    flags, command = ("--profile", "deep", "--sub-group-size", "16"), command_for("lanes", False)
    outcome = urtrace("run", *flags, "--", *command, **opencl_driver("pocl"))
    assert_silent(outcome)
    assert "launches_with_partial_sub_groups" in outcome.report["unchecked"]


def test_a_key_turns_off_the_check_of_private_variables(urtrace, command_for, tmp_path):
    (tmp_path / "urtrace.yaml").write_text("extends: deep\ndeep_checks: {unwritten: false}")
    (source := tmp_path / "k.cl").write_text(
        "//\nkernel void k(global int *out) { int x; out[get_global_id(0)] += x; }"
    )
    program, *_ = command_for("", is_wrong=True)
    assert_silent(urtrace("run", "--", program, source, "", **opencl_driver("intel")))
    (tmp_path / "urtrace.yaml").write_text("extends: deep")
    outcome = urtrace("run", "--", program, source, "", **opencl_driver("intel"))
    assert outcome.rules == ["unwritten-value"]


def test_a_kernel_without_probes_may_write_all_of_its_image(urtrace, command_for, tmp_path):
    (source := tmp_path / "k.cl").write_text(WRITER_WITHOUT_PROBES)
    program, *_ = command_for("", is_wrong=False)
    outcome = urtrace(
        "run", "--profile", "deep", "--", program, source, "", **opencl_driver("pocl")
    )
    assert_silent(outcome)
    assert sorted(each["checked"] for each in outcome.report["kernels"]) == [0, 1]
