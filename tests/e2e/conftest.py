"""Running a case of tests/programs under urtrace."""

import json
import pickle
import subprocess

import pytest
from assembler import runnable
from commands import URTRACE, Outcome, environment, has_watchpoints
from filelock import FileLock
from runtimes import NEWEST, PROGRAMS, RUNTIMES, cpu_device, opencl_driver, prefix_of

DPCPP = RUNTIMES / "dpcpp"
# By default a sample sees these bugs more exactly, as a host-race or a data-race.
REFINED_BY_SAMPLES = ("host-memory-changed", "possible-race")


@pytest.fixture
def run_case(request, urtrace, c_program, opencl_program, sycl_program, tmp_path):
    """Runs the "bug" or the "ok" variant of a case, with the flags that the case needs.

    A UR program runs on `release`, and an OpenCL program on `driver`. A SYCL program runs on the
    CPU device, unless it needs a GPU or `adapter` names one of Level Zero's.
    """
    kernels = {"KERNEL": tmp_path / "k.spv", "UNRESOLVED_KERNEL": tmp_path / "unresolved.spv"}
    for path, is_resolved in zip(kernels.values(), (True, False), strict=True):
        path.write_bytes(runnable(is_resolved))

    def run(
        case, variant, *flags, release=NEWEST, driver="intel", level="-O1", adapter=None, **given
    ):
        source, folder = case.source, case.source.parent.name
        if variant == "bug" and case.name.startswith("watched_") and not has_watchpoints():
            pytest.skip("this machine forbids watchpoints")
        if folder == "ur":
            binary, variables = c_program(source, release), cpu_device(prefix_of(release))
        elif source.suffix == ".c":
            binary, variables = opencl_program(source), opencl_driver(driver)
        elif adapter or folder == "gpu":
            mock_driver = request.getfixturevalue("mock_driver")
            variables = mock_driver(DPCPP, adapter or "v2", is_late=variant == "ok")
            binary = sycl_program(source, level)
        else:
            binary, variables = sycl_program(source, level), cpu_device(DPCPP)
        if source.stem == "layered" or (folder, source.suffix) == ("gpu", ".c"):
            variables |= {"LAYER_POSES_AS_GPU": 1} if folder == "gpu" else {}
            layer = opencl_program(PROGRAMS / "opencl" / "layer.c", "-shared", "-fPIC")
            variables["OPENCL_LAYERS"] = layer
        if source.parent.name == "vendors":
            layer = opencl_program(source.with_name("layer.c"), "-shared", "-fPIC")
            variables["OPENCL_LAYERS"] = layer
        variables |= kernels | given
        words = [*flags_for(case, variant), *flags, "--", binary, case.name, variant]
        if (case.rule, variant) == ("hang", "bug"):
            return run_until_hung(words, variables, tmp_path)
        return urtrace("run", *words, **variables)

    return run


@pytest.fixture
def usual_outcome(run_case, builds):
    """The outcome of a case with no further flags. Tests that ask for the same share one run."""

    def outcome(case, variant):
        path = builds / "outcomes" / f"{case}-{variant}"
        with FileLock(f"{path}.lock"):
            if not path.exists():
                path.write_bytes(pickle.dumps(run_case(case, variant)))
        return pickle.loads(path.read_bytes())

    return outcome


def flags_for(case, variant="ok"):
    folder, stem = case.source.parent.name, case.source.stem
    flags = ["--redzone", "64"] * (case.rule == "redzone-overwritten")
    flags += ["--profile", "calls"] * (variant == "bug" and case.rule in REFINED_BY_SAMPLES)
    flags += ["--profile", "deep"] * ("deep" in (folder, stem) or folder == "memory")
    flags += ["--gpu", case.gpu] if case.gpu else []
    flags += ["--profile", "deep"] * (folder == "portability" and case.name.startswith("deep_"))
    flags += ["--profile", "advice"] * (folder == "slow")
    return flags + ["--guard"] * ((folder, stem) == ("opencl", "lifetime"))


def run_until_hung(words, variables, folder):
    """Ends the run once it has reported a hang."""
    report = folder / "hung.json"
    command = [URTRACE, "run", "--hang-after", "1", "--report", report, *words]
    variables = environment(**variables)
    with subprocess.Popen(command, env=variables, cwd=folder, stderr=subprocess.PIPE) as job:
        assert any(line.startswith(b"warning[hang]") for line in job.stderr)
        job.terminate()
        job.communicate()
    return Outcome(job.returncode, "", "", json.loads(report.read_text()))
