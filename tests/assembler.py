"""Small SPIR-V modules, for what the compiler at hand does not emit. Names stand for ids."""

import struct
from collections import defaultdict
from itertools import count

from urtrace.trace import records

# fmt: off
OPCODES = {
    "ExtInstImport": 11, "ExtInst": 12, "EntryPoint": 15, "TypeVoid": 19, "TypeBool": 20,
    "TypeInt": 21, "TypeVector": 23, "TypeStruct": 30, "TypePointer": 32, "Constant": 43,
    "Function": 54, "FunctionParameter": 55, "FunctionEnd": 56, "FunctionCall": 57, "Variable": 59,
    "Load": 61, "Store": 62, "CopyMemorySized": 64, "AccessChain": 65, "PtrAccessChain": 67,
    "Decorate": 71, "CompositeExtract": 81, "ConvertPtrToU": 117, "ConvertUToPtr": 120, "IAdd": 128,
    "Select": 169, "IEqual": 170, "AtomicLoad": 227, "AtomicIAdd": 234, "Phi": 245, "Label": 248,
    "Branch": 249, "BranchConditional": 250, "Switch": 251, "Return": 253, "GroupAsyncCopy": 259,
    "UntypedPtrAccessChainKHR": 4423, "CooperativeMatrixLoadKHR": 4457,
    "CooperativeMatrixStoreKHR": 4458, "JointMatrixLoadINTEL": 6120, "JointMatrixStoreINTEL": 6121,
    "MemoryModel": 14, "Capability": 17, "TypeFunction": 33, "UDiv": 134, "ULessThan": 176,
    "ExecutionMode": 16, "ExecutionModeId": 331, "SpecConstantTrue": 48,
    "SpecConstant": 50, "SpecConstantOp": 52, "VectorShuffle": 79, "CompositeInsert": 82,
    "IMul": 132, "UMod": 137, "BitwiseXor": 198, "GroupBroadcast": 263, "AsmCallINTEL": 5611,
    "TypeFloat": 22, "Line": 8, "NoLine": 317, "FOrdLessThan": 184,
    "SubgroupShuffleINTEL": 5571, "Subgroup2DBlockLoadINTEL": 6231, "Undef": 1, "Unheard": 9999,
}
# fmt: on

DECLARATIONS = """
    ExtInstImport cl "OpenCL.std"; Decorate ids 11 28
    TypeVoid void; TypeBool bool; TypeInt byte 8 0; TypeInt int 32 0; TypeInt long 64 0
    TypeVector long3 long 3; TypePointer input 1 long3; TypePointer global 5 int
    Constant int zero 0; Constant int two 2; Constant long eight 8 0; Variable input ids 1
    Constant long one 1 0; Constant long hundred 100 0
"""


def kernel(body, parameters="global a; global b; int n", declarations="", after=""):
    """The kernel `k`. Its work-item's number is `i`."""
    declared = "".join(f"FunctionParameter {each};" for each in parameters.split(";"))
    return assemble(f"""
        EntryPoint 6 k "k"; {DECLARATIONS}; {declarations}
        Function void k 0 0; {declared} Label entry
        Load long3 all ids; CompositeExtract long i all 0
        {body}; Return; FunctionEnd; {after}
    """)


def program_of(s, code):
    """The handle of a module's program, in a scenario."""
    program = s.fresh()
    leave = s.enter("urProgramCreateWithIL", hContext=s.context, pIL=1, length=1, phProgram=program)
    s.checker.feed([records.Code(program, code)])
    leave()
    return program


def program_from_binary(s, binary):
    program = s.fresh()
    leave = s.enter("urProgramCreateWithBinary", hContext=s.context, phProgram=program)
    s.checker.feed([records.Code(program, binary)])
    leave()
    return program


def elf_of(sections):
    """A file with these, by name."""
    names = b"".join(name.encode() + b"\0" for name in [*sections, ""])
    table, at, name_at = b"", 64 + 64 * (len(sections) + 1), 0
    for name, data in [*sections.items(), ("", names)]:
        table += struct.pack("<I20xQQ24x", name_at, at, len(data))
        at, name_at = at + len(data), name_at + len(name) + 1
    header = struct.pack("<40sQ12xHH", b"\x7fELF\2\1", 64, len(sections) + 1, len(sections))
    return header + table + b"".join(sections.values()) + names


def loaded(s, code):
    """The handle of a module's kernel `k`."""
    return s.urKernelCreate(hProgram=program_of(s, code), pKernelName=b"k")


def runnable(is_resolved=True):
    """A whole and valid module, of: kernel void k(global int *out, int n) { out[id] = n; }"""
    return assemble(f"""
        Capability 4; Capability 5; Capability 6; Capability 11; MemoryModel 2 2
        EntryPoint 6 k "k" ids; Decorate ids 11 28; Decorate missing 41 "missing" 1
        TypeVoid void; TypeInt int 32 0; TypeInt long 64 0; TypeVector long3 long 3
        TypePointer input 1 long3; TypePointer global 5 int
        TypeFunction signature void global int; TypeFunction plain void; Variable input ids 1
        Function void missing 0 plain; FunctionEnd
        Function void k 0 signature; FunctionParameter global out; FunctionParameter int n
        Label entry; Load long3 all ids; CompositeExtract long i all 0
        PtrAccessChain global p out i; Store p n
        {"" if is_resolved else "FunctionCall void nothing missing"}; Return; FunctionEnd
    """)


def assemble(text):
    ids, words = defaultdict(count(1000).__next__), [0x07230203, 0x10000, 0, 2000, 0]
    for name, *tokens in filter(None, map(str.split, text.replace("\n", ";").split(";"))):
        operands = []
        for token in tokens:
            if token.startswith('"'):
                data = token.strip('"').encode() + bytes(4)
                operands += struct.unpack_from(f"<{len(data) // 4}I", data)
            else:
                operands.append(int(token) if token.isdigit() else ids[token])
        words += [len(operands) + 1 << 16 | OPCODES[name], *operands]
    return struct.pack(f"<{len(words)}I", *words)


def damaged(binary, chance):
    words = list(struct.unpack(f"<{len(binary) // 4}I", binary))
    for _ in range(chance.randint(1, 4)):
        choices = [chance.choice(words), chance.randrange(8), chance.getrandbits(32)]
        at = chance.randrange(len(words))
        words[at] = chance.choice([*choices, words[at] & 0xFFFF0000 | chance.randrange(260)])
    data = struct.pack(f"<{len(words)}I", *words)
    return data[: chance.randrange(len(data))] if chance.random() < 0.1 else data
