"""Limits: the registers that hold the start, the size and the space of each pointer's memory.

Those of an argument or a variable are set once, and serve every register that can be derived only
from it. Any other pointer has its own, which are set wherever it is.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from urtrace.kernels.analysis.provenance import Chosen, Derived, Given, OfVariable, Underived
from urtrace.kernels.gpu_protocol import GpuLaunch, offset_in, size_of
from urtrace.kernels.line_numbers import LineNumbers
from urtrace.kernels.probes import (
    SPACE_IS_AT_START,
    SPACE_IS_CERTAIN,
    SPACE_NAME_SHIFT,
    PointerLimits,
    SpaceKind,
)
from urtrace.kernels.ptx.module import PtxModule
from urtrace.kernels.ptx.rewrite.body import GENERIC, Body, PtxAccess, space_in
from urtrace.kernels.ptx.rewrite.judge import LOOK_UP, call
from urtrace.kernels.ptx.syntax import PtxVariable, operands_in, variables_in

LAUNCH = "urtrace_launch"  # the kernel's new parameter
_UNKNOWN = "unknown"  # the space of limits that no access can be compared with
_LOOSE = ~(SPACE_IS_CERTAIN | SPACE_IS_AT_START)
_MAX_SLOTS = 64  # the pointers beyond these are looked up


class LimitRegisters(NamedTuple):
    start: str
    size: str
    space: str


_NO_ROOM = LimitRegisters("0", "0", "0")
_Root = Given | OfVariable
_Origin = str | _Root | Underived  # the first is another register


class _Assignment(NamedTuple):
    at: int
    register: str
    origins: tuple[_Origin, ...]  # two, if the statement selects one of them
    is_loose: bool


@dataclass
class KernelTables:
    """What the functions of one instrumented kernel have in common."""

    lines: LineNumbers = field(default_factory=LineNumbers)
    slots: dict[Given, int] = field(default_factory=dict)  # with the place of each


class RegisterLimits:
    def __init__(self, module: PtxModule, body: Body, tables: KernelTables) -> None:
        self._module, self._body, self._tables = module, body, tables
        self._names = {id: name for name, id in body.operands.registers.items()}
        self._symbols = module.variable_names | {id: n for n, id in body.operands.symbols.items()}
        self._assignments: dict[str, list[_Assignment]] = defaultdict(list)
        for at, reading in enumerate(body.readings):
            for register, value in reading.assigned:
                self._assignments[register].append(self._assignment(at, register, value))
        self._registers: dict[_Origin, LimitRegisters] = {}
        self._spaces: dict[str, set[str]] = defaultdict(set)
        self._roots: dict[str, set[_Origin]] = defaultdict(set)  # at most two of them
        self._solve()
        self.accesses = {at: each for at, each in body.accesses.items() if self._has_limits(each)}
        self._set: dict[int, list[_Assignment]] = defaultdict(list)  # by statement
        for register in self._behind([each.base for each in self.accesses.values()]):
            for each in self._assignments[register]:
                self._set[each.at].append(each)
        stores = (self._base(each.base) for each in body.accesses.values() if each.writes)
        self._written = self._origins_behind(list(stores))
        needed = [each for at_once in self._set.values() for each in at_once]
        self.looks_up = any(Underived.DYNAMIC in each.origins for each in needed)
        self.is_loose = any(each.is_loose for each in needed)

    def of(self, base: str) -> LimitRegisters:
        return self._of(self._base(base))

    def writes_variable(self, name: str) -> bool:
        return OfVariable(self._module.variable(name)) in self._written

    def calls_at(self, at: int) -> bool:
        return any(Underived.DYNAMIC in each.origins for each in self._set.get(at, ()))

    def updates(self, at: int) -> list[str]:
        """The code that follows this statement."""
        return [line for each in self._set.get(at, ()) for line in self._update(each)]

    def known(self) -> list[tuple[LimitRegisters, str]]:
        """The limits with which a dynamic pointer is first compared, each with its state space."""
        origins = (e for each in self._assignments.values() for one in each for e in one.origins)
        roots = [
            e for e in dict.fromkeys(origins) if isinstance(e, _Root) and self._may_be_known(e)
        ]
        # A local argument comes before the array that it is cut from.
        roots.sort(key=lambda each: type(each) is OfVariable and each.argument is None)
        spaces = [self._space_of(each) for each in roots]
        found = zip(roots, spaces, strict=True)
        return [(self._of(root), space) for root, space in found if space != "local"]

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

    # ---- What each register is derived from ----

    def _assignment(self, at: int, register: str, value: int) -> _Assignment:
        body, statement = self._body, self._body.statements[at]
        source = body.provenance.of(value) if value not in self._names else None
        found = [value] if type(source) is not Chosen else [source.chosen, source.otherwise]
        origins, are_loose = zip(*map(self._origin, found), strict=True)
        is_literal = statement.name.startswith("mov") and statement.operands.count("%") == 1
        if Underived.DYNAMIC in origins or (origins == (Underived.NUMBER,) and not is_literal):
            is_word = body.operands.width_of(register) == 64
            origins = (Underived.DYNAMIC if is_word else Underived.ROUNDED,)
        return _Assignment(at, register, origins, any(are_loose))

    def _origin(self, id: int) -> tuple[_Origin, bool]:
        is_loose = False
        while id not in self._names:
            source = self._body.provenance.of(id)
            if type(source) is Derived:
                id, is_loose = source.source, is_loose or source.is_loose
            elif isinstance(source, OfVariable) and not self._is_cut(source):
                return OfVariable(source.variable), is_loose
            elif isinstance(source, Given) and source.offset >= 8 * _MAX_SLOTS:
                return Underived.DYNAMIC, is_loose
            else:
                return source if isinstance(
                    source, _Root | Underived
                ) else Underived.DYNAMIC, is_loose
        return self._names[id], is_loose

    def _base(self, name: str) -> _Origin:
        operands = self._body.operands
        if operands.width_of(name):
            return name
        return OfVariable(operands.symbols.get(name) or self._module.variable(name))

    def _solve(self) -> None:
        users: dict[_Origin, list[_Assignment]] = defaultdict(list)
        waiting = [each for every in self._assignments.values() for each in every]
        for each in waiting:
            for origin in each.origins:
                users[origin].append(each)
        while waiting:
            each = waiting.pop()
            spaces, roots = self._spaces[each.register], self._roots[each.register]
            before = len(spaces), len(roots)
            spaces |= self._spaces_after(each)
            for root in self._roots_after(each):
                roots.update([root] * (len(roots) < 2))
            if (len(spaces), len(roots)) != before:
                waiting += users[each.register]

    def _spaces_after(self, assignment: _Assignment) -> set[str]:
        spaces = {space for each in assignment.origins for space in self._spaces_of(each)}
        if not (conversion := self._conversion(assignment)):
            return spaces
        source = _UNKNOWN if ".to." in conversion else space_in(conversion)
        return {GENERIC if each == source != _UNKNOWN else _UNKNOWN for each in spaces}

    def _roots_after(self, assignment: _Assignment) -> set[_Origin]:
        roots: set[_Origin] = set()
        for each in assignment.origins:
            roots |= self._roots[each] if isinstance(each, str) else {each}
        is_changed = assignment.is_loose or self._conversion(assignment)
        return {Underived.DYNAMIC} if is_changed else roots

    def _conversion(self, assignment: _Assignment) -> str:
        name = self._body.statements[assignment.at].name
        return name if name.startswith("cvta") and space_in(name) != GENERIC else ""

    def _spaces_of(self, origin: _Origin) -> set[str]:
        if isinstance(origin, str):
            return self._spaces[origin]
        return set() if origin is Underived.NUMBER else {self._space_of(origin)}

    def _space_of(self, origin: _Root | Underived) -> str:
        if isinstance(origin, Given):
            return space_in(self._body.parameters[origin.argument].partition(".ptr")[2])
        if isinstance(origin, OfVariable):
            return space_in(found.text) if (found := self._variable(origin)) else _UNKNOWN
        return GENERIC if origin is Underived.DYNAMIC else _UNKNOWN

    def _variable(self, root: OfVariable) -> PtxVariable | None:
        name = self._symbols.get(root.variable) or self._module.variable_names.get(
            root.variable, ""
        )
        found = self._body.variables.get(name, self._module.text.variables.get(name))
        return found if found and found.bits and "][" not in found.text else None

    def _is_cut(self, root: OfVariable) -> bool:
        variable = self._variable(root)
        return bool(variable and _is_dynamic(variable))

    def _has_limits(self, access: PtxAccess) -> bool:
        return self._spaces_of(self._base(access.base)) == {access.space}

    def _may_be_known(self, origin: _Root) -> bool:
        """A word inside a struct is no buffer, so the shim's table has its memory."""
        if isinstance(origin, Given):
            return "[" not in self._body.parameters[origin.argument]
        return bool(self._variable(origin))

    def _shared(self, origin: _Origin) -> _Origin:
        """The root whose limits serve this register too, or else the register."""
        roots = self._roots[origin] if isinstance(origin, str) else ()
        return root if len(roots) == 1 and isinstance(root := next(iter(roots)), _Root) else origin

    def _behind(self, registers: list[str]) -> list[str]:
        """Those with limits of their own, on which the limits of these depend."""
        found: dict[str, None] = {}
        while registers:
            if (each := registers.pop()) not in found and self._shared(each) == each:
                found[each] = None
                origins = (e for one in self._assignments[each] for e in one.origins)
                registers += (origin for origin in origins if isinstance(origin, str))
        return list(found)

    def _origins_behind(self, waiting: list[_Origin]) -> set[_Origin]:
        found: set[_Origin] = set()
        while waiting:
            if (each := waiting.pop()) not in found:
                found.add(each)
                assignments = self._assignments[each] if isinstance(each, str) else ()
                waiting += (origin for one in assignments for origin in one.origins)
        return found

    # ---- The code ----

    def _of(self, origin: _Origin) -> LimitRegisters:
        if isinstance(origin := self._shared(origin), Underived):
            return _NO_ROOM
        names = (f"%ut_{each}{len(self._registers)}" for each in LimitRegisters._fields)
        return self._registers.setdefault(origin, LimitRegisters(*names))

    def _update(self, assignment: _Assignment) -> Iterator[str]:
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
        if conversion := self._conversion(assignment):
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
        variable = self._variable(root)
        assert variable
        kind = SpaceKind.LOCAL if space_in(variable.text) == "shared" else SpaceKind.VARIABLE
        name = self._tables.lines.of(_source_name(variable.name))
        yield f"mov.u64 {limits.start}, {variable.name};"
        yield f"mov.u64 {limits.space}, {kind | SPACE_IS_CERTAIN | name << SPACE_NAME_SHIFT};"
        if not _is_dynamic(variable):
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


def _look_up(assignment: _Assignment, own: LimitRegisters, guard: str) -> Iterator[str]:
    """The limits of the register's last value may still serve, as in a loop."""
    pointer, done = assignment.register, f"$ut_found{assignment.at}_{own.start[1:]}"
    yield from [f"@{negated(guard)} bra {done};"] * bool(guard)
    yield from (f"sub.s64 %ut_a, {pointer}, {own.start};", f"setp.lt.u64 %ut_p, %ut_a, {own.size};")
    yield from (f"setp.ne.and.s64 %ut_p, {own.size}, -1, %ut_p;", f"@%ut_p bra {done};")
    results = {f"landed_{name}": register for name, register in own._asdict().items()}
    yield from call(LOOK_UP, {"address": pointer}, results)
    yield from (f"and.b64 {own.space}, {own.space}, {_LOOSE};", f"{done}:")


def negated(guard: str) -> str:
    return guard[1:] if guard.startswith("!") else f"!{guard}"


def _moves(targets: LimitRegisters, sources: LimitRegisters) -> Iterator[str]:
    return (f"mov.u64 {to}, {of};" for to, of in zip(targets, sources, strict=True) if to != of)


def _is_dynamic(variable: PtxVariable) -> bool:
    """Whether it is the local memory whose size the launch gives."""
    return ".extern" in variable.text and space_in(variable.text) == "shared"


def _source_name(symbol: str) -> str:
    """NVIDIA's compiler puts the function's name before that of its variable."""
    name = symbol.rpartition("_$_")[2]
    return "" if name.startswith("_") else name
