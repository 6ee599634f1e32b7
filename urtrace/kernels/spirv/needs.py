"""Needs: what a kernel's code asks of a device, beyond what every device has."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from urtrace.device.gpu import Feature
from urtrace.kernels.ir import IrModule, Lines
from urtrace.kernels.spirv.binary import Instruction, Section
from urtrace.kernels.spirv.lines import Cursor
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import OPCODES, name_of
from urtrace.kernels.spirv.operands import ids_in
from urtrace.kernels.types import OPAQUE, Form, IrType

_FLOATS: dict[int, Feature] = {2: "fp16", 8: "fp64"}  # by their bytes
_CALL, _PARAMETER = OPCODES["FunctionCall"], OPCODES["FunctionParameter"]


class Needs(Struct):
    features: dict[Feature, Lines] = {}  # each with the first line that needs it
    has_double_data: bool = False  # its parameters hold doubles, or point to some
    sub_groups: bool = False  # its module has code that depends on them
    local_memory: int = 0  # the bytes of its own local variables
    constant_variable: int = 0  # the bytes of its largest variable in constant memory
    constant_parameters: set[int] = set()


def needs_of(modules: Sequence[IrModule], kernel: bytes) -> Needs:
    """The first module has the kernel. The others may have functions that it calls."""
    needs, module = Needs(), modules[0]
    if not isinstance(module, SpirvModule):
        return needs
    entry, needs.sub_groups = module.entry_points[kernel], module.has_sub_groups
    parameters = (each for opcode, each in module.binary.functions[entry] if opcode == _PARAMETER)
    for index, (type, _) in enumerate(parameters):
        declared = module.types.get(type, OPAQUE)
        needs.has_double_data |= _holds_doubles(declared, set())
        if declared.is_constant:
            needs.constant_parameters.add(index)
    for owner, functions in _called(module, entry, modules).items():
        _add_features(needs, owner, functions)
        _add_variables(needs, owner, functions)
    return needs


def _called(
    module: SpirvModule, entry: int, modules: Sequence[IrModule]
) -> dict[SpirvModule, list[Section]]:
    """The kernel, and each function that it calls."""
    found: dict[SpirvModule, dict[int, Section]] = {}
    waiting = [(module, entry)]
    for module, id in waiting:
        if name := module.imports.get(id):
            exporters = (m for m in modules if isinstance(m, SpirvModule) and name in m.exports)
            waiting += [(each, each.exports[name]) for each in exporters][:1]
        elif id not in found.setdefault(module, {}):
            function = found[module][id] = module.binary.functions[id]
            waiting += ((module, given[2]) for opcode, given in function if opcode == _CALL)
    return {module: [*functions.values()] for module, functions in found.items()}


def _add_features(needs: Needs, module: SpirvModule, functions: Sequence[Section]) -> None:
    floats = {id: found for id, type in module.types.items() if (found := _feature_for(type))}
    for function in functions:
        for feature, results in _uses_in(function, module, floats).items():
            if not needs.features.get(feature):
                needs.features[feature] = _lines_of(function, results, module)


def _uses_in(
    function: Section, module: SpirvModule, floats: Mapping[int, Feature]
) -> dict[Feature, set[int]]:
    """The results that need each feature. A float that is widened only for printf needs none, since
    a compiler widens it only where the device has doubles."""
    uses: dict[Feature, set[int]] = {}
    widened, printed = set[int](), set[int]()
    for opcode, operands in function:
        name = name_of("Op", opcode)
        if len(operands) < 2 or name in ("Line", "Switch"):
            continue
        if feature := floats.get(operands[0]):
            uses.setdefault(feature, set()).add(operands[1])
            widened.update(operands[1:2] if name == "FConvert" else ())
        if name.startswith("Atomic") and module.types.get(operands[0], OPAQUE).size == 8:
            uses.setdefault("atomic64", set()).add(operands[1])
        if name == "ExtInst" and operands[2] == module.opencl_set:
            printed.update(operands[4:] if name_of("OpenCL", operands[3]) == "printf" else ())
    return {name: left for name, each in uses.items() if (left := each - (widened & printed))}


def _lines_of(function: Section, results: set[int], module: SpirvModule) -> Lines:
    """The lines of the first of these results that has any."""
    cursor = Cursor(module.debug)
    for opcode, operands in function:
        is_code = not cursor.takes(name_of("Op", opcode), operands) and len(operands) > 1
        if is_code and operands[0] in module.types and operands[1] in results and cursor.lines:
            return cursor.lines
    return ()


def _add_variables(needs: Needs, module: SpirvModule, functions: Sequence[Section]) -> None:
    variables = (id for id, (name, _) in module.declared.items() if name == "Variable")
    if not any(module.storage_of(id) in ("Workgroup", "UniformConstant") for id in variables):
        return
    used = {id for function in functions for each in function for id in _ids_in(each, module)}
    for id in module.variables_in(used):
        size = (module.types.get(module.declared[id][1][0], OPAQUE).element or OPAQUE).size
        if module.storage_of(id) == "Workgroup":
            needs.local_memory += size
        elif module.storage_of(id) == "UniformConstant":
            needs.constant_variable = max(needs.constant_variable, size)


def _ids_in(given: Instruction, module: SpirvModule) -> Iterator[int]:
    """It leaves out debug information, and instructions that are not known."""
    name = name_of("Op", given.opcode)
    is_debug = name == "Line" or (name == "ExtInst" and given.operands[2] != module.opencl_set)
    if not is_debug and name != "Switch":
        with suppress(ValueError):
            yield from ids_in(given)


def _feature_for(type: IrType) -> Feature | None:
    scalar = type.element if type.form is Form.ARRAY and type.element else type
    return _FLOATS.get(scalar.size) if scalar.form is Form.FLOAT else None


def _holds_doubles(type: IrType, seen: set[IrType]) -> bool:
    if type in seen:
        return False
    seen.add(type)
    parts = [type.element] if type.element else [part for _, part in type.members]
    return _feature_for(type) == "fp64" or any(_holds_doubles(part, seen) for part in parts)
