"""Values: the integer, pointer or composite that an id holds while a kernel is followed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct

from urtrace.kernels.analysis import flow, terms
from urtrace.kernels.analysis.terms import Guards, Node, Term
from urtrace.kernels.types import IrType

_MAX_TARGETS = 8  # beyond this, the targets with one base are merged


class Slot(NamedTuple):
    """Where a launch passes a pointer: in which argument, and at which of its bytes."""

    argument: int
    offset: int = 0


class Variable(Struct, eq=False):
    """Memory of the kernel's own. Only the cells of private memory are followed."""

    cells: "Cells | None"  # before any store
    has_ended: bool = False  # its function has returned


class Target(NamedTuple):
    base: Slot | Variable
    offset: Term = 0
    guards: Guards = ()  # under which the pointer leads here


class Pointer(tuple[Target, ...]):
    @staticmethod
    def to(base: Slot | Variable, offset: Term = 0) -> "Pointer":
        return Pointer([Target(base, offset)])

    def moved(self, distance: Term) -> "Pointer":
        if distance == 0:
            return self
        return Pointer(
            Target(base, terms.combine("+", offset, distance), guards)
            for base, offset, guards in self
        )

    def place_in(self, base: Slot | Variable) -> tuple[Term, Term]:
        """Whether it leads to this base, and at which offset."""
        is_here: Term = 0
        offset: Term = 0
        for number, target in enumerate(each for each in self if each.base == base):
            condition = terms.conjunction(target.guards)
            is_here = terms.combine("or", is_here, condition) if number else condition
            offset = terms.choose(condition, target.offset, offset) if number else target.offset
        return is_here, offset

    def under(self, condition: Term, holds: bool = True) -> list[Target]:
        guards = flow.under(condition, holds)
        return [] if guards is None else [t._replace(guards=t.guards + guards) for t in self]


# A composite is its leaves, by offset.
Value: TypeAlias = Term | Pointer | dict[int, Any]
Cells: TypeAlias = dict[int, tuple[int, Value]]  # sizes and values, by offset

ELSEWHERE = Slot(-1)  # global memory that is not known to be an argument's
NULL, STRAY = Pointer(), Pointer.to(ELSEWHERE, None)
UNFOLLOWED = Pointer.to(Variable(None))


def term(value: Value) -> Term:
    return value if type(value) is int or type(value) is Node else None


def as_pointer(value: Value) -> Pointer:
    return value if type(value) is Pointer else NULL if value == 0 else STRAY


def cells_of(value: Value, layout: IrType) -> Cells:
    leaves = value if type(value) is dict else {} if layout.is_composite else {0: value}
    return {at: (leaf.size, leaves.get(at)) for at, leaf in layout.leaves}


def value_of(leaves: dict[int, Value], layout: IrType) -> Value:
    return leaves if layout.is_composite else leaves.get(0)


def either(guards: Guards, chosen: Value, otherwise: Value) -> Value:
    if chosen is otherwise or not guards:
        return chosen
    if type(chosen) is dict or type(otherwise) is dict:
        a, b = (each if type(each) is dict else {} for each in (chosen, otherwise))
        return {at: either(guards, a.get(at), b.get(at)) for at in a | b}
    condition = terms.conjunction(guards)
    if type(chosen) is not Pointer and type(otherwise) is not Pointer:
        return terms.choose(condition, term(chosen), term(otherwise))
    if chosen == otherwise:
        return chosen
    both = as_pointer(chosen).under(condition) + as_pointer(otherwise).under(condition, False)
    bases = dict.fromkeys(target.base for target in both)
    if len(both) <= max(_MAX_TARGETS, len(bases)):
        return Pointer(both)
    return pointer_to({base: Pointer(both).place_in(base) for base in bases})


def pointer_to(places: dict[Slot | Variable, tuple[Term, Term]]) -> Pointer:
    """A pointer, given for each base whether it leads there, and at which offset."""
    return Pointer(
        Target(base, offset, guards)
        for base, (is_here, offset) in places.items()
        if (guards := flow.under(is_here)) is not None
    )


def merged(arrived: Sequence[tuple[Guards, Value]]) -> Value:
    """The value where paths meet, from the guards of each and what it brings."""
    if not arrived:
        return None
    shared, result = flow.shared_length([guards for guards, _ in arrived]), arrived[-1][1]
    for guards, value in arrived[:-1]:
        result = either(guards[shared:] or flow.under(None) or (), value, result)
    return result


def changed(value: Value, change: Callable[[Term], Term]) -> Value:
    """The value, with `change` applied to each of its terms."""
    if type(value) is dict:
        return {at: changed(leaf, change) for at, leaf in value.items()}
    if type(value) is not Pointer:
        return change(term(value))
    targets = []
    for base, offset, guards in value:
        conditions = ((change(condition), holds) for condition, holds in guards)
        new = tuple(g for each in conditions for g in flow.under(*each) or ())
        targets.append(Target(base, change(offset), new))
    return Pointer(targets)
