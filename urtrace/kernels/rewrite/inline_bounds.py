"""Inline bounds: a copy of a kernel that only tests each address, in device code.

Each function gets two more parameters: the work-item's table of limits, and its caller's line. The
shim is called only for an access that has failed its test.
"""

from collections.abc import Iterator, Sequence

from urtrace.kernels.probes import (
    SITE_SIZE_SHIFT,
    SPARE_BYTES,
    ArgumentBytes,
    PointerSlot,
    SiteFlag,
)
from urtrace.kernels.rewrite.accesses import hints
from urtrace.kernels.rewrite.builder import Builder, instruction
from urtrace.kernels.rewrite.dependence import Dependence, MemoryKind
from urtrace.kernels.rewrite.dry_runs import DryBounds
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.entry import begin_entry
from urtrace.kernels.rewrite.excerpt import Excerpt, Statement, parameters_of
from urtrace.kernels.rewrite.limits import LimitsTable
from urtrace.kernels.rewrite.pointer_uses import PointerUse, vector_layout
from urtrace.kernels.rewrite.roots import RootKind, Roots
from urtrace.kernels.rewrite.site_emitter import SiteEmitter
from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.types import Form

_INLINE = 0x1
_SIZED_BY_OPERANDS = ("CopyMemorySized", "SubgroupBlock", "GroupAsyncCopy")
_MAX_SIZE = (1 << SITE_SIZE_SHIFT) - 1


class InlineBounds:
    may_be_dry = True

    def __init__(self, builder: Builder, excerpt: Excerpt, is_exact: bool) -> None:
        """Only a kernel that `is_exact` may run in place of the program's own."""
        self._builder, self._excerpt = builder, excerpt
        self._roots = roots = Roots(builder.module, excerpt)
        self._values, self._dependence = roots.values, Dependence(roots)
        self._dry = dry = DryBounds(roots, self._dependence)
        self.depends_on_data = MemoryKind.GLOBAL in dry.deciding
        # A dry run costs little if its result can be used again for later launches.
        self.is_dry = self.may_be_dry and dry.is_possible
        self.is_dry &= not (is_exact and self.depends_on_data)
        # An index from memory may be anything, and so crash the kernel before it can report that.
        self._from_data = self._dependence.following(MemoryKind.GLOBAL)
        self._in_loops = set(map(id, self._dependence.in_loops()))
        self._table = self._new_table()
        checked = ((e, [use for use in uses if self._is_checked(e, use)]) for e, uses in roots.uses)
        self._checked = {id(statement): uses for statement, uses in checked if uses}
        pointers = (use.pointer for uses in self._checked.values() for use in uses)
        self._needed = {root for pointer in pointers for root in roots.of(pointer)}

    def _new_table(self) -> LimitsTable:
        return LimitsTable(self._builder, self._roots)

    @property
    def slots(self) -> list[PointerSlot]:
        written, read_back = (self._dry.written, self._dry.read_back) if self.is_dry else ((), ())
        return [PointerSlot(*e, e in written, e in read_back) for e in self._roots.slots]

    def deciding_bytes(self) -> Iterator[ArgumentBytes]:
        """Those of the arguments' numbers that decide an address. Padding is left out."""
        deciding, values = self._dry.deciding, self._values
        types = (values.type(each) for each in deciding if isinstance(each, int))
        floats_decide = any(((e.count and e.element) or e).form is Form.FLOAT for e in types)
        for index, id in enumerate(each.result for each in self._excerpt.parameters):
            if id in self._builder.module.by_value:
                type, parts = values.pointee(id), self._deciding_parts(id)
            else:
                type, parts = values.type(id), [range(values.type(id).size)] * (id in deciding)
            if floats_decide and not type.leaves:
                yield from (ArgumentBytes(index, part.start, part.stop) for part in parts)
            for at, leaf in type.leaves if parts else ():
                is_number = leaf.form is Form.INTEGER or (leaf.form is Form.FLOAT and floats_decide)
                if is_number and any(at < e.stop and e.start < at + leaf.size for e in parts):
                    yield ArgumentBytes(index, at, at + leaf.size)

    def _deciding_parts(self, parameter: int) -> list[range]:
        whole, roots = range(self._values.pointee(parameter).size), self._roots
        if self._dry.deciding.isdisjoint(self._dependence.memory_of(parameter)):
            return []
        if parameter in roots.escaped or any(
            parameter in roots.of(id)
            for ids in roots.passed.values()
            for id in ids
            if self._values.is_pointer(id)
        ):
            return [whole]
        parts = []
        for statement, uses in roots.uses:
            for use in (e for e in uses if e.reads and parameter in roots.of(e.pointer)):
                base, at = roots.place_of(use.pointer)
                is_placed = base == parameter and use.size and not use.placed_by
                if self._dependence.decides(statement, self._dry.deciding):
                    parts.append(range(at, at + use.size) if is_placed else whole)
        return parts

    def function(self, body: Sequence[Statement]) -> list[Instruction]:
        builder, parameters = self._builder, parameters_of(body)
        code, (returned, id, *_) = SiteEmitter(builder, self._values), body[0].operands
        more = self._table.type, builder.word
        signature = builder.type("TypeFunction", returned, *(e.type for e in parameters), *more)
        code.add("Function", returned, id, _INLINE, signature)
        code.instructions += (each.instruction for each in parameters)
        table, code.caller = (code.typed("FunctionParameter", type) for type in more)
        label, *rest = body[1 + len(parameters) :]
        variables = [each for each in rest if each.name == "Variable"]
        code.instructions += (each.instruction for each in (label, *variables))
        new_roots = [each.result for each in (*parameters, *variables)]
        for statement in (each for each in rest if each.name != "Variable"):
            while new_roots and statement.name != "Phi":
                self._set_limits(code, table, new_roots.pop())
            self._rewrite(code, table, statement)
            new_roots += {statement.result} & self._needed
        return code.instructions

    def entry(self) -> list[Instruction]:
        builder, table, roots = self._builder, self._table, self._roots
        for root in self._needed:
            table.place(root)
        words = builder.type("TypeArray", builder.word, builder.number(table.given_size))
        code = Emitter(builder)
        given_type = builder.pointer_to(builder.type("TypeStruct", words))
        *arguments, given = begin_entry(code, self._excerpt, given_type)
        builder.by_value(given)
        array = code.variable(builder.type("TypeArray", builder.word, builder.number(table.size)))
        code.instructions += code.variables
        own, given = (code.typed("Bitcast", table.type, each) for each in (array, given))
        for index in range(table.size):
            is_given = index < table.given_size
            value = code.word("Load", table.word(code, given, index)) if is_given else code.zero
            code.add("Store", table.word(code, own, index), value)
        for (index, offset), parameter in roots.slots.items():
            if parameter in roots.slot_of:  # only the kernel knows where a buffer is
                start = table.word(code, own, table.place((index, offset)))
                either = code.word("Load", start), table.address(code, arguments[index], parameter)
                code.add("Store", start, code.first_set(*either))
        for variable in table.arrays:
            table.set_to_variable(code, own, variable)
        for root in sorted(self._needed & builder.module.declared.keys()):
            self._set_limits(code, own, root)
        kernel = self._excerpt.functions[self._excerpt.kernel][0]
        code.typed("FunctionCall", kernel.type, kernel.result, *arguments, own, code.zero)
        table.report(code, own)
        code.add("Return")
        code.add("FunctionEnd")
        return code.instructions

    @property
    def helpers(self) -> list[Instruction]:
        return self._table.helpers

    def _is_checked(self, statement: Statement, use: PointerUse) -> bool:
        roots, module = self._roots.of(use.pointer), self._builder.module
        is_sized = self._is_sized(statement, use)
        if not is_sized or any(id in module.imports or id in module.built_ins for id in roots):
            return False
        types = ((self._roots.kind(root), self._values.type(root)) for root in roots)
        kinds = {
            kind
            for kind, type in types
            if kind is not RootKind.DYNAMIC or type.storage != "private"
        }
        if kinds <= {RootKind.PRIVATE}:
            return bool(kinds and (use.placed_by or self._roots.is_indexed(use.pointer)))
        return True

    def _is_sized(self, statement: Statement, use: PointerUse) -> bool:
        return bool(use.size) or statement.name.startswith(_SIZED_BY_OPERANDS)

    def _set_limits(self, code: Emitter, table: int, root: int) -> None:
        kind = self._roots.kind(root) if root in self._needed else None
        if kind is RootKind.PRIVATE:
            self._table.set_to_variable(code, table, root)
        elif kind is RootKind.DYNAMIC:
            self._table.look_up(code, table, root)

    def _rewrite(self, code: SiteEmitter, table: int, statement: Statement) -> None:
        code.lines = statement.lines
        operands = list(statement.operands)
        for use in self._checked.get(id(statement), ()):
            roots = self._roots.of(use.pointer)
            for site, address in self._places(code, statement, use):
                is_wrong = self._table.check(
                    code, table, roots, site, address, id(statement) in self._in_loops
                )
            if is_wrong and use.pointer in self._from_data and self._may_divert(statement, use):
                at = 2 * bool(statement.result)
                operands[at] = self._table.diverted(code, table, is_wrong, use.pointer)
        if self.is_dry and id(statement) in self._dry.left_out:
            if self._values.type(statement.result).size:
                code.instructions.append(instruction("Undef", statement.type, statement.result))
        else:
            self._copy(code, table, statement._replace(operands=operands))

    def _copy(self, code: SiteEmitter, table: int, statement: Statement) -> None:
        if (
            statement.name == "FunctionCall"
            and statement.inputs[0] not in self._builder.module.imports
        ):
            code.add("FunctionCall", *statement.operands, table, code.line())
        else:
            code.instructions.append(_without_metadata(statement))

    def _may_divert(self, statement: Statement, use: PointerUse) -> bool:
        is_simple = statement.name in ("Load", "Store") or statement.name.startswith("Atomic")
        return is_simple and use.size <= SPARE_BYTES

    def _places(
        self, code: SiteEmitter, statement: Statement, use: PointerUse
    ) -> Iterator[tuple[int, int]]:
        """The site and the address of each access through the pointer."""
        flags = SiteFlag.WRITES * use.writes | SiteFlag.ATOMIC * statement.name.startswith("Atomic")
        address = self._table.address(code, use.pointer)

        def moved(index: int, stride: int) -> int:
            return code.word("IAdd", address, code.word("IMul", index, code.number(stride)))

        if statement.name == "CopyMemorySized":
            size = code.widened(use.placed_by[0])
            size = code.word(
                "Select",
                code.test("ULessThan", size, code.number(_MAX_SIZE)),
                size,
                code.number(_MAX_SIZE),
            )
            yield (
                code.word("BitwiseOr", code.shifted(size, SITE_SIZE_SHIFT), code.site(0, flags)),
                address,
            )
        elif statement.name == "GroupAsyncCopy":  # its first element and its last, if it has any
            count, stride = map(code.widened, use.placed_by[:2])
            size, last = (
                self._values.pointee(use.pointer).size,
                code.word("ISub", count, code.number(1)),
            )
            if self._values.type(use.pointer).storage != "local":
                last = code.word("IMul", last, stride)
            sites = code.site(size, flags), code.site(0, flags)
            site = code.word("Select", code.is_set(count), *sites)
            yield from ((site, address), (site, moved(last, size)))
        elif statement.name.startswith("SubgroupBlock"):  # each lane has one element of each row
            data = self._values.type(statement.result or statement.inputs[1])
            size, index = (data.element or data).size, code.built_in("SubgroupLocalInvocationId")
            for _ in range(data.count or 1):
                yield code.site(size, flags), moved(index, size)
                index = code.word("IAdd", index, code.built_in("SubgroupMaxSize"))
        elif use.placed_by:
            _, stride = vector_layout(self._values, statement)
            yield code.site(use.size, flags), moved(code.widened(use.placed_by[0]), stride)
        else:
            yield code.site(min(use.size, _MAX_SIZE), flags), address


def _without_metadata(statement: Statement) -> Instruction:
    if statement.name not in ("Load", "Store", "CopyMemory", "CopyMemorySized"):
        return statement.instruction
    count = 2 * bool(statement.result) + len(statement.inputs)
    return Instruction(statement.opcode, [*statement.operands[:count], *hints(statement, count)])
