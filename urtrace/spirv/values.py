"""What an id holds while a kernel is followed: an integer, a pointer, or a composite of them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from urtrace.spirv import terms
from urtrace.spirv.terms import Guards, Node, Term

_MAX_TARGETS = 8


class Slot(NamedTuple):
    """Where a launch passes a pointer: in which argument, and at which of its bytes."""

    argument: int
    offset: int = 0


@dataclass(eq=False, slots=True)
class Variable:
    """Memory of the kernel's own. Only the cells of private memory are followed."""

    cells: "dict[int, tuple[int, Value]] | None" = field(default_factory=dict)  # sizes and values
    guards: int = 0  # how many stood where it was declared


class Target(NamedTuple):
    base: Slot | Variable
    offset: Term = 0
    guards: Guards = ()  # under which the pointer leads here


class Pointer(tuple[Target, ...]):
    def moved(self, distance: Term) -> "Pointer":
        if distance == 0:
            return self
        return Pointer(
            Target(base, terms.combine("+", offset, distance), guards)
            for base, offset, guards in self
        )


# A composite is its leaves, by offset.
Value: TypeAlias = Term | Pointer | dict[int, Any]


def term(value: Value) -> Term:
    return value if type(value) is int or type(value) is Node else None


def either(guards: Guards, chosen: Value, otherwise: Value) -> Value:
    if chosen is otherwise or not guards:
        return chosen
    if type(chosen) is dict and type(otherwise) is dict:
        return {at: either(guards, leaf, otherwise.get(at)) for at, leaf in chosen.items()}
    condition = terms.conjunction(guards)
    if type(chosen) is not Pointer and type(otherwise) is not Pointer:
        return terms.choose(condition, term(chosen), term(otherwise))
    decider = condition if type(condition) is Node else terms.unknown_condition()
    targets = [
        target._replace(guards=(*target.guards, terms.Guard(decider, holds)))
        for pointer, holds in ((chosen, True), (otherwise, False))
        if type(pointer) is Pointer
        for target in pointer
    ]
    return Pointer(targets[:_MAX_TARGETS])


def blurred(value: Value) -> Value:
    """What is still known of a value once a loop has had its way."""
    if type(value) is dict:
        return {at: blurred(leaf) for at, leaf in value.items()}
    if type(value) is Pointer:
        return Pointer(
            each._replace(offset=terms.estimate(each.offset)) if type(each.base) is Slot else each
            for each in value
        )
    return terms.estimate(term(value))
