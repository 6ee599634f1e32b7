"""Accesses: the probe that goes before each access, or takes its place."""

from urtrace.kernels.probes import SITE_SIZE_SHIFT, Probe, SiteFlag
from urtrace.kernels.rewrite.barriers import probe_synchronization
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.context import Context
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.spirv import kinds
from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.spirv.names import name_of
from urtrace.kernels.types import OPAQUE

_SIMPLE_TYPES = ("TypeBool", "TypeInt", "TypeFloat", "TypePointer", "TypeVector")
_VOLATILE, _ALIGNED = 0x1, 0x2
_ANYWHERE = 1  # an address that is not null, and in no space
_MAX_SIZE = (1 << SITE_SIZE_SHIFT) - 1
_UNSEEN = {*kinds.TRANSFERS, *kinds.ESCAPES, "FunctionCall"}
_ATOMICS = {
    "Load": SiteFlag.READS,
    **dict.fromkeys(
        ("CompareExchange", "CompareExchangeWeak"), SiteFlag.WRITES | SiteFlag.COMPARES
    ),
    **dict.fromkeys(
        ("SMin", "UMin", "SMax", "UMax", "FMinEXT", "FMaxEXT"),
        SiteFlag.WRITES | SiteFlag.COMPARES | SiteFlag.COMPUTES,
    ),
    **dict.fromkeys(
        ("IIncrement", "IDecrement", "IAdd", "ISub", "FAddEXT"), SiteFlag.WRITES | SiteFlag.COMPUTES
    ),
}


class AccessProbes:
    def __init__(self, builder: Builder, context: Context) -> None:
        self._builder, self._context = builder, context
        self._code, self._tags = context.code, context.tags

    def rewrite(self, statement: Statement) -> bool:
        """False if the instruction itself is still to be added."""
        name = statement.name
        if name in ("Load", "Store"):
            (self._load if name == "Load" else self._store)(statement)
        elif name in ("CopyMemory", "CopyMemorySized"):
            self._copy(statement)
        elif name.startswith("Atomic"):
            self._atomic(statement)
        elif name == "ExtInst":
            self._extended(statement)
        else:
            probe_synchronization(self._builder, self._context, statement)
            self._other(statement)
            return False
        return True

    def _load(self, statement: Statement) -> None:
        code, context, (pointer,) = self._code, self._context, statement.inputs
        size, taint = self._tags.type(statement.result).accessed_size, code.number(0)
        if self._tags.has(pointer) and self._is_simple(statement.type):
            taint = self._loaded(statement, pointer, size)
        else:
            source = self._checked_pointer(statement, pointer, size, SiteFlag.READS)
            code.add("Load", statement.type, statement.result, source, *_hints(statement, 3))
        if not self._tags.has(statement.result):
            return
        if holder := self._tags.holders.get(pointer):
            taint = code.word("Load", context.temporary(self._builder.word, holder))
        elif self._tags.is_pointer(statement.result):
            taint = code.first_set(taint, code.address(statement.result))
        context.set_tag(statement.result, taint)

    def _store(self, statement: Statement) -> None:
        code, context, (pointer, value) = self._code, self._context, statement.inputs
        type, size = self._tags.type_id(value), self._tags.type(value).accessed_size
        if self._tags.has(pointer) and self._is_simple(type):
            self._stored(statement, pointer, value, size)
            return
        target = self._checked_pointer(statement, pointer, size, SiteFlag.WRITES)
        code.add("Store", target, value, *_hints(statement, 2))
        if (holder := self._tags.holders.get(pointer)) and self._tags.has(-holder):
            code.add("Store", context.temporary(self._builder.word, holder), context.tag(value))

    def _copy(self, statement: Statement) -> None:
        code, context, (target, source, *given) = self._code, self._context, statement.inputs
        if not self._tags.has(target) and not self._tags.has(source):
            code.add(statement.name, *statement.inputs, *_hints(statement, len(statement.inputs)))
            return
        size = context.widened(given[0]) if given else code.number(self._size_behind(target))
        fits = code.typed("ULessThan", self._builder.bool, size, code.number(_MAX_SIZE))
        size = code.word("Select", fits, size, code.number(_MAX_SIZE))
        shifted = code.word("ShiftLeftLogical", size, code.number(SITE_SIZE_SHIFT))
        site = code.word("BitwiseOr", shifted, context.line(statement))
        to = {"target": code.address(target), "target_origin": context.tag(target)}
        context.probe(
            Probe.COPY,
            site=site,
            **to,
            source=code.address(source),
            source_origin=context.tag(source),
        )

    def _atomic(self, statement: Statement) -> None:
        pointer, _, semantics, *values = statement.inputs
        flags = (
            _ATOMICS.get(statement.name.removeprefix("Atomic"), SiteFlag.WRITES) | SiteFlag.ATOMIC
        )
        for value in values if SiteFlag.COMPUTES in flags else ():
            self._context.use(statement, value)
        size = self._size_behind(pointer)
        target = self._checked_pointer(
            statement, pointer, size, flags, self._context.widened(semantics)
        )
        self._add_with(statement, {2 * bool(statement.result): target})

    def _extended(self, statement: Statement) -> None:
        """OpenCL's own functions, of which a few take a pointer."""
        name, inputs = name_of("OpenCL", statement.operands[3]), statement.inputs
        if name.startswith(("vload", "vstore")):
            return self._vector(statement, name)
        changes = {}
        if name in kinds.SECOND_RESULTS:
            target = self._checked_pointer(
                statement, inputs[-1], self._size_behind(inputs[-1]), SiteFlag.WRITES
            )
            changes[len(statement.operands) - 1] = target
        return self._add_with(statement, changes)

    def _vector(self, statement: Statement, name: str) -> None:
        """A `vload` or a `vstore`. Those that convert halves are made by the kernel itself."""
        code, context, inputs = self._code, self._context, statement.inputs
        writes = name.startswith("vstore")
        index, pointer = inputs[writes : writes + 2]
        if name == "vloadn":
            context.set_tag(statement.result, code.number(0))
        if not self._tags.has(pointer):
            return self._add_with(statement, {})
        count = self._tags.type(inputs[0] if writes else statement.result).count or 1
        element = self._size_behind(pointer)
        stride = code.number(element * (4 if count == 3 and "a_half" in name else count))
        distance, size = code.word("IMul", context.widened(index), stride), element * count
        context.use(statement, index)
        if name == "vloadn":
            return context.set_tag(
                statement.result, self._loaded(statement, pointer, size, distance)
            )
        if name == "vstoren":
            return self._stored(statement, pointer, inputs[0], size, distance)
        flags = SiteFlag.WRITES if writes else SiteFlag.READS
        moved = self._checked_pointer(statement, pointer, size, flags, distance=distance)
        at = len(statement.operands) - len(inputs) + writes
        return self._add_with(statement, {at: code.number(0), at + 1: moved})

    def _other(self, statement: Statement) -> None:
        code, context, name = self._code, self._context, statement.name
        if name in ("SubgroupBlockReadINTEL", "SubgroupBlockWriteINTEL"):
            self._block(statement)
        elif name in ("MaskedGatherINTEL", "MaskedScatterINTEL"):
            context.probe(Probe.ESCAPE, address=code.number(_ANYWHERE))
        elif name in _UNSEEN or (not name and statement.opcode >= kinds.FIRST_EXTENSION):
            for pointer in filter(self._tags.has, filter(self._tags.is_pointer, statement.inputs)):
                context.probe(
                    Probe.ESCAPE, address=code.address(pointer), origin=context.tag(pointer)
                )

    def _block(self, statement: Statement) -> None:
        """Each lane has one element of each row, and a row is as long as a whole sub-group."""
        code, pointer, writes = self._code, statement.inputs[0], not statement.result
        data = self._tags.type(statement.inputs[1] if writes else statement.result)
        size, flags = (data.element or data).size, SiteFlag.WRITES if writes else SiteFlag.READS
        index, row = code.built_in("SubgroupLocalInvocationId"), code.built_in("SubgroupMaxSize")
        for _ in range(data.count or 1):
            distance = code.word("IMul", index, code.number(size))
            self._checked_pointer(statement, pointer, size, flags, distance=distance)
            index = code.word("IAdd", index, row)
        self._builder.needs_subgroup_size = True

    def _loaded(self, statement: Statement, pointer: int, size: int, distance: int = 0) -> int:
        """Let a probe make the load. Returns the value's taint."""
        code, context = self._code, self._context
        value = context.temporary(statement.type)
        where = self._where(statement, pointer, size, SiteFlag.READS, distance)
        taint = context.probe(
            Probe.LOAD, **where, origin=context.tag(pointer), value=code.address(value)
        )
        code.add("Load", statement.type, statement.result, value)
        return taint

    def _stored(
        self, statement: Statement, pointer: int, value: int, size: int, distance: int = 0
    ) -> None:
        """Let a probe make the store."""
        code, context = self._code, self._context
        code.add("Store", held := context.temporary(self._tags.type_id(value)), value)
        where = self._where(statement, pointer, size, SiteFlag.WRITES, distance)
        stored = {"value": code.address(held), "taint": context.tag(value)}
        context.probe(Probe.STORE, **where, origin=context.tag(pointer), **stored)

    def _where(
        self, statement: Statement, pointer: int, size: int, flags: SiteFlag, distance: int
    ) -> dict[str, int]:
        """The arguments that each probe of an access has."""
        address = self._code.address(pointer)
        address = self._code.word("IAdd", address, distance) if distance else address
        return {"site": self._context.site(statement, size, flags), "address": address}

    def _checked_pointer(
        self,
        statement: Statement,
        pointer: int,
        size: int,
        flags: SiteFlag,
        semantics: int = 0,
        distance: int = 0,
    ) -> int:
        """The pointer to use instead, for an access that the kernel makes itself."""
        code, context = self._code, self._context
        variable = None if self._tags.has(pointer) else self._tags.indexed_variable(pointer)
        if not (variable or self._tags.has(pointer)) or not 0 < size <= _MAX_SIZE:
            return pointer
        where = self._where(statement, pointer, size, flags, distance)
        if variable:
            room = code.number((self._tags.type(variable).element or OPAQUE).size)
            target = context.probe(Probe.INDEX, **where, start=code.address(variable), size=room)
        else:
            origin, semantics = context.tag(pointer), semantics or code.number(0)
            target = context.probe(Probe.ACCESS, **where, origin=origin, semantics=semantics)
        return code.typed("ConvertUToPtr", self._tags.type_id(pointer), target)

    def _add_with(self, statement: Statement, changes: dict[int, int]) -> None:
        operands = [changes.get(at, old) for at, old in enumerate(statement.operands)]
        self._code.instructions.append(Instruction(statement.opcode, operands))

    def _is_simple(self, type: int) -> bool:
        return self._builder.type_names.get(type) in _SIMPLE_TYPES

    def _size_behind(self, pointer: int) -> int:
        return (self._tags.type(pointer).element or OPAQUE).accessed_size


def _hints(statement: Statement, at: int) -> list[int]:
    """An access's memory operands, without those that refer to metadata, which is dropped."""
    mask, *values = statement.operands[at:] or [0]
    return [mask & (_VOLATILE | _ALIGNED), *values[: bool(mask & _ALIGNED)]]
