"""SPIR-V's numbers against its published grammar, and binaries that are written back."""

import json
import re
from array import array
from itertools import chain
from pathlib import Path

import pytest
from assembler import kernel
from world import RUNTIMES, require

from urtrace.kernels.kernel import read_kernel, read_module
from urtrace.kernels.spirv import names
from urtrace.kernels.spirv.binary import Binary, Instruction

# Intel's compiler emits these, and only its own repository describes them.
UNPUBLISHED = re.compile(r"(JointMatrix|CooperativeMatrix|Predicated)\w+INTEL")
WITH_LINES = kernel("Line cl 7 1; Unheard int x a; Store a n; NoLine", after="Unheard 1 2 3")


def grammar(name):
    return json.loads(require(RUNTIMES / "spirv/include/spirv/unified1" / name).read_text())


def published(entries, name, number):
    return {
        spelling.removeprefix("Op"): each[number]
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


def test_the_reader_uses_only_listed_names():
    listed = " ".join([*names.OPCODES, *names.ENUMERANTS, *chain(*names.ENUMERANTS.values())])
    text = "".join(path.read_text() for path in Path(names.__file__).parent.glob("*.py"))
    used = set(re.findall(r'"([A-Z][a-z]\w+)"', text)) - {"Op", "OpenCL", "SpirvModule"}
    assert len(used) > 100
    assert [name for name in used if name not in listed] == []


@pytest.mark.parametrize("is_decoded", [False, True])
@pytest.mark.parametrize("is_swapped", [False, True])
def test_a_binary_is_written_back_as_it_was(is_swapped, is_decoded):
    words = array("I", WITH_LINES)
    if is_swapped:
        words.byteswap()
    binary = Binary(data := words.tobytes() + b"\1")
    if is_decoded:
        opcodes = [each.opcode for section in binary.sections for each in section.instructions]
        assert names.OPCODES["Line"] in opcodes
    assert binary.to_bytes() == data


def test_an_edited_binary_can_be_read():
    binary = Binary(kernel("Store a n"))
    code = next(iter(binary.functions.values())).instructions
    at = next(n for n, each in enumerate(code) if each.opcode == names.OPCODES["Store"])
    integer, b = code[3].operands[0], code[2].operands[1]
    code.insert(at, Instruction(names.OPCODES["Load"], array("I", [integer, binary.new_id(), b])))
    edited = read_kernel({read_module(binary.to_bytes()): {}}, b"k")
    assert {slot[0]: writes for slot, (_, writes) in edited.slots.items()} == {0: True, 1: False}
    assert Binary(binary.to_bytes()).new_id() == Binary(kernel("Store a n")).new_id() + 1
