"""The tally of launches, the gate on the share that was checked inside, and how both are shown."""

import json
from functools import partial
from xml.etree import ElementTree

import pytest
from msgspec import structs
from runtimes import NEWEST
from scenarios import lenient_rules

from urtrace import testing
from urtrace.check.verdict import Verdict
from urtrace.config.profiles import load_profile
from urtrace.config.settings import DeepChecks
from urtrace.kernels.reasons import Reason
from urtrace.reports import json_report, junit, sarif
from urtrace.reports.console import verdict_lines
from urtrace.state.unchecked import Unchecked
from urtrace.terminal.text import unpainted
from urtrace.testing import Scenario
from urtrace.trace import records
from urtrace.trace.environment import DeepCheck

CHECKED, POINTER, GPU = Reason.NONE, Reason.FUNCTION_POINTER, Reason.NOT_CPU


@pytest.fixture
def deep(api_of, monkeypatch):
    process = partial(records.Process, deep_checks=DeepCheck.IN_KERNELS)
    monkeypatch.setattr(records, "Process", process)
    return Scenario(*lenient_rules(), api=api_of(NEWEST))


def new_kernel(s, name="k"):
    program = s.urProgramCreateWithIL(hContext=s.context, pIL=s.fresh(), length=4)
    return s.urKernelCreate(hProgram=program, pKernelName=name)


def begin_launch(s, kernel, reason=CHECKED, size=8, **given):
    """Returns the function that ends the call."""
    given |= {"hQueue": s.queue, "hKernel": kernel, "workDim": 1, "pGlobalWorkSize": [size]}
    leave = s.enter("urEnqueueKernelLaunchWithArgsExp", **given)
    if reason:
        s.checker.feed([records.Touched(1, 0, [], False, reason)])
    return leave


def tally(s):
    return dict(s.checker.state.tally.launches)


def test_each_launch_counts_with_its_own_reason(deep):
    kernel = new_kernel(deep)
    for reason in (CHECKED, GPU, CHECKED):
        begin_launch(deep, kernel, reason)()
        if not reason:
            deep.checker.feed([records.Touched(1, 0, [], True)])
    assert tally(deep) == {(b"k", CHECKED): 2, (b"k", GPU): 1}


@pytest.mark.parametrize("reason", [CHECKED, Reason.DRIVER_REFUSED])
@pytest.mark.parametrize("given", [{"size": 0}, {"result": "ERROR_OUT_OF_RESOURCES"}])
def test_a_launch_that_runs_nothing_does_not_count(deep, reason, given):
    begin_launch(deep, new_kernel(deep), reason, **given)()
    deep.checker.end(exited=True)
    assert tally(deep) == {}


@pytest.mark.parametrize("reason", [CHECKED, POINTER])
@pytest.mark.parametrize("returns", [False, True])
def test_a_launch_that_never_ends_counts_once(deep, reason, returns):
    leave = begin_launch(deep, new_kernel(deep), reason)
    if returns:
        leave()
    deep.checker.end(exited=False)
    assert tally(deep) == {(b"k", reason): 1}


def test_an_imported_kernel_is_said_to_be_native(deep):
    kernel = deep.urKernelCreateWithNativeHandle(hNativeKernel=deep.fresh(), hContext=deep.context)
    begin_launch(deep, kernel, Reason.NO_CODE)()
    assert tally(deep) == {(None, Reason.SHARED_WITH_NATIVE_CODE): 1}


@pytest.fixture
def launch_binary(deep, monkeypatch):
    """Gives the verdict on a kernel that has only a binary, and that the code at a path loads."""

    def launch(path):
        is_python, program = path.endswith(".py"), deep.fresh()
        frames = [records.PythonFrame(1, path.encode(), 1, b"load", 1)] * is_python
        module = records.Module(
            b"/usr/bin/python3" if is_python else path.encode(), 0, 16, 32, 0, 0
        )
        deep.checker.feed(
            [module, records.Stack(1, [20], frames), records.Code(program, b"binary")]
        )
        monkeypatch.setattr(testing, "_line", lambda: 1)
        deep.urProgramCreateWithBinary(hContext=deep.context, phProgram=program)
        begin_launch(deep, deep.urKernelCreate(hProgram=program, pKernelName="k"), Reason.NO_CODE)()
        verdict = verdict_of()
        verdict.coverage.add(deep.checker.state.tally, are_judged=True)
        return verdict

    return launch


@pytest.mark.parametrize(
    ("path", "switch"),
    [
        ("/env/tinygrad/runtime/ops_cl.py", " with CCACHE=0"),
        ("/env/pyopencl/__init__.py", " with PYOPENCL_NO_CACHE=1"),
        ("/env/cv2/cv2.abi3.so", " with OPENCV_OPENCL_CACHE_ENABLE=0"),
        ("/usr/bin/app", ""),
    ],
)
def test_a_binary_is_traced_to_the_cache_of_the_library_that_loaded_it(launch_binary, path, switch):
    heading, _, help, *_ = console(launch_binary(path))
    assert heading.endswith(Reason.ONLY_A_BINARY.words)
    assert help.endswith(f"clear the cache once or turn it off{switch}.")


def test_a_binary_of_sycls_was_compiled_ahead_of_time(launch_binary):
    assert launch_binary("/env/lib/libsycl.so.8").coverage.reasons == {Reason.AHEAD_OF_TIME}


def record_in_a_graph(s):
    graph = s.urCommandBufferCreateExp(hContext=s.context, hDevice=s.device)
    s.urCommandBufferAppendKernelLaunchWithArgsExp(
        hCommandBuffer=graph, hKernel=new_kernel(s), workDim=1, pGlobalWorkSize=[8]
    )
    s.urCommandBufferFinalizeExp(hCommandBuffer=graph)
    return graph


def test_a_kernel_that_is_only_recorded_does_not_count(s):
    record_in_a_graph(s)
    s.checker.end(exited=True)
    assert tally(s) == {}


# ---- The gate ----


def verdict_of(*launches, profile="deep", **settings):
    """Each launch is a kernel's name and a reason."""
    verdict = Verdict(structs.replace(load_profile(profile), **settings), calls=1)
    verdict.coverage.launches.update(launches)
    return verdict


def many(checked, launched):
    return [(f"k{n}", CHECKED if n < checked else POINTER) for n in range(launched)]


@pytest.mark.parametrize(
    ("launches", "required", "status"),
    [
        ([], None, 0),
        ([], 100, 0),
        (many(0, 2), None, 24),
        (many(1, 500), None, 0),
        (many(0, 2), 0, 0),
        (many(49, 50), 98, 0),
        (many(48, 49), 98, 24),
        (many(11, 1000), 1.1, 0),
        ([("k", CHECKED), ("k", POINTER), ("k", POINTER)], 100, 0),
        ([("k", GPU)], None, 0),
        ([("k", GPU)], 1, 24),
        ([("k", GPU), ("other", POINTER)], None, 24),
        ([("k", Reason.TURNED_OFF)], None, 0),
        ([("k", Reason.NOT_RECORDED)], None, 0),
        ([("k", Reason.NOT_DEEP)], None, 24),
    ],
)
def test_the_gate(launches, required, status):
    verdict = verdict_of(*launches, require_checked=required)
    report = json.loads(json_report.render(verdict))
    assert (verdict.status, report["complete"]) == (status, not status)
    assert len(report["gaps"]) == bool(status)


def test_a_run_that_asks_for_no_checks_inside_kernels_is_complete():
    launch, host_only = ("k", Reason.NOT_DEEP), DeepChecks(False, False, False)
    assert verdict_of(launch, profile="default").status == 0
    assert verdict_of(launch, deep_checks=host_only).status == 0
    assert verdict_of(launch, profile="default", require_checked=50).status == 24


# ---- The console and the reports ----


def console(verdict):
    return list(verdict_lines(verdict, [], unpainted))


def test_kernels_are_grouped_by_reason():
    verdict = verdict_of(("a", POINTER), ("b", POINTER), ("b", CHECKED), ("c", GPU), ("d", CHECKED))
    assert console(verdict) == [
        f"urtrace: 2 kernels not checked inside: {POINTER.words}",
        "    a; b (1 of 2 launches)",
        f"  help: {POINTER.remedy}",
        "urtrace: 1 kernel not checked inside: the device is not a CPU",
        "    c",
        f"  help: {GPU.remedy}",
        "urtrace: 2 of 4 kernels checked inside",
        "urtrace: 1 call: no findings",
    ]


def test_hundreds_of_kernels_are_all_named():
    lines = console(verdict_of(*many(1, 600)))
    named = [name for line in lines if line[:4] == "    " for name in line.strip().split("; ")]
    assert sorted(named) == sorted(f"k{n}" for n in range(1, 600))
    assert len(lines) < 60


def test_every_reason_has_words_and_a_remedy():
    assert [each for each in Reason if not (each.words and each.remedy)] == [CHECKED]


def test_a_name_is_demangled_and_stays_text(s):
    for name in ("_ZTSN3app5saxpyIfEE", "a\x1b[2J\n::error::<b>{0}"):
        begin_launch(s, new_kernel(s, name))()
    verdict = verdict_of(("k", POINTER))
    verdict.coverage.add(s.checker.state.tally, are_judged=True)
    names = [r"a\x1b[2J\n::error::<b>{0}", "app::saxpy<float>", "k"]
    assert f"    {names[0]}; {names[1]}" in console(verdict)

    kernels = json.loads(json_report.render(verdict))["kernels"]
    assert [each["name"] for each in kernels] == names
    (run,) = json.loads(sarif.render(verdict))["runs"]
    assert run["properties"]["kernels"] == kernels
    notes = [
        each["message"]["text"] for each in run["invocations"][0]["toolExecutionNotifications"]
    ]
    assert any("<b>{{0}}" in each for each in notes)
    listed = ElementTree.fromstring(junit.render(verdict)).iterfind("testsuite/properties/property")
    properties = {each.get("name"): each.get("value") for each in listed}
    for number, kernel in enumerate(kernels):
        assert [properties[f"kernels.{number}.{key}"] for key in kernel] == [
            str(value) for value in kernel.values()
        ]


@pytest.mark.parametrize(
    ("kind", "reason", "is_shown"),
    [
        (Unchecked.COMMANDS_PARTLY_PROTECTED, CHECKED, False),
        (Unchecked.LAUNCHES_NOT_REWRITTEN, POINTER, False),
        (Unchecked.KERNELS_WITHOUT_COMPILER, Reason.NOT_DEEP, True),
        (Unchecked.KERNELS_WITHOUT_COMPILER, Reason.NO_COMPILER, False),
        (Unchecked.ALLOCATIONS_NOT_POISONED, CHECKED, True),
        (Unchecked.ALLOCATIONS_NOT_POISONED, GPU, False),
    ],
)
def test_the_console_shows_a_count_only_with_a_remedy_that_is_new(kind, reason, is_shown):
    verdict = verdict_of(("k", reason))
    verdict.passed_over[kind] = 3
    shown = [line for line in console(verdict) if "unchecked" in line]
    assert shown == [f"urtrace: unchecked: {kind.in_words(3)}. {kind.remedy}"] * is_shown
    assert json.loads(json_report.render(verdict))["unchecked"][kind] == 3
