"""Structs that are passed by value: finds their types, which untyped pointers no longer show."""

from urtrace.kernels.spirv.binary import text_of
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import OPCODES, name_of

_SIGNATURE = b"kernel_arg_type."  # and then the kernel's name, a dot, and each parameter's type


def types_by_value(module: SpirvModule) -> dict[int, int]:
    """By parameter. A kernel's is named in its signature, and any other function's is that of the
    variables that its callers pass. Raises a ValueError or a LookupError if one is in doubt."""
    if not module.by_value:
        return {}
    parameters: dict[int, list[int]] = {id: [] for id in module.binary.functions}
    known: dict[int, int] = {}  # the type that each pointer points to
    calls, indexed = [], []
    for id, function in module.binary.functions.items():
        for opcode, operands in function:
            match name_of("Op", opcode):
                case "FunctionParameter":
                    parameters[id].append(operands[1])
                case "UntypedVariableKHR":
                    known[operands[1]] = operands[3]
                case "FunctionCall":
                    calls.append(operands[2:])
                case name if name.startswith("Untyped") and "AccessChain" in name:
                    indexed.append((operands[3], operands[2]))
    known |= _of_kernels(module, parameters)
    passed = [
        (parameter, argument)
        for callee, *arguments in calls
        for parameter, argument in zip(parameters[callee], arguments, strict=True)
        if parameter in module.by_value
    ]
    while new := {to: known[given] for to, given in passed if given in known and to not in known}:
        known |= new
    uses = [(to, known[given]) for to, given in passed] + indexed
    if any(known.get(id, type) != type for id, type in uses if id in module.by_value):
        raise ValueError("a struct is used as another type")
    return {id: known[id] for id in module.by_value if id in known}


def _of_kernels(module: SpirvModule, parameters: dict[int, list[int]]) -> dict[int, int]:
    names, signatures, kernels, found = {}, {}, {}, {}
    for opcode, operands in module.binary.declarations():
        if opcode == OPCODES["Name"]:
            names[text_of(operands[1:])] = operands[0]
        elif opcode == OPCODES["EntryPoint"]:
            kernels[text_of(operands[2:])] = operands[1]
        elif opcode == OPCODES["String"] and (text := text_of(operands[1:])).startswith(_SIGNATURE):
            kernel, _, types = text.removeprefix(_SIGNATURE).partition(b".")
            signatures[kernel] = types.split(b",")
    for kernel, function in kernels.items():
        for at, parameter in enumerate(parameters[function]):
            if parameter in module.by_value:
                found[parameter] = names[b"struct." + signatures[kernel][at].split()[-1]]
    return found
