"""Atomics: what each does to its memory, and the scope that it was written with."""

from urtrace.kernels.probes import SiteFlag
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.spirv.kinds import EXPLICIT_SCOPE
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import ENUMERANTS

_ORDERS = 0x1E  # of the memory semantics
_EXTREMES = ("SMin", "UMin", "SMax", "UMax", "FMinEXT", "FMaxEXT")
_SWAPS = ("CompareExchange", "CompareExchangeWeak")
_COMPUTES = (*_EXTREMES, "IIncrement", "IDecrement", "IAdd", "ISub", "FAddEXT")
_UNCHANGED_BY_ZERO = ("IAdd", "ISub", "Or", "Xor", "UMax")


def flags_of(module: SpirvModule, atomic: Statement) -> SiteFlag:
    name, flags = atomic.name.removeprefix("Atomic"), SiteFlag.ATOMIC
    if not only_reads(module, atomic):
        flags |= SiteFlag.WRITES
    if name in (*_EXTREMES, *_SWAPS):
        flags |= SiteFlag.COMPARES
    return flags | SiteFlag.COMPUTES if name in _COMPUTES else flags


def only_reads(module: SpirvModule, atomic: Statement) -> bool:
    """OpenCL 1.x has no atomic load, so kernels add 0, or swap a value for itself."""
    name, (*_, value, last) = atomic.name.removeprefix("Atomic"), atomic.inputs
    if name in _SWAPS:
        return value == last
    is_zero = module.numbers.get(last) == 0 and last not in module.spec_ids
    return name == "Load" or (name in _UNCHANGED_BY_ZERO and is_zero)


def may_be_legacy(module: SpirvModule, atomic: Statement) -> bool:
    """The atomics of OpenCL 1.x have the device's scope, but their SPIR-V has the work-group's."""
    scope, semantics = map(module.numbers.get, atomic.inputs[1:3])
    if scope != ENUMERANTS["Scope"]["Workgroup"] or semantics is None:
        return False
    is_newer = atomic.name.startswith(("AtomicLoad", "AtomicStore", "AtomicF"))
    return not is_newer and not semantics & (_ORDERS | EXPLICIT_SCOPE)
