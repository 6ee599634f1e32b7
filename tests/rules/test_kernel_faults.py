"""The state hands a probe's record to the rules, whatever kind of fault it tells of."""

from enum import IntEnum
from functools import partial

import pytest
from runtimes import NEWEST

from urtrace.finding import Problem
from urtrace.kernels.probes import FaultKind, SpaceKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.testing import Scenario
from urtrace.trace import records
from urtrace.trace.environment import DeepCheck

LaterKind = IntEnum("LaterKind", {"NEW": max(FaultKind) + 1})


@pytest.mark.parametrize("space", [SpaceKind.NONE, SpaceKind.USM, SpaceKind.LOCAL])
@pytest.mark.parametrize("kind", [*FaultKind, LaterKind.NEW])
def test_any_kind_of_fault_reaches_a_rule(api_of, monkeypatch, kind, space):
    rule = Rule("own", "error", "Sees every fault.")
    rule.on(KernelFault)(lambda e, *_: [Problem(f"{e.seen.kind.name} in {e.memory}", "None.")])
    deep = partial(records.Process, deep_checks=DeepCheck.BOUNDS)
    monkeypatch.setattr(records, "Process", deep)
    s = Scenario(rule, api=api_of(NEWEST))
    s.launch("k", memory := s.usm(64))
    access = records.ProbedAccess([0, 0, 0], (), memory, 4, True, False)
    where = records.ProbedSpace(space, 0, memory, 64)
    s.checker.feed([records.Faulted(1, 0, kind, where, access, None)])
    assert s.messages() == [f"{kind.name} in {'usm#1' if space is SpaceKind.USM else None}"]
