"""Addresses: which of a kernel's arguments are pointers, where its code gives them no types."""

from functools import cache

from urtrace.kernels.analysis import terms
from urtrace.kernels.analysis.terms import Node, Term
from urtrace.kernels.analysis.values import Slot

_NUMBER: frozenset[Slot] = frozenset()


def pointers_among(addresses: list[Node]) -> set[Slot]:
    """The slots that are the base of an address, where no other addend could be the pointer."""

    @cache
    def bases(term: Term) -> frozenset[Slot] | None:
        """None if it may be an address of any origin."""
        if not isinstance(term, Node):
            return None if term is None else _NUMBER
        match term.operation, term.operands:
            case operation, _ if term.bits < 64 or operation in (terms.BUILT_IN, "*", "<<"):
                return _NUMBER
            case terms.ARGUMENT, (index, offset):
                return _NUMBER if offset % 8 else frozenset([Slot(index, offset)])
            case terms.CHOICE, (_, *choices):  # an index seems able to pick any word of a struct
                return _NUMBER if all(bases(each) == _NUMBER for each in choices) else None
            case (terms.CARRIED, (kept,)) | (terms.AFTER, (_, kept)) | ("-", (kept, _)):
                return bases(kept)
            case "&" | "u&", (kept, int(mask)):
                return bases(kept) if mask < 0 else _NUMBER
            case "+", (left, right) if _NUMBER in (bases(left), bases(right)):
                return bases(right) if bases(left) == _NUMBER else bases(left)
        return _NUMBER if all(bases(each) == _NUMBER for each in term.operands) else None

    return {slot for address in addresses for slot in bases(address) or ()}
