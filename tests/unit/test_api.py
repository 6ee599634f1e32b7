"""The overlay against every release's own header."""

import re

import pytest
from world import NEWEST, RELEASES

from urtrace.api.model import Shape
from urtrace.api.overlay import overlay
from urtrace.effects.operands import resolve
from urtrace.effects.plan import plans_of


def field(fields, name):
    return next(each for each in fields if each.name == name)


@pytest.mark.parametrize("release", RELEASES)
def test_every_function_is_modelled_or_trace_only(api_of, release):
    assert [f.name for f in api_of(release).functions if not overlay().knows(f.name)] == []


@pytest.mark.parametrize("release", RELEASES)
def test_every_operand_names_a_parameter(api_of, release):
    plans = plans_of(api_of(release))
    for number, function in enumerate(api_of(release).functions):
        meaning, names = overlay().meaning(function.name), {p.name for p in function.params}
        assert plans[number].function is function
        for operands in (each for entry in meaning.effects for each in entry.values()):
            array = resolve(api_of(release), function.params, operands.get("each", ""))
            members = api_of(release).types[array.steps[-1][1].type].fields if array else ()
            for key, operand in operands.items():
                if key != "when" and isinstance(operand, str) and not re.search(r"^=|\|$", operand):
                    assert resolve(api_of(release), function.params + members, operand), (
                        function.name
                    )
        assert {meaning.retains, meaning.releases} <= {None, *names}


@pytest.mark.parametrize("release", RELEASES)
def test_what_the_header_calls_a_release_is_not_left_out(api_of, release):
    for function in api_of(release).functions:
        if any(param.ownership in ("retain", "release") for param in function.params):
            assert function.name not in overlay().handles_only


def test_each_function_is_listed_once():
    parts = [set(overlay().functions), overlay().handles_only, overlay().trace_only]
    assert sum(map(len, parts)) == len(set().union(*parts))


def test_annotations_and_overlay_give_the_shapes(api_of):
    functions = {function.name: function.params for function in api_of(NEWEST).functions}
    events = field(functions["urEventWait"], "phEventWaitList")
    answer = field(functions["urDeviceGetInfo"], "pPropValue")
    sizes = field(functions["urEnqueueKernelLaunchWithArgsExp"], "pGlobalWorkSize")
    assert (events.shape, events.length, events.output) == (Shape.ARRAY, "numEvents", False)
    assert (answer.shape, answer.typed_by, answer.written) == (
        Shape.BYTES,
        "propName",
        "pPropSizeRet",
    )
    assert (sizes.shape, sizes.length) == (Shape.ARRAY, "workDim")
