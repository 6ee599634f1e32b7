"""Each built-in rule is run on a bug, which it must report, and on the correct variant of that.

A rule's example is one of the cases that are marked with its id. A rule for which no device at
hand can run a case has a scenario here.
"""

import pytest
from cases import cases_in
from runtimes import NEWEST

from urtrace.config.catalogue import Catalogue
from urtrace.finding import Severity
from urtrace.testing import Scenario

# UR's come first, since they are the fastest.
CASES = [*cases_in("ur/*.c"), *cases_in("*/*.cpp"), *cases_in("*/*.c")]


def died_in_call(s, bug):
    leave = s.enter("urQueueFinish", hQueue=s.queue)
    if not bug:
        leave()
    s.checker.end(exited=False)


def new_commands(s):
    return s.urCommandBufferCreateExp(hContext=s.context, hDevice=s.device, pCommandBufferDesc={})


def command_buffer_order(s, bug):
    commands = new_commands(s)
    if not bug:
        s.urCommandBufferFinalizeExp(hCommandBuffer=commands)
    s.urEnqueueCommandBufferExp(hQueue=s.queue, hCommandBuffer=commands)


def invalid_fill(s, bug):
    where = {"hBuffer": s.buffer(), "offset": 6 if bug else 8, "size": 8}
    s.urCommandBufferAppendMemBufferFillExp(
        hCommandBuffer=new_commands(s), pPattern=b"four", **where
    )


def native_ownership(s, bug):
    level_zero = (1).to_bytes(4, "little")
    s.urPlatformGetInfo(hPlatform=s.platform, propName="BACKEND", pPropValue=level_zero)
    s.urQueueGetNativeHandle(hQueue=s.queue, phNativeQueue=5)
    properties = {"isNativeHandleOwned": bug}
    s.urQueueCreateWithNativeHandle(hNativeQueue=5, hContext=s.context, pProperties=properties)


SCENARIOS = {
    "died-in-call": died_in_call,
    "command-buffer-order": command_buffer_order,
    "invalid-fill": invalid_fill,
    "native-ownership": native_ownership,
}


@pytest.fixture
def check_rule(usual_outcome, api_of):
    def rules_that_fire(rule, variant):
        if rule in SCENARIOS:
            SCENARIOS[rule](scenario := Scenario(api=api_of(NEWEST)), variant == "bug")
            return scenario.rules()
        case = next((case for case in CASES if case.rule == rule), None)
        assert case, f"{rule} has no example: mark a case in tests/programs, or add a scenario"
        outcome = usual_outcome(case, variant)
        if Catalogue()[rule].severity is Severity.NOTE:
            return outcome.rules
        return [each["rule"] for each in outcome.alarms]  # memory that is still owned draws a note

    def check(rule):
        assert rule in rules_that_fire(rule, "bug"), f"{rule} missed its bug"
        assert rule not in rules_that_fire(rule, "ok"), f"{rule} fired on a correct program"

    return check


@pytest.mark.parametrize("rule", Catalogue())
def test_a_rule_fires_on_its_bug_and_only_then(check_rule, rule):
    check_rule(rule)


def test_a_rule_with_no_example_fails_this_check(check_rule):
    with pytest.raises(AssertionError, match="has no example"):
        check_rule("new-rule")


@pytest.mark.parametrize(("bug", "complaint"), [(False, "missed"), (True, "fired on a correct")])
def test_a_rule_that_never_or_always_fires_fails_this_check(
    check_rule, monkeypatch, bug, complaint
):
    monkeypatch.setitem(SCENARIOS, "invalid-fill", lambda s, _: invalid_fill(s, bug))
    with pytest.raises(AssertionError, match=complaint):
        check_rule("invalid-fill")
