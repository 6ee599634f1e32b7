"""Thunks: the functions through which a kernel calls the probes."""

from urtrace.kernels.probes import Probe
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.spirv.binary import Instruction

_INLINE, _DONT_INLINE = 0x1, 0x2


def thunk(builder: Builder, probe: Probe, table: int, is_inlined: bool) -> list[Instruction]:
    """A function that calls the probe through the table. Intel's compiler crashes if that call is
    made directly, in code whose sub-groups it emulates."""
    code, word = Emitter(builder), builder.word
    signature = builder.type("TypeFunction", *[word] * (1 + len(probe.parameters)))
    code.add(
        "Function", word, builder.thunks[probe], _INLINE if is_inlined else _DONT_INLINE, signature
    )
    arguments = [code.word("FunctionParameter") for _ in probe.parameters]
    code.add("Label", builder.new_id())
    pointer = builder.pointer_to(signature, "CodeSectionINTEL")
    address = code.number(table + 8 * list(Probe).index(probe))
    entry = code.typed("ConvertUToPtr", builder.pointer_to(word, "CrossWorkgroup"), address)
    function = code.typed("ConvertUToPtr", pointer, code.word("Load", entry))
    code.add("ReturnValue", code.word("FunctionPointerCallINTEL", function, *arguments))
    code.add("FunctionEnd")
    return code.instructions
