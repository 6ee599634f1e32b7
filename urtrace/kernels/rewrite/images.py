"""Images: the probes for their reads and writes.

Images and samplers are opaque, and may pass through memory. So the kernel first tells the shim
which word stands for each, and a probe is then given those words.
"""

from collections.abc import Sequence

from urtrace.kernels.probes import PixelFlag, Probe, SiteFlag
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.function_emitter import FunctionEmitter
from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.types import Form

# By SPIR-V's numbers for them.
_ADDRESSING = (
    PixelFlag(0),
    PixelFlag.CLAMP_TO_EDGE,
    PixelFlag.CLAMP,
    PixelFlag.REPEAT,
    PixelFlag.MIRRORED_REPEAT,
)
_COORDINATE_SIZE = 4


def declare_images(code: FunctionEmitter, parameters: Sequence[Statement]) -> None:
    """At the start of the kernel, which has these parameters."""
    forms = [code.tags.type(each.result).form for each in parameters]
    if Form.IMAGE not in forms:
        return
    for index, (parameter, form) in enumerate(zip(parameters, forms, strict=True)):
        if form in (Form.IMAGE, Form.SAMPLER):
            bits = code.bits_of(parameter.result)
            code.probe(Probe.IMAGE, bits=bits, argument=code.number(index))
    for id, (name, operands) in code.builder.module.declared.items():
        if name == "ConstantSampler":
            addressing, is_normalized, is_linear = operands[2:]
            flags = _ADDRESSING[addressing] | PixelFlag.NORMALIZED * bool(is_normalized)
            flags |= PixelFlag.LINEAR * bool(is_linear)
            code.probe(Probe.CONSTANT_SAMPLER, bits=code.bits_of(id), flags=code.number(flags))


def probe_pixel(code: FunctionEmitter, statement: Statement) -> bool:
    """For a read or a write. False if it is not understood, and is still to be added."""
    given, coordinates, *_ = statement.inputs
    if statement.result:
        code.set_tag(statement.result, code.zero)
    is_sampled = statement.name == "ImageSampleExplicitLod"
    pair = code.tags.definition(given)
    type = code.tags.type(coordinates)
    if (type.element or type).size != _COORDINATE_SIZE:
        return False
    if is_sampled and not (pair and pair.name == "SampledImage"):
        return False
    # Any level but the first is that of a mipmapped image.
    if statement.name == "ImageWrite" and len(statement.inputs) > 4:
        return False
    image, sampler = pair.inputs if pair and is_sampled else (given, 0)
    code.use(coordinates)
    code.add("Store", place := code.temporary(code.tags.type_id(coordinates)), coordinates)
    pixel = {"image": code.bits_of(image), "coordinates": code.address(place)}
    if not statement.result:
        site, taint = code.site(type.size, SiteFlag.WRITES), code.tag(statement.inputs[2])
        _write_if(code, code.probe(Probe.WRITE_PIXEL, site=site, **pixel, taint=taint), statement)
        return True
    values, flags = code.tags.type(statement.result), PixelFlag.SAMPLED * is_sampled
    flags |= PixelFlag.INTEGER_COORDINATES * ((type.element or type).form is Form.INTEGER)
    flags |= PixelFlag.INTEGER_VALUES * ((values.element or values).form is Form.INTEGER)
    how = {"sampler": code.bits_of(sampler) if sampler else code.zero, "flags": code.number(flags)}
    taint = code.probe(Probe.READ_PIXEL, site=code.site(type.size, SiteFlag.READS), **pixel, **how)
    code.set_tag(statement.result, taint)
    inside, operands = code.typed("Load", code.tags.type_id(coordinates), place), statement.operands
    code.instructions.append(Instruction(statement.opcode, [*operands[:3], inside, *operands[4:]]))
    return True


def probe_unseen_images(code: FunctionEmitter, statement: Statement) -> None:
    """For an instruction that may write an image with no probe."""
    for id in statement.inputs:
        if code.tags.type(id).form is Form.IMAGE:
            code.probe(Probe.IMAGE_ESCAPE, image=code.bits_of(id))


def _write_if(code: FunctionEmitter, condition: int, write: Statement) -> None:
    """The branch is in a function of its own, since no block may be split."""
    builder, (*given, rest) = code.builder, (*write.inputs[:3], write.inputs[3:])
    helper, void = Emitter(builder), builder.type("TypeVoid")
    types = [builder.word, *map(code.tags.type_id, given)]
    function = helper.typed("Function", void, 0, builder.type("TypeFunction", void, *types))
    is_inside, *operands = [helper.typed("FunctionParameter", type) for type in types]
    start, writing, end = (builder.new_id() for _ in range(3))
    helper.add("Label", start)
    helper.add("BranchConditional", helper.is_set(is_inside), writing, end)
    helper.add("Label", writing)
    helper.add(write.name, *operands, *rest)
    helper.add("Branch", end)
    helper.add("Label", end)
    helper.add("Return")
    helper.add("FunctionEnd")
    code.helpers += helper.instructions
    code.typed("FunctionCall", void, function, condition, *given)
