"""The overlay against every release's own header."""

import re
from pathlib import Path
from typing import get_args

import pytest
from runtimes import NEWEST, OPENCL_HEADERS, RELEASES, prefix_of

from urtrace.api.model import Shape
from urtrace.api.opencl.discover import find_headers
from urtrace.api.operands import resolve
from urtrace.api.overlay import FOLDERS, meaning_of, overlay
from urtrace.api.registry import APIS
from urtrace.api.results import ResultCodes
from urtrace.check.plans import Plan
from urtrace.effects import kinds
from urtrace.kernels.given_code import CodeForm
from urtrace.state.state import State
from urtrace.trace.records import Process


def field(fields, name):
    return next(each for each in fields if each.name == name)


@pytest.mark.parametrize("release", [*RELEASES, *OPENCL_HEADERS])
def test_every_function_is_modelled_or_trace_only(api_of, release):
    assert [f.name for f in api_of(release).functions if not overlay(f.api).knows(f.name)] == []


def unresolved(api, function, effect):
    operands, fields = effect.operands, function.params
    if "each" in operands:
        if not (array := resolve(api, function, fields, operands["each"])):
            return [operands["each"]]
        fields = api.types[array.field.type].fields
    named = (each for key, each in operands.items() if key != "each" and isinstance(each, str))
    return [
        choice
        for operand in named
        if not re.search(r"^=|\|$|\|=|^$", operand)
        for choice in operand.split(" or ")
        if not resolve(api, function, fields, choice)
    ]


@pytest.mark.parametrize("release", [*RELEASES, *OPENCL_HEADERS])
def test_every_operand_names_a_parameter(api_of, release):
    api = api_of(release)
    state = State(api, Process(1, b"", b"", False), bool, ())
    for function in api.functions:
        assert Plan(function, state, bool, ()).function is function
        described = meaning_of(function).effect
        for effect in described.parts() if described else ():
            assert unresolved(api, function, effect) == [], function.name
            fields = {*getattr(kinds, effect.kind).__struct_fields__, "each", "when"}
            assert effect.operands.keys() <= fields, function.name


@pytest.mark.parametrize("api", ["ur", "opencl"])
def test_the_overlay_speaks_the_words_of_the_effects(api):
    literals = re.findall(r"Literal\[(.*?)\]", Path(kinds.__file__).read_text(), re.S)
    known = {"repeat", *APIS, *get_args(CodeForm), *re.findall(r'"(.*?)"', "".join(literals))}
    text = "".join(path.read_text() for path in FOLDERS[api].glob("*.yaml"))
    words = {word for each in overlay(api).words.values() for word in each.values()}
    words |= set(re.findall(r": =([a-z ]+)", text))
    assert len(words) > 30
    assert {word for word in words if isinstance(word, str)} <= known


def test_only_the_2023_file_names_what_no_release_has(api_of):
    shipped = {function.name for release in RELEASES for function in api_of(release).functions}
    for path in FOLDERS["ur"].glob("*.yaml"):
        named = set(re.findall(r"^  (?:- )?(ur[A-Z]\w+)(?::|$)", path.read_text(), re.M))
        assert named.isdisjoint(shipped) if path.stem == "2023" else named <= shipped, path


@pytest.mark.parametrize("release", RELEASES)
def test_what_the_header_calls_a_release_is_not_left_out(api_of, release):
    for function in api_of(release).functions:
        if any(param.ownership in ("retain", "release") for param in function.params):
            assert function.name not in overlay("ur").handles_only


@pytest.mark.parametrize("api", ["ur", "opencl"])
def test_each_function_is_listed_once(api):
    parts = [set(overlay(api).functions), overlay(api).handles_only, overlay(api).trace_only]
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


def test_opencl_has_all_that_its_overlay_and_its_loader_name(api_of):
    api, known = api_of(f"opencl {NEWEST}"), overlay("opencl")
    names = {function.name for function in api.functions}
    assert {*known.functions, *known.handles_only, *known.trace_only} == names
    table = (prefix_of(NEWEST) / "include" / "CL" / "cl_icd.h").read_text()
    slots = set(re.findall(r"_t \*(cl\w+);", table))
    assert len(slots) > 130
    assert all(re.search("D3D|DX9", name) for name in slots - names)
    for type, words in known.words.items():
        assert words.keys() <= {each.name for each in api.types[type].enumerators.values()}


@pytest.mark.parametrize("release", OPENCL_HEADERS)
def test_every_function_of_the_extensions_is_recorded(api_of, release):
    folder = find_headers(prefix_of(release.split()[1]) / "include")
    text = re.sub(r"/\*.*?\*/", "", (folder / "CL" / "cl_ext.h").read_text(), flags=re.S)
    declared = set(re.findall(r"\b(cl[A-Z][A-Za-z0-9]+) ?\(", text))
    assert {"clImportMemoryARM", "clEnqueueAcquireGrallocObjectsIMG"} < declared
    assert declared <= {function.name for function in api_of(release).functions}


@pytest.mark.parametrize("release", RELEASES)
def test_a_forced_failure_has_an_error_that_the_header_lists(api_of, release):
    api = api_of(release)
    errors = {each.name: ResultCodes(api, each).fitting_error() for each in api.functions}
    assert all(errors[each.name] in each.errors for each in api.functions if errors[each.name])
    assert [name for name, error in errors.items() if not error and "Enqueue" in name] == []
    assert api.types["ur_result_t"].name_of(errors["urEventWait"]) == "ERROR_DEVICE_LOST"
