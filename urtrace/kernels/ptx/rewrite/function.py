"""One function with its checks.

A branch before each access would keep the assembler from ordering the loads. So straight code is
cut into runs, whose addresses are all known as they begin. One test covers a whole run. Only if it
fails does the work-item take a second copy of the run, which checks each access by itself. That
test may therefore be too strict, as it is where an address is tested once, ahead of its loop.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from urtrace.kernels.probes import SITE_SIZE_SHIFT, SiteFlag
from urtrace.kernels.ptx.accesses import MOVES
from urtrace.kernels.ptx.rewrite.body import Body, PtxAccess
from urtrace.kernels.ptx.rewrite.judge import BLOCK, CONTEXT, JUDGE, call
from urtrace.kernels.ptx.rewrite.limits import KernelTables, RegisterLimits, negated
from urtrace.kernels.ptx.syntax import PtxStatement, names_in, operands_in

_MAX_RUN = 32  # accesses, since each keeps its address in a register from the start of the run
_ARITHMETIC = {"add", "sub", "mul", "mad", "shl", "shr", "and", "or", "xor", "not", "neg"}
_ARITHMETIC |= {"min", "max", "cvt", "cvta", "mov", "selp", "bfe", "bfi"}
# Only these may be copied. Any other may need the whole warp at one instruction.
_COPIED = {*_ARITHMETIC, *MOVES, "fma", "div", "rem", "abs", "setp", "set", "rcp", "sqrt", "rsqrt"}
_COPIED |= {"sin", "cos", "ex2", "lg2", "prmt", "shf", "lop3", "popc", "clz"}
_SCRATCH = [
    BLOCK,
    ".reg .pred %ut_p, %ut_bad, %ut_early;",
    ".reg .b32 %ut_w, %ut_v;",
    ".reg .b64 %ut_a, %ut_r;",
    "setp.ne.u32 %ut_early, 0, 0;",
]


@dataclass
class _Run:
    ahead: list[int] = field(default_factory=list)  # the statements that are moved before its test
    statements: list[int] = field(default_factory=list)
    accesses: list[int] = field(default_factory=list)
    assigned: set[str] = field(default_factory=set)
    named: set[str] = field(default_factory=set)


class CheckedFunction:
    def __init__(
        self, body: Body, limits: RegisterLimits, tables: KernelTables, callees: Container[str]
    ) -> None:
        """The `callees` have checks too, and so take the context."""
        self._body, self._limits, self._tables, self._callees = body, limits, tables, callees
        self._accesses = limits.accesses
        self._addressing = self._behind_addresses()
        self._early: dict[int, list[int]] = defaultdict(list)  # the accesses tested after each
        for at in self._with_invariant_addresses():
            self._early[self._body.made_at[self._accesses[at].base]].append(at)
        self._are_early = {at for each in self._early.values() for at in each}

    def code(self, own: Sequence[str]) -> list[str]:
        """`own` comes as soon as the limits are set."""
        declarations = [line for at in range(self._body.start) for line in self._plain(at)]
        code = list(self._runs())
        return [*declarations, *_SCRATCH, *self._limits.prologue(), *own, *code]

    def _behind_addresses(self) -> set[str]:
        found, waiting = set[str](), [each.base for each in self._accesses.values()]
        while waiting:
            if (name := waiting.pop()) not in found and self._body.assignments[name] == 1:
                found.add(name)
                statement = self._body.statements[self._body.made_at[name]]
                waiting += names_in(statement) * _is_arithmetic(statement)
        return found

    def _with_invariant_addresses(self) -> Iterator[int]:
        """The accesses in a loop whose address is worked out before it."""
        statements, labels, ends = self._body.statements, {}, {}
        for at, each in enumerate(statements):
            if each.name == ":":
                labels[each.operands] = at
            elif each.name.startswith("bra") and (start := labels.get(each.operands.strip())):
                ends[start] = at
        loops: list[int] = []
        for at in range(len(statements)):
            loops += [at] * (at in ends)
            while loops and ends[loops[-1]] < at:
                loops.pop()
            base = self._accesses[at].base if at in self._accesses else ""
            if loops and self._body.assignments[base] == 1 and self._body.made_at[base] < loops[-1]:
                yield at

    def _runs(self) -> Iterator[str]:
        body, run = self._body, _Run()
        for at in range(body.start, len(body.statements)):
            statement, access = body.statements[at], self._accesses.get(at)
            if not self._plain(at):
                continue
            assigned, named = {name for name, _ in body.readings[at].assigned}, names_in(statement)
            is_alone = statement.name.partition(".")[0] not in _COPIED or self._limits.calls_at(at)
            is_alone |= "volatile" in statement.name  # older code counts on a warp's lockstep
            is_late = access and (access.base in run.assigned or len(run.accesses) == _MAX_RUN)
            if is_alone or is_late:
                yield from self._ended(run)
                run = _Run()
            if not access and not run.accesses:
                yield from self._whole(at)
            elif not access and self._may_go_ahead(statement, assigned, run):
                run.ahead.append(at)
            else:
                run.statements.append(at)
                run.accesses += [at] * bool(access)
                run.assigned |= assigned
                run.named.update(named, [statement.guard.lstrip("!")])
            if is_alone:
                yield from self._ended(run)
                run = _Run()
        yield from self._ended(run)

    def _may_go_ahead(self, statement: PtxStatement, assigned: set[str], run: _Run) -> bool:
        is_wanted = bool(assigned) and assigned <= self._addressing and _is_arithmetic(statement)
        is_free = run.assigned.isdisjoint(names_in(statement)) and run.named.isdisjoint(assigned)
        return is_wanted and is_free

    def _ended(self, run: _Run) -> Iterator[str]:
        if not run.accesses:
            return
        last = run.accesses[-1]
        copied, careful, end = (
            run.statements[: run.statements.index(last)],
            *_labels(last, "careful", "end"),
        )
        for at in run.ahead:
            yield from self._whole(at)
        yield "mov.pred %ut_bad, %ut_early;"
        yield from self._tests((e for e in run.accesses if e not in self._are_early), "%ut_bad")
        yield f"@%ut_bad bra {careful};"
        for at in copied:
            yield from self._whole(at)
        yield from (*self._plain(last), f"bra {end};", f"{careful}:")
        for at in copied:
            yield from self._checked(at) if at in self._accesses else self._plain(at)
            yield from self._after(at)
        yield from (*self._checked(last), f"{end}:", *self._after(last))
        for at in run.statements[len(copied) + 1 :]:
            yield from self._whole(at)

    def _whole(self, at: int) -> list[str]:
        return [*self._plain(at), *self._after(at)]

    def _after(self, at: int) -> list[str]:
        return [*self._limits.updates(at), *self._tests(self._early.get(at, ()), "%ut_early")]

    def _plain(self, at: int) -> list[str]:
        statement = self._body.statements[at]
        name, operands, _ = statement
        if self._body.is_for_debugging(statement):
            return []
        if name.partition(".")[0] == "call":
            given = operands_in(operands)
            place = given[0].startswith("(")
            if given[place] in self._callees:
                passed = (each.strip("() \t\r\n") for each in given[place + 1 :])
                arguments = f"({', '.join(filter(None, (*passed, *CONTEXT)))})"
                statement = statement._replace(operands=", ".join([*given[: place + 1], arguments]))
        return [str(statement)]

    def _tests(self, accesses: Iterable[int], failed: str) -> Iterator[str]:
        """Of those through one register, the lowest and the highest stand for all."""
        by_base: dict[str, list[PtxAccess]] = defaultdict(list)
        for each in map(self._accesses.__getitem__, accesses):
            by_base[each.base].append(each)
        for every in by_base.values():
            ends = min(every, key=lambda e: e.offset), max(every, key=lambda e: e.offset + e.size)
            for each in dict.fromkeys(e._replace(writes=False, is_atomic=False) for e in ends):
                yield from self._test(each, failed)

    def _test(self, access: PtxAccess, failed: str) -> Iterator[str]:
        """Only its last byte is tested, since an aligned access cannot cross an aligned start. The
        device takes only 32 bits of an address in local memory."""
        start, size, _ = self._limits.of(access)
        yield from self._address(access._replace(offset=access.offset + access.size - 1))
        yield f"sub.s64 %ut_a, %ut_a, {start};"
        if access.space == "shared":
            yield from ("cvt.u32.u64 %ut_w, %ut_a;", f"cvt.u32.u64 %ut_v, {size};")
            yield f"setp.ge.or.u32 {failed}, %ut_w, %ut_v, {failed};"
        else:
            yield f"setp.ge.or.u64 {failed}, %ut_a, {size}, {failed};"

    def _address(self, access: PtxAccess) -> Iterator[str]:
        """It goes to %ut_a."""
        width = self._body.operands.width_of(access.base)
        yield f"{'cvt.u64.u32' if width == 32 else 'mov.u64'} %ut_a, {access.base};"
        yield f"add.s64 %ut_a, %ut_a, {access.offset};"
        if width == 32 or access.space == "shared":
            yield "cvt.s64.s32 %ut_a, %ut_a;"

    def _checked(self, at: int) -> Iterator[str]:
        """A load that is skipped gives zeros."""
        body, access = self._body, self._accesses[at]
        statement, assigned = body.statements[at], body.readings[at].assigned
        flags = SiteFlag.WRITES * access.writes | SiteFlag.ATOMIC * access.is_atomic
        site = access.size << SITE_SIZE_SHIFT | flags | self._tables.lines.of(body.lines_of(at))
        given = {"site": site, "address": "%ut_a", **self._limits.of(access)._asdict()}
        right, done = _labels(at, "right", "done")
        yield from [f"@{negated(statement.guard)} bra {done};"] * bool(statement.guard)
        yield from (
            "setp.ne.u32 %ut_p, 0, 0;",
            *self._test(access, "%ut_p"),
            f"@!%ut_p bra {right};",
        )
        yield from (*self._address(access), *call(JUDGE, given, {"goes_on": "%ut_a"}))
        yield from ("setp.ne.u64 %ut_p, %ut_a, 0;", f"@%ut_p bra {right};")
        widths = ((name, body.operands.width_of(name)) for name, _ in assigned)
        yield from (f"mov.b{bits} {name}, 0;" for name, bits in widths if bits in (16, 32, 64))
        yield from (f"bra {done};", f"{right}:", str(statement._replace(guard="")), f"{done}:")


def _labels(at: int, *words: str) -> list[str]:
    return [f"$ut_{each}{at}" for each in words]


def _is_arithmetic(statement: PtxStatement) -> bool:
    """Whether its result depends only on its operands."""
    name, operands, guard = statement
    is_plain = name.partition(".")[0] in _ARITHMETIC and ".cc" not in name
    return is_plain and not guard and "%clock" not in operands and "timer" not in operands
