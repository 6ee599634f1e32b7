"""SPIR-V's numbers against its published grammar, and binaries that are written back."""

import contextlib
import json
import re
from array import array
from itertools import chain
from pathlib import Path

import pytest
from assembler import kernel
from runtimes import RUNTIMES, require

from urtrace.kernels import rewrite
from urtrace.kernels.spirv import names
from urtrace.kernels.spirv.binary import Binary, Instruction, encoded
from urtrace.kernels.spirv.operands import renumbered

# Intel's compiler emits these, and only its own repository describes them.
UNPUBLISHED = re.compile(r"(JointMatrix|CooperativeMatrix|Predicated)\w+INTEL")
WITH_LINES = kernel("Line cl 7 1; Unheard int x a; Store a n; NoLine")


def grammar(name):
    return json.loads(require(RUNTIMES / "spirv/include/spirv/unified1" / name).read_text())


def published(entries, name, number):
    return {
        re.sub("^Op(?=[A-Z])", "", spelling): each[number]
        for each in entries
        for spelling in (each[name], *each.get("aliases", ()))
    }


def test_the_numbers_are_those_of_the_grammar():
    core, opencl = (
        grammar("spirv.core.grammar.json"),
        grammar("extinst.opencl.std.100.grammar.json"),
    )
    opcodes = published(core["instructions"], "opname", "opcode")
    for name, number in names.OPCODES.items():
        assert opcodes.get(name) == number or UNPUBLISHED.fullmatch(name), name
    assert names.OPENCL.items() <= published(opencl["instructions"], "opname", "opcode").items()
    kinds = {each["kind"]: each.get("enumerants") for each in core["operand_kinds"]}
    for kind, numbers in names.ENUMERANTS.items():
        assert numbers.items() <= published(kinds[kind], "enumerant", "value").items(), kind


def test_only_what_the_grammar_calls_an_id_is_renumbered():
    core = grammar("spirv.core.grammar.json")
    is_id = {each["kind"]: each["category"] == "Id" for each in core["operand_kinds"]}
    outside_kernels = re.compile(
        r"Op(Source|Name|Member|String|Line|Extension|MemoryModel|EntryPoint|ExecutionMode|Capab"
        r"|.*Decorate|ModuleProcessed|TypeMatrix|TypeForward|ArrayLength|ConstantPipe|.*Untyped"
        r"|Image(Sparse|Fetch|.*Gather|Sample(?!Explicit))|ExtInst|Switch|SpecConstantOp|Phi)"
    )
    tested = 0
    for each in core["instructions"]:
        wanted = [int(is_id[operand["kind"]]) for operand in each.get("operands", ())]
        with contextlib.suppress(ValueError):  # an extension that it refuses
            if not outside_kernels.match(each["opname"]):
                found = renumbered(Instruction(each["opcode"], [0] * len(wanted)), lambda _: 1, 1)
                assert found.operands == wanted, each["opname"]
                tested += 1
    assert tested > 300


@pytest.mark.parametrize("name", ["nonsemantic.shader.debuginfo.100", "opencl.debuginfo.100"])
def test_both_kinds_of_debug_information_have_these_numbers(name):
    numbers = published(grammar(f"extinst.{name}.grammar.json")["instructions"], "opname", "opcode")
    lacking = {"DebugLine", "DebugNoLine"} if name.startswith("opencl") else set()
    assert {each for each, number in names.DEBUG.items() if numbers.get(each) != number} == lacking


def test_only_listed_names_are_used():
    listed = [*names.OPCODES, *names.DEBUG, *names.ENUMERANTS, *chain(*names.ENUMERANTS.values())]
    folders = (Path(names.__file__).parent, Path(rewrite.__file__).parent)
    text = "".join(path.read_text() for folder in folders for path in folder.glob("*.py"))
    used = set(re.findall(r'(?<!b)"([A-Z][a-z]\w+)"', text)) - {"Op", "OpenCL"}
    assert len(used) > 100
    assert [name for name in used if name not in " ".join(listed)] == []


@pytest.mark.parametrize("is_swapped", [False, True])
def test_a_binary_is_encoded_as_it_was_read(is_swapped):
    words = array("I", WITH_LINES)
    if is_swapped:
        words.byteswap()
    binary = Binary(words.tobytes() + b"\1")
    instructions = chain(binary.declarations(), *binary.functions.values())
    assert encoded(binary.version, binary.bound, instructions) == WITH_LINES
