"""Inline bounds on a GPU: the same tests as on the CPU device, but with no call into the shim.

The kernel runs in place of the program's own, so it judges each access that has failed its test at
once, and branches around a wrong one.
"""

from collections.abc import Sequence
from functools import partial

from urtrace.kernels.gpu_protocol import NO_LIMIT, GpuLaunch
from urtrace.kernels.probes import SPACE_IS_AT_START, SPACE_IS_CERTAIN, PointerLimits
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.excerpt import Statement, parameters_of
from urtrace.kernels.rewrite.gpu_judge import GpuJudge
from urtrace.kernels.rewrite.inline_bounds import InlineBounds
from urtrace.kernels.rewrite.limits import Candidates, LimitsTable, join
from urtrace.kernels.rewrite.roots import RootKind, Roots
from urtrace.kernels.rewrite.site_emitter import SiteEmitter
from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.spirv.names import OPCODES

_COLLECTIVES = ("GroupAsyncCopy", "SubgroupBlock")  # no work-item may skip these by itself


class GpuLimitsTable(LimitsTable):
    head = GpuLaunch

    def __init__(self, builder: Builder, roots: Roots) -> None:
        super().__init__(builder, roots)
        self.judge = GpuJudge(builder)

    def address(self, code: Emitter, pointer: int, like: int = 0) -> int:
        """A GPU has other numbers for a local or private address than for its generic form."""
        generic = self._builder.as_generic(self._roots.values.type_id(like or pointer))
        return code.address(
            code.typed("PtrCastToGeneric", generic, pointer) if generic else pointer
        )

    def allows(
        self, code: Emitter, table: int, roots: frozenset[int], site: int, address: int
    ) -> int:
        body = partial(self._allows, candidates := self._candidates(roots))
        function = self._helper(candidates, [self._builder.word] * 2, body, self._builder.bool)
        return code.test("FunctionCall", function, table, site, address)

    def _allows(
        self, candidates: Candidates, code: Emitter, table: int, site: int, address: int
    ) -> int:
        ends = self._unless_inside(candidates, code, table, site, address)
        meant = self._nearest(code, table, candidates.places, address)
        if candidates.is_dynamic or len(candidates.places) > 1:  # it may be meant for any of them
            space = code.masked(meant.space, ~(SPACE_IS_CERTAIN | SPACE_IS_AT_START))
            meant = meant._replace(space=space)
        launch = GpuLaunch(*self._load_head(code, table))
        code.add("ReturnValue", self.judge.allows(code, launch, meant, site, address))
        for end in ends[1:]:
            code.label(end)
            code.add("Branch", ends[0])
        code.label(ends[0])
        return code.is_set(code.number(1))

    def _find(self, code: Emitter, table: int, pointer: int) -> PointerLimits:
        return self.judge.look_up(code, GpuLaunch(*self._load_head(code, table)), pointer)

    def look_up(self, code: Emitter, table: int, root: int) -> None:
        """A local address of a device without generic ones is in no table."""
        values = self._roots.values
        if values.type(root).storage == "global" or self._builder.as_generic(values.type_id(root)):
            super().look_up(code, table, root)
        else:
            unknown = code.number(1), code.number(NO_LIMIT), code.zero
            self.store(code, table, self.place(root), unknown)


class GpuBounds(InlineBounds):
    may_be_dry = False
    _table: GpuLimitsTable

    def _new_table(self) -> GpuLimitsTable:
        return GpuLimitsTable(self._builder, self._roots)

    @property
    def helpers(self) -> list[Instruction]:
        return [*self._table.judge.functions(), *self._table.helpers]

    @property
    def looks_up(self) -> bool:
        pointers = (use.pointer for uses in self._checked.values() for use in uses)
        is_merged = any(len(self._roots.of(each)) > 1 for each in pointers)
        return is_merged or RootKind.DYNAMIC in map(self._roots.kind, self._needed)

    @property
    def has_own_addresses(self) -> bool:
        """Whether a dynamic pointer may lead to private or local memory."""
        roots = (e for e in self._roots.escaped if self._roots.kind(e) is not RootKind.NULL)
        return any(self._values.type(each).storage != "global" for each in roots)

    @property
    def is_partial(self) -> bool:
        """Whether it hands a pointer to code that has no checks."""
        uses = ((statement, use) for statement, uses in self._roots.uses for use in uses)
        unsized = (use.pointer for statement, use in uses if not self._is_sized(statement, use))
        roots = {root for pointer in unsized for root in self._roots.of(pointer)}
        return any(self._roots.kind(each) in (RootKind.SLOT, RootKind.DYNAMIC) for each in roots)

    def function(self, body: Sequence[Statement]) -> list[Instruction]:
        """A block that is split ends under another label, which the phis after it must name."""
        self._last_labels: dict[int, int] = {}
        self._block = self._label = body[1 + len(parameters_of(body))].operands[0]
        own = {each.result for each in body if each.name == "Phi"}
        return [
            self._renamed(each)
            if each.opcode == OPCODES["Phi"] and each.operands[1] in own
            else each
            for each in super().function(body)
        ]

    def _renamed(self, phi: Instruction) -> Instruction:
        operands = list(phi.operands)
        operands[3::2] = (self._last_labels.get(each, each) for each in operands[3::2])
        return Instruction(phi.opcode, operands)

    def _rewrite(self, code: SiteEmitter, table: int, statement: Statement) -> None:
        code.lines, is_right = statement.lines, 0
        if statement.name == "Label":
            self._block = self._label = statement.operands[0]
        for use in self._checked.get(id(statement), ()):
            for site, address in self._places(code, statement, use):
                allowed = self._table.allows(
                    code, table, self._roots.of(use.pointer), site, address
                )
                is_right = code.test("LogicalAnd", is_right, allowed) if is_right else allowed
        if not is_right or statement.name.startswith(_COLLECTIVES):
            self._copy(code, table, statement)
            return
        doing, done, operands = (
            self._builder.new_id(),
            self._builder.new_id(),
            list(statement.operands),
        )
        code.add("BranchConditional", is_right, doing, done)
        code.label(doing)
        has_value = statement.result and self._builder.type_names[statement.type] != "TypeVoid"
        if has_value:
            operands[1] = self._builder.new_id()
        self._copy(code, table, statement._replace(operands=operands))
        join(code, done)
        if has_value:  # a load that is skipped gives zeros
            zeros = self._builder.null(statement.type)
            code.add(
                "Phi", statement.type, statement.result, operands[1], doing, zeros, self._label
            )
        self._label = self._last_labels[self._block] = done
