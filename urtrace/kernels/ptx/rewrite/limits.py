"""Limits: the registers that hold the start, the size and the space of each pointer's memory.

Those of an argument or a variable are set once, and serve every register that can be derived only
from it. Any other pointer has its own, which are set wherever it is.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from urtrace.kernels.analysis.provenance import Given, OfVariable, Underived
from urtrace.kernels.gpu_protocol import GpuLaunch, offset_in, size_of
from urtrace.kernels.line_numbers import LineNumbers
from urtrace.kernels.probes import (
    SPACE_IS_AT_START,
    SPACE_IS_CERTAIN,
    SPACE_NAME_SHIFT,
    PointerLimits,
    SpaceKind,
)
from urtrace.kernels.ptx.rewrite.body import Body, PtxAccess, space_in
from urtrace.kernels.ptx.rewrite.judge import LOOK_UP, call
from urtrace.kernels.ptx.rewrite.origins import (
    Assignment,
    RegisterOrigin,
    RegisterOrigins,
    Root,
    is_dynamic,
)
from urtrace.kernels.ptx.syntax import operands_in, variables_in
from urtrace.kernels.rewrite.graph import reached

LAUNCH = "urtrace_launch"  # the kernel's new parameter
_LOOSE = ~(SPACE_IS_CERTAIN | SPACE_IS_AT_START)


class LimitRegisters(NamedTuple):
    start: str
    size: str
    space: str


_NO_ROOM = LimitRegisters("0", "0", "0")


@dataclass
class KernelTables:
    """What the functions of one instrumented kernel have in common."""

    lines: LineNumbers = field(default_factory=LineNumbers)
    slots: dict[Given, int] = field(default_factory=dict)  # with the place of each


class RegisterLimits:
    def __init__(self, body: Body, origins: RegisterOrigins, tables: KernelTables) -> None:
        self._body, self._origins, self._tables = body, origins, tables
        self._registers: dict[RegisterOrigin, LimitRegisters] = {}
        self.accesses = {at: each for at, each in body.accesses.items() if origins.has_limits(each)}
        own = reached(self._with_own(map(origins.of_base, self.accesses.values())), self._sources)
        needed = [each for register in sorted(own) for each in origins.assignments[register]]
        self._set: dict[int, list[Assignment]] = defaultdict(list)  # by statement
        for each in needed:
            self._set[each.at].append(each)
        self.looks_up = any(Underived.DYNAMIC in each.origins for each in needed)
        self.is_loose = any(each.is_loose for each in needed)

    def of(self, access: PtxAccess) -> LimitRegisters:
        return self._of(self._origins.of_base(access))

    def calls_at(self, at: int) -> bool:
        return any(Underived.DYNAMIC in each.origins for each in self._set.get(at, ()))

    def updates(self, at: int) -> list[str]:
        """The code that follows this statement."""
        return [line for each in self._set.get(at, ()) for line in self._update(each)]

    def known(self) -> list[tuple[LimitRegisters, str]]:
        """The limits with which a dynamic pointer is first compared, each with its state space."""
        roots = list(filter(self._may_be_known, self._origins.roots()))
        # A local argument comes before the array that it is cut from.
        roots.sort(key=lambda each: type(each) is OfVariable and each.argument is None)
        return [(self._of(each), self._origins.space_of(each)) for each in roots]

    def prologue(self) -> Iterator[str]:
        """It sets all the registers that have been asked for."""
        for origin, limits in list(self._registers.items()):
            yield f".reg .b64 {', '.join(limits)};"
            if isinstance(origin, Given):
                yield from self._of_argument(origin, limits)
            elif isinstance(origin, OfVariable):
                yield from self._of_variable(origin, limits)
            else:
                yield from _moves(limits, _NO_ROOM)

    def _with_own(self, origins: Iterable[RegisterOrigin]) -> list[str]:
        """The registers among these that have limits of their own."""
        return [each for each in map(self._origins.simplest, origins) if isinstance(each, str)]

    def _sources(self, register: str) -> list[str]:
        assignments = self._origins.assignments[register]
        return self._with_own(origin for each in assignments for origin in each.origins)

    def _may_be_known(self, root: Root) -> bool:
        """A word inside a struct is no buffer, so the shim's table has its memory."""
        if isinstance(root, Given):
            return "[" not in self._body.parameters[root.argument]
        return bool(self._origins.variable(root)) and self._origins.space_of(root) != "local"

    def _of(self, origin: RegisterOrigin) -> LimitRegisters:
        if isinstance(origin := self._origins.simplest(origin), Underived):
            return _NO_ROOM
        names = (f"%ut_{each}{len(self._registers)}" for each in LimitRegisters._fields)
        return self._registers.setdefault(origin, LimitRegisters(*names))

    def _update(self, assignment: Assignment) -> Iterator[str]:
        statement, own = self._body.statements[assignment.at], self._of(assignment.register)
        if Underived.DYNAMIC in assignment.origins:
            yield from _look_up(assignment, own, statement.guard)
            return
        first, *other = map(self._of, assignment.origins)
        if other:
            condition = operands_in(statement.operands)[3]
            every = zip(own, first, other[0], strict=True)
            code = [f"selp.b64 {', '.join(each)}, {condition};" for each in every]
        else:
            code = list(_moves(own, first))
        if conversion := assignment.conversion:
            code.append(f"{conversion} {own.start}, {own.start};")
        if assignment.is_loose:  # but no pointer leads from one buffer or array into another
            yield f"and.b64 %ut_a, {first.space}, {SPACE_IS_CERTAIN - 1};"
            yield f"setp.eq.u64 %ut_p, %ut_a, {SpaceKind.USM:d};"
            yield f"selp.b64 %ut_a, {_LOOSE}, -1, %ut_p;"
            code.append(f"and.b64 {own.space}, {own.space}, %ut_a;")
        yield from (f"@{statement.guard} " * bool(statement.guard) + each for each in code)

    def _given(self, slot: Given, field: str) -> str:
        place = self._tables.slots.setdefault(slot, len(self._tables.slots))
        at = size_of(GpuLaunch) + place * size_of(PointerLimits)
        return f"[{LAUNCH}+{at + offset_in(PointerLimits, field)}]"

    def _parameter(self, argument: int) -> str:
        return variables_in(self._body.parameters[argument])[0].name

    def _of_argument(self, slot: Given, limits: LimitRegisters) -> Iterator[str]:
        for name, register in limits._asdict().items():
            yield f"ld.param.u64 {register}, {self._given(slot, name)};"
        yield f"ld.param.u64 %ut_a, [{self._parameter(slot.argument)}+{slot.offset}];"
        yield f"setp.eq.u64 %ut_p, {limits.start}, 0;"
        yield f"selp.b64 {limits.start}, %ut_a, {limits.start}, %ut_p;"

    def _of_variable(self, root: OfVariable, limits: LimitRegisters) -> Iterator[str]:
        variable = self._origins.variable(root)
        assert variable
        kind = SpaceKind.LOCAL if space_in(variable.text) == "shared" else SpaceKind.VARIABLE
        name = self._tables.lines.of(_source_name(variable.name))
        yield f"mov.u64 {limits.start}, {variable.name};"
        yield f"mov.u64 {limits.space}, {kind | SPACE_IS_CERTAIN | name << SPACE_NAME_SHIFT};"
        if not is_dynamic(variable):
            yield f"mov.u64 {limits.size}, {variable.bits // 8 * variable.length};"
            return
        yield "mov.u32 %ut_w, %dynamic_smem_size;"
        yield f"cvt.u64.u32 {limits.size}, %ut_w;"
        if root.argument is not None:  # only the shim knows whether it is local memory
            slot = Given(root.argument, 0)
            yield f"ld.param.u64 %ut_a, {self._given(slot, 'space')};"
            yield f"and.b64 %ut_r, %ut_a, {SPACE_IS_CERTAIN - 1};"
            yield f"setp.eq.u64 %ut_p, %ut_r, {SpaceKind.LOCAL:d};"
            yield f"selp.b64 {limits.space}, %ut_a, {limits.space}, %ut_p;"
            yield f"@%ut_p ld.param.u64 {limits.size}, {self._given(slot, 'size')};"
            yield f"ld.param.u32 %ut_a, [{self._parameter(root.argument)}];"
            yield f"@%ut_p add.s64 {limits.start}, {limits.start}, %ut_a;"


def _look_up(assignment: Assignment, own: LimitRegisters, guard: str) -> Iterator[str]:
    """The limits of the register's last value may still serve, as in a loop."""
    pointer, done = assignment.register, f"$ut_found{assignment.at}_{own.start[1:]}"
    yield from [f"@{negated(guard)} bra {done};"] * bool(guard)
    yield from (f"sub.s64 %ut_a, {pointer}, {own.start};", f"setp.lt.u64 %ut_p, %ut_a, {own.size};")
    yield from (f"setp.ne.and.s64 %ut_p, {own.size}, -1, %ut_p;", f"@%ut_p bra {done};")
    results = {f"landed_{name}": register for name, register in own._asdict().items()}
    yield from call(LOOK_UP, {"address": pointer}, results)
    yield from (f"{done}:", f"and.b64 {own.space}, {own.space}, {_LOOSE};")


def negated(guard: str) -> str:
    return guard[1:] if guard.startswith("!") else f"!{guard}"


def _moves(targets: LimitRegisters, sources: LimitRegisters) -> Iterator[str]:
    return (f"mov.u64 {to}, {of};" for to, of in zip(targets, sources, strict=True) if to != of)


def _source_name(symbol: str) -> str:
    """NVIDIA's compiler puts the function's name before that of its variable."""
    name = symbol.rpartition("_$_")[2]
    return "" if name.startswith("_") else name
