"""Program-scope variables, such as a `device_global`, which all of a program's kernels share.

An instrumented kernel is a program of its own. So it does not define these variables, but is given
the address of each. The other side is the shim's variables.c.
"""

from collections.abc import Iterator

from urtrace.kernels.analysis.walk import Modules
from urtrace.kernels.probes import ProgramVariable
from urtrace.kernels.reasons import NotInstrumented, Reason
from urtrace.kernels.spirv.binary import bytes_of
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.types import OPAQUE


def variable_of(module: SpirvModule, id: int, module_number: int) -> ProgramVariable:
    type, _, _, *initializer = module.declared[id][1]
    pointee, pointed_to = module.types[type].element or OPAQUE, module.variables_in(initializer)
    # A constant in the program's own kernel has another address than in the instrumented one.
    if not pointee.is_laid_out or not all(map(module.is_program_scope, pointed_to)):
        raise NotInstrumented(Reason.SHARED_VARIABLES)
    exported = (name for name, each in module.exports.items() if each == id)
    symbol = module.host_names.get(id) or next(exported, b"")
    static = module.names.get(id, b"") + b"#%d.%d" % (module_number, id)
    may_move = id not in module.host_names and not pointed_to
    initial = _value_of(module, *initializer) if initializer and may_move else b""
    is_known = initial is not None
    value = (initial or b"").rstrip(b"\0")
    return ProgramVariable(
        symbol or static, pointee.size, bool(symbol), may_move and is_known, value
    )


def kernels_with_variables(program: Modules) -> Iterator[bytes]:
    """The kernels that may use one. This errs towards too many, and understands any code."""
    modules = [each for each in program if isinstance(each, SpirvModule)]
    exporters = {name: (each, id) for each in modules for name, id in each.exports.items()}
    for first in modules:
        for kernel, entry in first.entry_points.items():
            seen, waiting = {(first, entry)}, [(first, entry)]
            while waiting:
                module, id = waiting.pop()
                if module.is_program_scope(id):
                    yield kernel
                    break
                words = {word for _, given in module.binary.functions.get(id, ()) for word in given}
                used = [*(words & module.binary.functions.keys()), *module.variables_in(words)]
                found = {
                    exporters.get(module.imports.get(each, b""), (module, each)) for each in used
                }
                waiting += found - seen
                seen |= found


def _value_of(module: SpirvModule, constant: int) -> bytes | None:
    """None if it is only worked out when the program is built."""
    name, (type, _, *given) = module.declared[constant]
    if name in ("Constant", "ConstantTrue"):
        return bytes_of(given or [1])[: module.types[type].size]
    if name != "ConstantComposite":
        return None if name.startswith("Spec") else b""
    whole = bytearray()
    for index, part in enumerate(given):
        if (value := _value_of(module, part)) is None:
            return None
        whole += bytes(module.types[type].part(index)[0] - len(whole)) + value
    return bytes(whole)
