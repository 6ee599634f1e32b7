"""Accesses: the probe that goes before each access, or takes its place."""

from urtrace.kernels.probes import SITE_ALIGNMENT_SHIFT, SITE_SIZE_SHIFT, Probe, SiteFlag
from urtrace.kernels.rewrite.atomics import flags_of, may_be_legacy
from urtrace.kernels.rewrite.barriers import probe_synchronization
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.function_emitter import FunctionEmitter
from urtrace.kernels.rewrite.group_copies import probe_group_copy, probe_wait
from urtrace.kernels.rewrite.images import probe_pixel, probe_unseen_images
from urtrace.kernels.rewrite.matrices import probe_matrix
from urtrace.kernels.rewrite.pointer_uses import vector_layout
from urtrace.kernels.spirv import kinds
from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.spirv.names import ENUMERANTS
from urtrace.kernels.types import Form

_SIMPLE_TYPES = ("TypeBool", "TypeInt", "TypeFloat", "TypePointer", "TypeVector")
_VOLATILE, _ALIGNED = 0x1, 0x2
_WITHOUT_OPERAND = _VOLATILE | 0x4 | 0x20  # each other bit of that mask is followed by one operand
_ANYWHERE = 1  # an address that is not null, and in no memory that the shim knows
_MAX_SIZE = (1 << SITE_SIZE_SHIFT) - 1
_MAX_ALIGNMENT = 1 << SITE_SIZE_SHIFT - SITE_ALIGNMENT_SHIFT
# Each function adds the instruction with its probes, unless it returns False.
_REPLACED = {
    "GroupAsyncCopy": probe_group_copy,
    "GroupWaitEvents": probe_wait,
    **dict.fromkeys((*kinds.PIXEL_READS, "ImageWrite"), probe_pixel),
    **dict.fromkeys(("CooperativeMatrixLoadKHR", "CooperativeMatrixStoreKHR"), probe_matrix),
}
_UNSEEN = {*kinds.TRANSFERS, *kinds.ESCAPES, "FunctionCall", *kinds.PIXEL_READS, "ImageWrite"}


class AccessProbes:
    def __init__(self, code: FunctionEmitter) -> None:
        self._code, self._tags = code, code.tags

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
        elif name not in _REPLACED or not _REPLACED[name](self._code, statement):
            probe_synchronization(self._code, statement)
            self._other(statement)
            return False
        return True

    def _load(self, statement: Statement) -> None:
        code, (pointer,) = self._code, statement.inputs
        size, taint = self._tags.type(statement.result).accessed_size, code.zero
        aligned = _aligned_to(_alignment(statement, 3))
        if self._tags.has(pointer) and self._is_simple(statement.type):
            taint = self._loaded(statement, pointer, size, aligned)
        else:
            source = self._checked_pointer(pointer, size, aligned)
            code.add("Load", statement.type, statement.result, source, *hints(statement, 3))
        if not self._tags.has(statement.result):
            return
        if holder := self._tags.holders.get(pointer):
            taint = code.word("Load", code.temporary(code.builder.word, holder))
        elif self._tags.is_pointer(statement.result):
            taint = code.first_set(taint, code.address(statement.result))
        code.set_tag(statement.result, taint)

    def _store(self, statement: Statement) -> None:
        code, (pointer, value) = self._code, statement.inputs
        type, size = self._tags.type_id(value), self._tags.type(value).accessed_size
        aligned = _aligned_to(_alignment(statement, 2))
        if self._tags.has(pointer) and self._is_simple(type):
            self._stored(pointer, value, size, aligned)
            return
        target = self._checked_pointer(pointer, size, SiteFlag.WRITES | aligned)
        code.add("Store", target, value, *hints(statement, 2))
        if (holder := self._tags.holders.get(pointer)) and self._tags.has(-holder):
            code.add("Store", code.temporary(code.builder.word, holder), code.tag(value))

    def _copy(self, statement: Statement) -> None:
        code, (target, source, *given) = self._code, statement.inputs
        if not self._tags.has(target) and not self._tags.has(source):
            code.add(statement.name, *statement.inputs, *hints(statement, len(statement.inputs)))
            return
        whole = self._tags.pointee(target).accessed_size
        size = code.widened(given[0]) if given else code.number(whole)
        fits = code.typed("ULessThan", code.builder.bool, size, code.number(_MAX_SIZE))
        size = code.word("Select", fits, size, code.number(_MAX_SIZE))
        shifted = code.shifted(size, SITE_SIZE_SHIFT)
        aligned = _aligned_to(_alignment(statement, len(statement.inputs)))
        site = code.word("BitwiseOr", shifted, code.site(0, aligned))
        to = {"address": code.address(target), "origin": code.tag(target)}
        out_of = {"source": code.address(source), "source_origin": code.tag(source)}
        code.probe(Probe.COPY, site=site, **to, **out_of)

    def _atomic(self, statement: Statement) -> None:
        code, (pointer, scope, semantics, *values) = self._code, statement.inputs
        module, size = code.builder.module, self._tags.pointee(pointer).accessed_size
        flags = flags_of(module, statement)
        for value in values if flags & SiteFlag.COMPUTES else ():
            code.use(value)
        device = code.number(ENUMERANTS["Scope"]["Device"])
        scope = device if may_be_legacy(module, statement) else code.scope(scope)
        ordering = {"scope": scope, "semantics": code.widened(semantics)}
        target = self._checked_pointer(pointer, size, flags | _aligned_to(size), **ordering)
        self._add_with(statement, {2 * bool(statement.result): target})

    def _extended(self, statement: Statement) -> None:
        """OpenCL's own functions, of which a few take a pointer."""
        name, inputs = statement.extended, statement.inputs
        if name.startswith(("vload", "vstore")):
            return self._vector(statement, name)
        changes = {}
        if name in kinds.SECOND_RESULTS:
            size = self._tags.pointee(inputs[-1]).accessed_size
            target = self._checked_pointer(inputs[-1], size, SiteFlag.WRITES)
            changes[len(statement.operands) - 1] = target
        return self._add_with(statement, changes)

    def _vector(self, statement: Statement, name: str) -> None:
        """A `vload` or a `vstore`. The kernel itself makes one that converts 16-bit floats."""
        code, inputs = self._code, statement.inputs
        writes = name.startswith("vstore")
        index, pointer = inputs[writes : writes + 2]
        if name == "vloadn":
            code.set_tag(statement.result, code.zero)
        if not self._tags.has(pointer):
            return self._add_with(statement, {})
        size, stride = vector_layout(self._tags, statement)
        distance = code.word("IMul", code.widened(index), code.number(stride))
        aligned = _aligned_to(stride if "a_half" in name else self._tags.pointee(pointer).size)
        code.use(index)
        if name == "vloadn":
            taint = self._loaded(statement, pointer, size, aligned, distance)
            return code.set_tag(statement.result, taint)
        if name == "vstoren":
            return self._stored(pointer, inputs[0], size, aligned, distance)
        flags = SiteFlag.WRITES if writes else SiteFlag.READS
        moved = self._checked_pointer(pointer, size, flags | aligned, distance=distance)
        at = len(statement.operands) - len(inputs) + writes
        return self._add_with(statement, {at: code.zero, at + 1: moved})

    def _other(self, statement: Statement) -> None:
        code, name = self._code, statement.name
        if name in ("SubgroupBlockReadINTEL", "SubgroupBlockWriteINTEL"):
            self._block(statement)
        elif name in ("MaskedGatherINTEL", "MaskedScatterINTEL"):
            code.probe(Probe.ESCAPE, address=code.number(_ANYWHERE))
        elif name in _UNSEEN or (not name and statement.opcode >= kinds.FIRST_EXTENSION):
            for pointer in filter(self._tags.has, filter(self._tags.is_pointer, statement.inputs)):
                code.probe(Probe.ESCAPE, address=code.address(pointer), origin=code.tag(pointer))
            probe_unseen_images(code, statement)

    def _block(self, statement: Statement) -> None:
        """Each lane has one element of each row, and a row is as long as a whole sub-group."""
        code, pointer, writes = self._code, statement.inputs[0], not statement.result
        data = self._tags.type(statement.inputs[1] if writes else statement.result)
        size, flags = (data.element or data).size, SiteFlag.WRITES if writes else SiteFlag.READS
        index, row = code.built_in("SubgroupLocalInvocationId"), code.built_in("SubgroupMaxSize")
        for _ in range(data.count or 1):
            distance = code.word("IMul", index, code.number(size))
            self._checked_pointer(pointer, size, flags, distance=distance)
            index = code.word("IAdd", index, row)
        code.builder.needs_subgroup_size = True

    def _loaded(
        self, statement: Statement, pointer: int, size: int, aligned: int, distance: int = 0
    ) -> int:
        """Let a probe make the load. Returns the value's taint."""
        code = self._code
        value = code.temporary(statement.type)
        is_operand = self._tags.is_only_computed_with(statement.result)
        flags = SiteFlag.COMPUTES if is_operand else SiteFlag.READS
        where = self._where(pointer, size, flags | aligned, distance)
        taint = code.probe(Probe.LOAD, **where, origin=code.tag(pointer), value=code.address(value))
        code.add("Load", statement.type, statement.result, value)
        return taint

    def _stored(self, pointer: int, value: int, size: int, aligned: int, distance: int = 0) -> None:
        """Let a probe make the store."""
        code = self._code
        code.add("Store", copy := code.temporary(self._tags.type_id(value)), value)
        type = self._tags.type(value)
        part = (type.count and type.element) or type
        is_float = part.form is Form.FLOAT and (part.size == 4 or type.size == part.size == 8)
        flags = SiteFlag.WRITES | SiteFlag.FLOATS * is_float
        where = self._where(pointer, size, flags | aligned, distance)
        stored = {"value": code.address(copy), "taint": code.tag(value)}
        code.probe(Probe.STORE, **where, origin=code.tag(pointer), **stored)

    def _where(self, pointer: int, size: int, flags: int, distance: int) -> dict[str, int]:
        """The arguments that each probe of an access has."""
        address = self._code.address(pointer)
        address = self._code.word("IAdd", address, distance) if distance else address
        return {"site": self._code.site(size, flags), "address": address}

    def _checked_pointer(
        self, pointer: int, size: int, flags: int, distance: int = 0, **ordering: int
    ) -> int:
        """The pointer to use instead, for an access that the kernel makes itself."""
        code = self._code
        indexed = None if self._tags.has(pointer) else self._tags.indexed_variable(pointer)
        if not (indexed or self._tags.has(pointer)) or not 0 < size <= _MAX_SIZE:
            return pointer
        where = self._where(pointer, size, flags, distance)
        if indexed:
            variable, indexes = indexed
            for index in indexes:
                code.use(index)
            room = code.number(self._tags.pointee(variable).size)
            where |= {"start": code.address(variable), "size": room, "name": code.name(variable)}
            target = code.probe(Probe.INDEX, **where)
        else:
            target = code.probe(Probe.ACCESS, **where, origin=code.tag(pointer), **ordering)
        return code.typed("ConvertUToPtr", self._tags.type_id(pointer), target)

    def _add_with(self, statement: Statement, changes: dict[int, int]) -> None:
        operands = [changes.get(at, old) for at, old in enumerate(statement.operands)]
        self._code.instructions.append(Instruction(statement.opcode, operands))

    def _is_simple(self, type: int) -> bool:
        return self._code.builder.type_names.get(type) in _SIMPLE_TYPES


def hints(statement: Statement, at: int) -> list[int]:
    """An access's memory operands, without those that refer to metadata, which is dropped."""
    mask, *values = statement.operands[at:] or [0]
    return [mask & (_VOLATILE | _ALIGNED), *values[: bool(mask & _ALIGNED)]]


def _alignment(statement: Statement, at: int) -> int:
    """What the compiler has assumed. A copy may state a second alignment, for its source."""
    mask, *values = statement.operands[at:] or [0]
    if not mask & _ALIGNED:
        return 1
    second = at + 1 + (mask & ~_WITHOUT_OPERAND).bit_count()
    has_second = statement.name.startswith("CopyMemory") and second < len(statement.operands)
    return min(values[0], _alignment(statement, second)) if has_second else values[0]


def _aligned_to(alignment: int) -> int:
    """The part of a site that demands this alignment."""
    return max(min(alignment & -alignment, _MAX_ALIGNMENT), 1) - 1 << SITE_ALIGNMENT_SHIFT
