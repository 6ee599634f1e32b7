"""Operands: which of an instruction's words are ids, and which are literal numbers."""

from collections.abc import Callable

from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.spirv.kinds import FIRST_EXTENSION
from urtrace.kernels.spirv.names import OPCODES, name_of

# The collectives that have a literal after their scope.
GROUP_OPERATIONS = {*range(264, 272), 342, *range(349, 365), *range(6401, 6409)}
_DOT_PRODUCTS, _ACCUMULATING_DOT_PRODUCTS = range(4450, 4453), range(4453, 4456)
_TYPE_OPAQUE, _TYPE_PIPE, _SAMPLE, _READ_IMAGE, _WRITE_IMAGE, _MULTIPLY = 31, 38, 88, 98, 99, 4459
_ALL_IDS = {4456, 4460, 5577, 5578, 6116, 6117, 6119}  # extensions that have no name here


def _opcodes(names: str) -> list[int]:
    return [OPCODES[name] for name in names.split()]


# The instructions that end in literals, by the position of the first.
_LITERALS_FROM = {
    0: _opcodes("LoopControlINTEL"),
    1: [
        *_opcodes("ExtInstImport TypeInt TypeFloat SelectionMerge LifetimeStart LifetimeStop"),
        *(_TYPE_OPAQUE, _TYPE_PIPE),
    ],
    2: _opcodes("""TypeVector TypeImage Constant SpecConstant ConstantSampler Store CopyMemory
        LoopMerge SubgroupBlockPrefetchINTEL"""),
    3: _opcodes("Load CopyMemorySized CompositeExtract GenericCastToPtrExplicit BranchConditional"),
    4: [*_opcodes("VectorShuffle CompositeInsert CooperativeMatrixStoreKHR"), *_DOT_PRODUCTS],
    5: [*_opcodes("CooperativeMatrixLoadKHR"), _MULTIPLY, *_ACCUMULATING_DOT_PRODUCTS],
}
# Those that have one literal among their ids, by its position.
_LITERAL_AT = {
    1: _opcodes("TypePointer"),
    2: _opcodes("Function Variable MaskedScatterINTEL"),
    3: [*_opcodes("MaskedGatherINTEL"), _WRITE_IMAGE, *GROUP_OPERATIONS],
    4: [_SAMPLE, _READ_IMAGE],
}
_LITERALS = {
    **{opcode: range(at, 1 << 16) for at, found in _LITERALS_FROM.items() for opcode in found},
    **{opcode: range(at, at + 1) for at, found in _LITERAL_AT.items() for opcode in found},
}


def renumbered(given: Instruction, new_id: Callable[[int], int], case_words: int) -> Instruction:
    """`case_words` is the size of each value of a switch. Unknown instructions raise an error."""
    opcode, operands = given
    if opcode == OPCODES["SpecConstantOp"]:
        inner = Instruction(operands[2], [*operands[:2], *operands[3:]])
        type, result, *inputs = renumbered(inner, new_id, case_words).operands
        return Instruction(opcode, [type, result, operands[2], *inputs])
    literals = _literals_of(given, case_words)
    words = [each if at in literals else new_id(each) for at, each in enumerate(operands)]
    return Instruction(opcode, words)


def ids_in(given: Instruction) -> list[int]:
    """For any instruction of a function but a switch. An unknown one raises a ValueError."""
    literals = _literals_of(given, 1)
    return [each for at, each in enumerate(given.operands) if at not in literals]


def _literals_of(given: Instruction, case_words: int) -> range | set[int]:
    opcode, operands = given
    name = name_of("Op", opcode)
    if name == "Switch":
        return {at for at in range(2, len(operands)) if (at - 1) % (case_words + 1)}
    if name == "ExtInst":  # a vector's length, or a rounding mode, comes last
        extended = name_of("OpenCL", operands[3])
        has_last = extended.endswith("_r") or (extended[:5], extended[-1:]) == ("vload", "n")
        return {3, len(operands) - 1} if has_last else {3}
    is_unpublished = ("Matrix" in name and name.endswith("INTEL")) or name.startswith("Predicated")
    is_known = opcode < FIRST_EXTENSION or opcode in _ALL_IDS or (name and not is_unpublished)
    if opcode not in _LITERALS and not is_known:
        raise ValueError(f"the operands of instruction {opcode} are not known")
    return _LITERALS.get(opcode, range(0))
