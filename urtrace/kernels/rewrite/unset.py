"""Unset variables: the private variables of a function that it may read before it sets them.

Probes keep a taint for each byte of those. All others cost nothing. In a kernel that shuffles, each
number that is passed by reference counts too, since at -O0 SYCL passes a shuffle's result so.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.types import OPAQUE, Form, IrType

LIFETIMES = ("LifetimeStart", "LifetimeStop")
_CASTS = ("Bitcast", "PtrCastToGeneric", "GenericCastToPtr", "GenericCastToPtrExplicit")
_MAX_SIZE = 1 << 16  # of a variable that is followed at all
_MAX_EXACT = 256  # in a larger variable, one bit stands for all bytes
_MAX_AXES = 3  # SYCL's ids and ranges are arrays of up to this many


class _Place(NamedTuple):
    variable: int
    offset: int | None  # None if it is not a constant


class _Step(NamedTuple):
    """What a statement does to a variable. Each mask has a bit for each byte of each variable."""

    variable: int
    sets: int = 0
    unsets: int = 0
    reads_all: int = 0  # a value is unset only if all its bytes are
    reads_any: int = 0


class UnsetVariables:
    def __init__(
        self, module: SpirvModule, statements: Sequence[Statement], shuffles: bool
    ) -> None:
        self._module = module
        self._types = {each.result: each.type for each in statements if each.result}
        self._places: dict[int, _Place] = {}  # by each pointer into a variable
        self._bits: dict[int, int] = {}  # each variable's first
        self._stored: set[int] = set()  # the variables in which the function itself stores
        self._marked: set[int] = set()  # those whose lifetime begins at a marker
        self._find_places(statements)
        found = self._read_too_soon(statements) if self._bits else set()
        self.variables = sorted(found | self._passed_numbers(statements) if shuffles else found)

    @property
    def from_the_start(self) -> list[int]:
        return [id for id in self.variables if id not in self._marked]

    def begun_by(self, statement: Statement) -> int | None:
        place = self._places.get(statement.inputs[0]) if statement.name == "LifetimeStart" else None
        return place.variable if place and place.variable in self.variables else None

    def _type(self, id: int) -> IrType:
        declared = self._module.declared
        type = declared[id][1][0] if id in declared else self._types.get(id, 0)
        return self._module.types.get(type, OPAQUE)

    def _pointee(self, id: int) -> IrType:
        return self._type(id).element or OPAQUE

    def _find_places(self, statements: Sequence[Statement]) -> None:
        bit = 0
        for each in statements:
            if each.name == "Variable" and not each.inputs:
                type = self._pointee(each.result)
                if type.is_laid_out and type.size <= _MAX_SIZE:
                    self._places[each.result], self._bits[each.result] = _Place(each.result, 0), bit
                    bit += type.size if type.size <= _MAX_EXACT else 1
            elif not each.inputs or not (base := self._places.get(each.inputs[0])):
                pass
            elif each.name in _CASTS:
                self._places[each.result] = base
            elif "AccessChain" in each.name:
                self._places[each.result] = _Place(base.variable, self._offset(each, base.offset))
            elif each.name == "Store":
                self._stored.add(base.variable)
            elif each.name == "LifetimeStart":
                self._marked.add(base.variable)

    def _offset(self, chain: Statement, start: int | None) -> int | None:
        (base, *given), module = chain.inputs, self._module
        if start is None or any(id not in module.numbers or id in module.spec_ids for id in given):
            return None
        type, indexes = self._pointee(base), [module.numbers[id] for id in given]
        start += indexes.pop(0) * type.size if "Ptr" in chain.name else 0
        return start + type.offset_of(indexes) if type.is_laid_out else None

    def _mask(self, place: _Place, size: int) -> int:
        """0 if the bytes are not known."""
        whole, first = self._pointee(place.variable).size, self._bits[place.variable]
        if place.offset is None or not 0 <= place.offset < place.offset + size <= whole:
            return 0
        if whole > _MAX_EXACT:
            return (size == whole) << first
        return (1 << size) - 1 << first + place.offset

    def _whole(self, variable: int) -> int:
        type = self._pointee(variable)
        return (_without_padding(type) if type.size <= _MAX_EXACT else 1) << self._bits[variable]

    def _steps(self, statement: Statement) -> Iterator[_Step]:
        name, inputs = statement.name, statement.inputs
        if statement.result in self._bits:
            inputs = [statement.result]
        elif statement.result in self._places or name == "LifetimeStop":
            return
        for at, id in enumerate(inputs):
            if not (place := self._places.get(id)):
                continue
            variable = place.variable
            if name in ("Variable", "LifetimeStart"):
                all_bytes = self._mask(_Place(variable, 0), self._pointee(variable).size)
                yield _Step(variable, unsets=all_bytes)
            elif name == "Load":
                mask = self._mask(place, self._type(statement.result).accessed_size)
                yield _Step(
                    variable, reads_all=mask, reads_any=0 if mask else self._whole(variable)
                )
            elif name == "Store" and at == 0:
                yield _Step(variable, sets=self._mask(place, self._type(inputs[1]).size))
            elif name.startswith("CopyMemory"):
                size = self._pointee(id).size
                size = self._module.numbers.get(inputs[2], 0) if len(inputs) > 2 else size
                yield _Step(variable, sets=0 if at else self._mask(place, size))
            elif self._is_plain_data(variable):
                yield _Step(variable, reads_any=self._whole(variable))

    def _is_plain_data(self, variable: int) -> bool:
        """Most others that are passed on unset are SYCL's ids and lambdas, on their way to a
        constructor. To follow those would slow each kernel that is built with -O0."""
        type = self._pointee(variable)
        has_pointers = any(leaf.form is Form.POINTER for _, leaf in type.leaves)
        return _has_array(type) or (variable in self._stored and not has_pointers)

    def _passed_numbers(self, statements: Sequence[Statement]) -> set[int]:
        given = (id for each in statements if each.name == "FunctionCall" for id in each.inputs)
        passed = self._stored & {self._places[id].variable for id in given if id in self._places}
        return {id for id in passed if self._pointee(id).form in (Form.INTEGER, Form.FLOAT)}

    def _read_too_soon(self, statements: Sequence[Statement]) -> set[int]:
        blocks: dict[int, list[_Step]] = {}
        successors: dict[int, Sequence[int]] = defaultdict(tuple)
        label = 0
        for each in statements:
            if each.name == "Label":
                blocks[label := each.operands[0]] = []
            elif each.name in ("Branch", "BranchConditional", "Switch"):
                successors[label] = each.operands  # its other operands are no labels, or harmless
            elif label:
                blocks[label] += self._steps(each)
        found: set[int] = set()
        at_start, stale = dict.fromkeys(blocks, 0), set(blocks)  # the bytes that may be unset
        while stale:
            for label in filter(stale.__contains__, blocks):
                stale.remove(label)
                unset = at_start[label]
                for variable, sets, unsets, reads_all, reads_any in blocks[label]:
                    if unset & reads_any or (reads_all and unset & reads_all == reads_all):
                        found.add(variable)
                    unset = unset & ~sets | unsets
                for other in successors[label]:
                    if other in blocks and unset & ~at_start[other]:
                        at_start[other] |= unset
                        stale.add(other)
        return found


def _without_padding(type: IrType) -> int:
    """A bit for each byte that holds a value."""
    if not type.is_composite:
        return (1 << type.size) - 1
    parts = map(type.part, range(type.count))
    return sum(_without_padding(part) << offset for offset, part in parts)


def _has_array(type: IrType, shortest: int = 1) -> bool:
    if type.form is Form.ARRAY and type.count >= shortest:
        return True
    return any(_has_array(member, _MAX_AXES + 1) for _, member in type.members)
