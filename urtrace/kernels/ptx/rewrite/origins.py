"""Origins: what each register of a function takes its limits from, and in which state space."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from urtrace.kernels.analysis.provenance import Chosen, Derived, Given, OfVariable, Underived
from urtrace.kernels.ptx.module import PtxModule
from urtrace.kernels.ptx.rewrite.body import GENERIC, Body, PtxAccess, space_in
from urtrace.kernels.ptx.syntax import PtxVariable

_UNKNOWN = "unknown"  # the space of limits that no access can be compared with
_MAX_OFFSET = 512  # the pointers beyond this in an argument are looked up
Root = Given | OfVariable
RegisterOrigin = str | Root | Underived  # the first is another register


class Assignment(NamedTuple):
    at: int  # its statement
    register: str
    origins: tuple[RegisterOrigin, ...]  # two, if the statement selects one of them
    is_loose: bool
    conversion: str  # the instruction, if it leads to another state space


class RegisterOrigins:
    def __init__(self, module: PtxModule, body: Body) -> None:
        self._module, self._body = module, body
        self._registers = {id: name for name, id in body.operands.registers.items()}
        self._own_symbols = {id: name for name, id in body.operands.symbols.items()}
        self.assignments: dict[str, list[Assignment]] = defaultdict(list)
        for at, reading in enumerate(body.readings):
            for register, value in reading.assigned:
                self.assignments[register].append(self._assignment(at, register, value))
        self._spaces: dict[str, set[str]] = defaultdict(set)
        self._roots: dict[str, set[RegisterOrigin]] = defaultdict(set)  # at most two of them
        self._solve()

    def of_base(self, access: PtxAccess) -> RegisterOrigin:
        operands, name = self._body.operands, access.base
        if operands.width_of(name):
            return name
        return OfVariable(operands.symbols.get(name) or self._module.variable(name))

    def has_limits(self, access: PtxAccess) -> bool:
        return self._spaces_of(self.of_base(access)) == {access.space}

    def simplest(self, origin: RegisterOrigin) -> RegisterOrigin:
        """The only root of a register, if it always has just that root's limits."""
        roots = self._roots[origin] if isinstance(origin, str) else ()
        return root if len(roots) == 1 and isinstance(root := next(iter(roots)), Root) else origin

    def roots(self) -> Iterator[Root]:
        every = (one for each in self.assignments.values() for one in each)
        origins = dict.fromkeys(origin for each in every for origin in each.origins)
        return (each for each in origins if isinstance(each, Root))

    def space_of(self, origin: Root | Underived) -> str:
        if isinstance(origin, Given):
            return space_in(self._body.parameters[origin.argument].partition(".ptr")[2])
        if isinstance(origin, OfVariable):
            return space_in(found.text) if (found := self.variable(origin)) else _UNKNOWN
        return GENERIC if origin is Underived.DYNAMIC else _UNKNOWN

    def variable(self, root: OfVariable) -> PtxVariable | None:
        """None if its size is not known."""
        id = root.variable
        name = self._own_symbols.get(id) or self._module.variable_names.get(id, "")
        found = self._body.variables.get(name, self._module.text.variables.get(name))
        return found if found and found.bits and "][" not in found.text else None

    def _assignment(self, at: int, register: str, value: int) -> Assignment:
        body, (name, operands, _) = self._body, self._body.statements[at]
        source = None if value in self._registers else body.provenance.of(value)
        values = [source.chosen, source.otherwise] if type(source) is Chosen else [value]
        origins, are_loose = zip(*map(self._origin, values), strict=True)
        is_literal = name.startswith("mov") and operands.count("%") == 1
        # A number that is used as an address has been made of one, in a way that is not followed.
        if Underived.DYNAMIC in origins or (origins == (Underived.NUMBER,) and not is_literal):
            is_word = body.operands.width_of(register) == 64
            origins = (Underived.DYNAMIC if is_word else Underived.PARTIAL,)
        is_converted = name.startswith("cvta") and space_in(name) != GENERIC
        return Assignment(at, register, origins, any(are_loose), name * is_converted)

    def _origin(self, id: int) -> tuple[RegisterOrigin, bool]:
        is_loose = False
        while id not in self._registers:
            match source := self._body.provenance.of(id):
                case Derived():
                    id, is_loose = source.source, is_loose or source.is_loose
                case OfVariable() if not is_dynamic(self.variable(source)):
                    return OfVariable(source.variable), is_loose
                case Chosen():
                    return Underived.DYNAMIC, is_loose
                case Given() if source.offset >= _MAX_OFFSET:
                    return Underived.DYNAMIC, is_loose
                case _:
                    return source, is_loose
        return self._registers[id], is_loose

    def _solve(self) -> None:
        users: dict[RegisterOrigin, list[Assignment]] = defaultdict(list)
        waiting = [each for every in self.assignments.values() for each in every]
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

    def _spaces_after(self, assignment: Assignment) -> set[str]:
        spaces = {space for each in assignment.origins for space in self._spaces_of(each)}
        if not (conversion := assignment.conversion):
            return spaces
        source = "" if ".to." in conversion else space_in(conversion)
        return {GENERIC if each == source else _UNKNOWN for each in spaces}

    def _roots_after(self, assignment: Assignment) -> set[RegisterOrigin]:
        if assignment.is_loose or assignment.conversion:
            return {assignment.register}
        every = (self._roots[e] if isinstance(e, str) else [e] for e in assignment.origins)
        return {root for each in every for root in each}

    def _spaces_of(self, origin: RegisterOrigin) -> set[str]:
        if isinstance(origin, str):
            return self._spaces[origin]
        return set() if origin is Underived.NUMBER else {self.space_of(origin)}


def is_dynamic(variable: PtxVariable | None) -> bool:
    """Whether it is the local memory whose size the launch gives."""
    return bool(variable and ".extern" in variable.text and space_in(variable.text) == "shared")
