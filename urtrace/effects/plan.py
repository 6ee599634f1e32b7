"""For one function, how to get the effects of a call from its values."""

from collections.abc import Callable, Mapping
from functools import partial

from msgspec import Struct

from urtrace.api.model import Api, Function
from urtrace.api.overlay import overlay
from urtrace.effects.commands import submission
from urtrace.effects.described import compile_effect
from urtrace.effects.handles import HandleFinder, counting, owner_getter
from urtrace.effects.kinds import Result, Unmodelled, Violation
from urtrace.effects.operands import Extractor, Getter, Values
from urtrace.effects.uses import UseFinder, Uses
from urtrace.effects.violations import violation_finder
from urtrace.lazy import Lazy


class Plan(Struct):
    function: Function
    outputs: list[tuple[int, int]]  # the place of each in an EXIT, and among the parameters
    is_query: bool
    owner: Getter
    violation: Callable[[Values], Violation | None] | None
    uses: Uses | None
    on_enter: list[Extractor]
    on_success: list[Extractor]
    on_failure: list[Extractor]


def plans_of(api: Api) -> Mapping[int, Plan]:
    """By function number."""
    return Lazy(partial(_plan, api, HandleFinder(api), UseFinder(api)))


def _plan(api: Api, handles: HandleFinder, uses: UseFinder, number: int) -> Plan:
    function = api.functions[number]
    meaning, owner = overlay().meaning(function.name), owner_getter(api, function)
    plan = Plan(
        function,
        list(enumerate(index for index, param in enumerate(function.params) if param.output)),
        any(param.typed_by for param in function.outputs),
        owner,
        violation_finder(api, function),
        uses.of(function, meaning),
        list(counting(api, function)),
        list(handles.outputs(function, meaning)),
        list(handles.failed_outputs(function, meaning)),
    )
    for entry in (*meaning.effects, *submission(function, meaning)):
        for name, operands in entry.items():
            kind, extractor = compile_effect(api, function, name, operands, owner)
            (plan.on_success if issubclass(kind, Result) else plan.on_enter).append(extractor)
    if function.name in overlay().trace_only or not overlay().knows(function.name):
        plan.on_enter.append(lambda values: [Unmodelled()])
    return plan
