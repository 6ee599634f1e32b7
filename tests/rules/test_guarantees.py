"""What the design promises: rules stand alone, failures are undone, and a trace's text is data."""

import msgspec
import pytest
from assembler import kernel, loaded
from runtimes import NEWEST

from urtrace.api.model import Field, Function
from urtrace.config.catalogue import Catalogue
from urtrace.effects.kinds import Create
from urtrace.finding import Problem
from urtrace.rule import Rule
from urtrace.state.facts import Failed
from urtrace.testing import Scenario
from urtrace.trace import records

PATTERN = {"size": 64, "patternSize": 1, "pPattern": b"x"}
FAILS = {"result": "ERROR_OUT_OF_RESOURCES"}


def launch(s, made, **given):
    usual = {"hQueue": s.queue, "hKernel": made, "workDim": 1, "pGlobalWorkSize": [64]}
    s.urEnqueueKernelLaunchWithArgsExp(**usual | given)


def calls_with_several_faults(s):
    memory, reserved = s.usm(64), s.urVirtualMemReserve(hContext=s.context, size=64)
    s.urEnqueueUSMMemcpy(hQueue=s.queue, pDst=memory + 8, pSrc=memory, size=64)
    s.urEnqueueUSMMemcpy(hQueue=s.queue, pDst=memory + 8, pSrc=memory, size=16)
    s.urEnqueueUSMFill(hQueue=s.queue, pMem=memory, size=6, patternSize=4, pPattern=b"abcd")
    s.urEnqueueMemBufferFill(hQueue=s.queue, hBuffer=s.buffer(8), size=9, pPattern=b"ab")
    s.urEnqueueUSMFill(hQueue=s.queue, pMem=reserved, **PATTERN | {"size": 128})
    s.urVirtualMemUnmap(hContext=s.context, pStart=reserved, size=128)
    s.urSamplerCreate(hContext=s.context, pDesc={"addressingMode": 77})
    made = loaded(s, kernel("", "int n", declarations="ExecutionMode k 17 4 1 1"))
    for _ in range(2):
        launch(s, made, pLocalWorkSize=[8], pArgs=[{"type": "LOCAL", "size": 4}])
    return sorted((finding.rule, finding.message, finding.count) for finding in s.findings())


def test_each_rule_finds_alone_what_it_finds_among_the_others(api_of):
    api, rules = api_of(NEWEST), Catalogue().values()
    together = calls_with_several_faults(Scenario(api=api))
    alone = [
        found for rule in rules for found in calls_with_several_faults(Scenario(rule, api=api))
    ]
    assert len(together) > 7
    assert sorted(alone) == together


def test_the_last_value_of_an_argument_counts(s):
    made, freed = loaded(s, kernel("Store a two", "global a")), s.usm()
    s.free(freed)
    for _ in range(2):
        given = [{"type": "POINTER", "value.pointer": each} for each in (freed, s.usm())]
        launch(s, made, pArgs=given)
    assert s.rules() == []


def test_a_limit_that_is_learnt_late_applies_to_a_familiar_launch(s):
    made = loaded(s, kernel("", "int n"))
    shape = {
        "pLocalWorkSize": [8],
        "pArgs": [{"type": "VALUE", "value.value": bytes(4), "size": 4}],
    }
    launch(s, made, **shape)
    limit = {"propName": "MAX_WORK_GROUP_SIZE", "pPropValue": (4).to_bytes(8, "little")}
    s.urDeviceGetInfo(hDevice=s.device, **limit)
    launch(s, made, **shape)
    assert s.rules() == ["invalid-work-size"]


@pytest.mark.parametrize("failing", ["barrier", "dependency", "graph"])
def test_a_failed_command_orders_nothing(s, loose, failing):
    memory, commands = s.usm(), s.urCommandBufferCreateExp(hContext=s.context, hDevice=s.device)
    s.urCommandBufferAppendUSMFillExp(hCommandBuffer=commands, pMemory=s.usm(), **PATTERN)
    s.urCommandBufferFinalizeExp(hCommandBuffer=commands)
    first = s.urEnqueueUSMFill(hQueue=loose, pMem=memory, phEvent=s.fresh(), **PATTERN)
    behind = {"hQueue": s.queue, "phEventWaitList": [first]} | FAILS
    if failing == "barrier":
        s.urEnqueueEventsWaitWithBarrier(hQueue=loose, **FAILS)
    elif failing == "dependency":
        s.urEnqueueEventsWait(**behind)
    else:
        s.urEnqueueCommandBufferExp(hCommandBuffer=commands, **behind)
        s.urEnqueueCommandBufferExp(hCommandBuffer=commands, hQueue=s.queue)
    s.urEnqueueUSMFill(hQueue=loose if failing == "barrier" else s.queue, pMem=memory, **PATTERN)
    assert s.rules() == ["data-race"]


def test_failed_commands_of_two_threads_leave_the_queue_in_order(s):
    s.urEnqueueUSMFill(hQueue=s.queue, pMem=(memory := s.usm()), **PATTERN)
    open_calls = [s.enter("urEnqueueEventsWait", thread=n, hQueue=s.queue, **FAILS) for n in (1, 2)]
    for leave in reversed(open_calls):
        leave()
    s.urEnqueueUSMFill(hQueue=s.queue, pMem=memory, **PATTERN)
    assert s.rules() == []


def test_a_finish_that_overlaps_a_failed_command_covers_the_earlier_ones(s):
    s.urEnqueueUSMFill(hQueue=s.queue, pMem=(memory := s.usm()), **PATTERN)
    fail = s.enter("urEnqueueEventsWait", thread=2, hQueue=s.queue, **FAILS)
    finish = s.enter("urQueueFinish", hQueue=s.queue)
    fail()
    finish()
    s.free(memory)
    assert s.rules() == []


class Batched(Scenario):
    """Each call's two records come together, as they mostly do from a process."""

    def _feed(self, *batch):
        self.waiting = [*vars(self).get("waiting", ()), *batch]
        if not batch or type(batch[-1]) is not records.Enter:
            super()._feed(*vars(self).pop("waiting"))


def test_a_query_is_skipped_only_if_it_tells_nothing(api_of):
    own = Rule("own", "note", "Sees failures and handles.")
    own.on(Failed)(lambda failed, state, call: [Problem(failed.result, "None.")])
    own.on(Create)(lambda new, *_: [Problem("lent", "None.")] * (new.ownership == "borrowed"))
    s = Batched(own, *Catalogue().values(), api=api_of(NEWEST))
    event = s.urEnqueueUSMFill(hQueue=s.queue, pMem=(memory := s.usm()), phEvent=9, **PATTERN)
    s.urEventGetInfo(hEvent=event, propName="COMMAND_EXECUTION_STATUS", pPropValue=bytes(4))
    s.free(memory)
    s.urQueueFlush(hQueue=s.queue, result="ERROR_UNSUPPORTED_FEATURE")
    s.urEventGetInfo(hEvent=event, propName="CONTEXT", pPropValue=s.context.to_bytes(8, "little"))
    s.urQueueFlush(hQueue=0x10)
    s.urEventGetInfo(hEvent=event, propName="COMMAND_TYPE")
    assert s.messages()[:2] == ["ERROR_UNSUPPORTED_FEATURE", "lent"]
    assert (s.rules()[2:], s.checker.calls) == (["unknown-handle", "invalid-argument"], 13)


def test_no_text_of_a_trace_becomes_code(api_of):
    """Every name and operator that the overlay does not need is made hostile."""
    hostile, api = "__import__('sys').exit(1)", api_of(NEWEST)
    text = msgspec.json.encode(api).decode()
    for word in ('"numEventsInWaitList"', '"<"', '"QUEUE_PROPERTIES"', '"ur_queue_handle_t"'):
        assert word in text
        text = text.replace(word, f'"{hostile}{word[1:]}')
    s = Scenario(api=msgspec.json.decode(text, type=type(api)))
    s.urEnqueueEventsWait(hQueue=s.queue, **{f"{hostile}numEventsInWaitList": 1})
    assert s.messages()[0].startswith(f"phEventWaitList is null and {hostile}")


def test_a_newer_function_may_release_what_is_no_handle(api_of):
    api = api_of(NEWEST)
    pointer = Field("pThing", "void *", ownership="release")
    event = Field("hEvent", "ur_event_handle_t", ownership="release")
    newer = Function("urThingFreeExp", (pointer,)), Function("urEventDropExp", (event,))
    s = Scenario(api=msgspec.structs.replace(api, functions=api.functions + newer))
    s.urThingFreeExp(pThing=s.fresh())
    s.urEventDropExp(hEvent=s.urEnqueueEventsWait(hQueue=s.queue, phEvent=s.fresh()))
    assert s.exit() == []
