"""Kernels, by their code alone: what is certain, and what is counted as not seen."""

import pytest
from assembler import kernel, loaded, program_of

from urtrace.config.suppression import Suppression

OPAQUE = "ConvertPtrToU long u a; AsmCallINTEL void x asm u"
STORE = "PtrAccessChain global p a i; Store p n"
SCATTER = "Load int x b; PtrAccessChain global p a x; Store p n"
OPTIONAL = kernel(
    f"BranchConditional on yes no; Label yes; {STORE}; Branch no; Label no",
    declarations="Decorate on 1 5; SpecConstantTrue bool on",
)
OFF = {"pSpecConstants": [{"id": 5, "size": 1, "pValue": b"\0"}]}


def launch(s, queue, made, a, n=0, **given):
    arguments = [
        {"type": "POINTER", "index": 0, "value.pointer": a},
        {"type": "POINTER", "index": 1, "value.pointer": s.usm()},
        {"type": "VALUE", "index": 2, "size": 4, "value.value": n.to_bytes(4, "little")},
    ]
    shape = {"workDim": 1, "pGlobalWorkSize": [8]} | given
    s.urEnqueueKernelLaunchWithArgsExp(hQueue=queue, hKernel=made, pArgs=arguments, **shape)


def fill(s, queue, pointer, size):
    s.urEnqueueUSMFill(hQueue=queue, pMem=pointer, size=size, patternSize=1, pPattern=b"x")


@pytest.mark.parametrize("rule", ["possible-race", "free-while-in-use", "usm-use-after-free"])
def test_an_escaped_pointer_is_checked_as_if_there_were_no_code(s, loose, rule):
    memory = s.usm(64)
    if rule == "usm-use-after-free":
        s.free(memory)
    launch(s, loose, loaded(s, kernel(OPAQUE)), memory)
    if rule == "possible-race":
        fill(s, loose, memory, 64)
    elif rule == "free-while-in-use":
        s.free(memory, quarantined=False)
    assert [(f.rule, f.severity != "note") for f in s.findings()] == [(rule, True)]
    assert s.checker.state.unchecked["kernels_partly_read"] == 1


def test_a_kernel_that_loads_pointers_is_counted_once(s):
    made = loaded(s, kernel("Load global p a; Store p n"))
    for _ in range(2):
        launch(s, s.queue, made, s.usm())
    assert s.checker.state.unchecked == {"kernels_loading_pointers": 1}


@pytest.mark.parametrize("is_kernel_first", [True, False])
@pytest.mark.parametrize(("body", "counts"), [(STORE, {}), (SCATTER, {"races_undecided": 1})])
def test_a_pair_that_data_decides_is_counted(s, loose, body, counts, is_kernel_first):
    memory = s.usm(64)
    if not is_kernel_first:
        fill(s, loose, memory + 32, 32)
    launch(s, loose, loaded(s, kernel(body)), memory)
    if is_kernel_first:
        fill(s, loose, memory + 32, 32)
    assert (s.rules(), s.checker.state.unchecked) == ([], counts)


def test_an_ordered_pair_is_not_counted(s):
    memory = s.usm(64)
    launch(s, s.queue, loaded(s, kernel(SCATTER)), memory)
    fill(s, s.queue, memory + 32, 32)
    assert s.checker.state.unchecked == {}


@pytest.mark.parametrize(
    ("steps", "rules"),
    [
        ("build create", ["data-race"]),
        ("set build create", []),
        ("set build build create", []),
        ("set compile link create", []),
        ("build set create", ["data-race"]),
        ("build create set build", ["data-race"]),
        ("build create set_on_kernel", []),
    ],
)
def test_a_constant_counts_from_when_the_runtime_applies_it(s, loose, steps, rules):
    program, memory = program_of(s, OPTIONAL), s.usm(64)
    for step in steps.split():
        if step == "set":
            s.urProgramSetSpecializationConstants(hProgram=program, **OFF)
        elif step == "build":
            s.urProgramBuild(hContext=s.context, hProgram=program)
        elif step == "compile":
            s.urProgramCompile(hContext=s.context, hProgram=program)
        elif step == "link":
            program = s.urProgramLink(hContext=s.context, phPrograms=[program])
        elif step == "create":
            made = s.urKernelCreate(hProgram=program, pKernelName=b"k")
        else:
            s.urKernelSetSpecializationConstants(hKernel=made, **OFF)
    launch(s, loose, made, memory)
    fill(s, loose, memory, 64)
    assert s.rules() == rules


@pytest.mark.parametrize(
    ("group", "rules"),
    [([4, 2], []), (None, []), ([2, 4], ["invalid-work-size"]), ([4], ["invalid-work-size"])],
)
def test_the_required_group_needs_no_query(s, group, rules):
    made = loaded(s, kernel(STORE, declarations="ExecutionMode k 17 4 2 1"))
    sizes = [8] * len(group or "xy")
    launch(
        s, s.queue, made, s.usm(), workDim=len(sizes), pGlobalWorkSize=sizes, pLocalWorkSize=group
    )
    assert s.rules() == rules


def test_each_run_of_an_updated_kernel_is_counted(s):
    commands = s.urCommandBufferCreateExp(hContext=s.context, hDevice=s.device)
    recorded = s.urCommandBufferAppendKernelLaunchWithArgsExp(
        hCommandBuffer=commands, hKernel=loaded(s, kernel(STORE)), phCommand=s.fresh()
    )
    s.urCommandBufferFinalizeExp(hCommandBuffer=commands)
    s.urCommandBufferUpdateKernelLaunchExp(
        hCommandBuffer=commands, pUpdateKernelLaunch=[{"hCommand": recorded}]
    )
    for _ in range(2):
        s.urEnqueueCommandBufferExp(hQueue=s.queue, hCommandBuffer=commands)
    assert s.checker.state.unchecked == {"commands_not_followed": 2}


GUARDED = (
    f"ULessThan bool c i n; BranchConditional c yes no; Label yes; {STORE}; Branch no; Label no"
)
IF_DATA = GUARDED.replace("ULessThan bool c i n", "Load int x b; IEqual bool c x n")
BY_LOCAL_ID = (
    "Load long3 lanes locals; CompositeExtract long me lanes 0; IAdd long k me hundred; "
    "PtrAccessChain global p a k; Store p n"
)
LOCAL_IDS = "Decorate locals 11 27; Variable input locals 1"
SPIN = "Branch head; Label head; AtomicLoad int x b two zero; IEqual bool c x n; "
SPIN += f"BranchConditional c end head; Label end; {STORE}"


@pytest.mark.parametrize(
    ("body", "n", "group", "is_certain"),
    [
        (STORE, 0, None, True),
        (GUARDED, 7, None, False),
        (GUARDED, 8, None, True),
        (IF_DATA, 0, None, False),
        (BY_LOCAL_ID, 0, [4], True),
        (BY_LOCAL_ID, 0, None, False),
    ],
)
def test_an_overrun_is_reported_only_where_it_is_certain(s, body, n, group, is_certain):
    made = loaded(s, kernel(body, declarations=LOCAL_IDS))
    launch(s, s.queue, made, s.usm(28), n, pLocalWorkSize=group)
    assert s.rules() == ["kernel-out-of-bounds"] * is_certain


def test_an_overrun_says_how_far_it_goes(s):
    launch(s, s.queue, loaded(s, kernel(STORE)), s.usm(64) + 40)
    (message,) = s.messages()
    assert "writes up to offset 72 of usm#1 (argument 0), which ends 8 bytes past its 64" in message


def test_a_vector_of_three_ends_before_its_padding(s):
    triples = "TypeVector int3 int 3; TypePointer global3 5 int3"
    made = loaded(s, kernel("Load int3 x a", "global3 a; global b; int n", triples))
    launch(s, s.queue, made, s.usm(12))
    assert s.rules() == []


ROW = "IMul int x n two; PtrAccessChain global q a x; PtrAccessChain global p q i; Store p n"


@pytest.mark.parametrize("rows", [range(1021), range(1020, -1, -1), [*range(0, 1021, 7)] * 2])
def test_each_launch_of_a_loop_with_an_index_is_checked_for_little(s, rows):
    budget, made, memory = (
        s.checker.state.launches.bounds.budget,
        loaded(s, kernel(ROW)),
        s.usm(8192),
    )
    budget.terms = 1500  # enough for 50 launches
    for n in rows:
        launch(s, s.queue, made, memory, n)
    assert (s.rules(), +s.checker.state.unchecked) == ([], {})
    launch(s, s.queue, made, memory, 1021)
    (message,) = s.messages()
    assert "ends 8 bytes past its 8,192" in message


def test_a_range_of_indexes_says_nothing_of_smaller_memory_or_a_larger_launch(s):
    made, memory = loaded(s, kernel(ROW)), s.usm(8192)
    for n in range(0, 1000, 2):
        launch(s, s.queue, made, memory, n)
    launch(s, s.queue, made, s.usm(64), 501)
    launch(s, s.queue, made, memory, 503, pGlobalWorkSize=[2048])
    assert [each.count for each in s.findings()] == [2]


def test_a_launch_that_was_not_checked_is_tried_again(s):
    made, memory = loaded(s, kernel(ROW)), s.usm(64)
    launch(s, s.queue, made, memory, 0)
    s.checker.state.launches.bounds.budget.terms = -40
    for _ in range(65):
        launch(s, s.queue, made, memory, 100)
    assert s.rules() == ["kernel-out-of-bounds"]
    assert s.checker.state.unchecked["launches_not_bounded"] == 64


def test_ranges_that_are_not_checked_are_counted(s, monkeypatch):
    monkeypatch.setattr(s.checker.state.launches.bounds.budget, "terms", -1000)
    made, memory = loaded(s, kernel(GUARDED)), s.usm(4)
    for n in (1, 1, 2):
        launch(s, s.queue, made, memory, n)
    assert (s.rules(), s.checker.state.unchecked) == ([], {"launches_not_bounded": 1})


@pytest.mark.parametrize(
    ("body", "rule", "words"),
    [
        (STORE, "data-race", "(bytes 8..32)"),
        (IF_DATA, "possible-race", "(some of bytes 8..32)"),
        (SPIN, "possible-race", "(bytes 8..32)"),
    ],
)
def test_a_race_gives_its_whole_overlap_and_either_rule_hides_it(s, loose, body, rule, words):
    memory = s.usm(64)
    launch(s, loose, loaded(s, kernel(body)), memory)
    fill(s, loose, memory + 8, 56)
    (finding,) = s.findings()
    assert (finding.rule, finding.message[-len(words) :]) == (rule, words)
    for name in ("data-race", "possible-race"):
        assert Suppression(rule=name, reason="known").matches(finding, ())
