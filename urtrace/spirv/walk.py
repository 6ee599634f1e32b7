"""Follows a kernel through its code: every branch, every call, and each loop for any pass."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from urtrace.spirv import flow, terms
from urtrace.spirv.constants import Constants
from urtrace.spirv.flow import Block, Function, under
from urtrace.spirv.instructions import Frame
from urtrace.spirv.loops import Carried, Held
from urtrace.spirv.memory import Memory, Private, merged_private
from urtrace.spirv.module import Module
from urtrace.spirv.terms import Guards, Loop, Term
from urtrace.spirv.types import OPAQUE
from urtrace.spirv.values import Value, Variable, cells_of, changed, merged, term, value_of

_CALL, _PHI, _RETURN, _RETURN_VALUE = 57, 245, 253, 254
_MAX_INSTRUCTIONS = 600_000  # beyond which the kernel is not read
_MAX_CALL_DEPTH = 100  # beyond which a call is not followed

# The modules of one program, each with the values of its specialization constants by their ids.
Modules = Mapping[Module, Mapping[int, bytes]]


class _Edge(NamedTuple):
    guards: Guards
    private: Private


_Edges = defaultdict[int, dict[int, _Edge]]  # by target, then by source


@dataclass
class _Activation:
    module: Module
    function: Function
    frame: Frame
    carried: dict[Block, Carried] = field(default_factory=lambda: defaultdict(Carried))
    returned: list[tuple[_Edge, Value]] = field(default_factory=list)


class Walk:
    def __init__(self, modules: Modules) -> None:
        self.memory = Memory()
        self.constants = {each: Constants(each, self.memory, modules[each]) for each in modules}
        self._functions: dict[tuple[Module, int], Function] = {}
        self._active: list[_Activation] = []
        self._budget = _MAX_INSTRUCTIONS

    def function(self, module: Module, id: int) -> Function:
        if (module, id) not in self._functions:
            self._functions[module, id] = Function(module.code(id))
        return self._functions[module, id]

    def run(self, module: Module, function: Function, arguments: Sequence[Value]) -> Value:
        memory, guards = self.memory, self.memory.guards
        frame = Frame(module, memory, self.constants[module])
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            frame.define(parameter, argument)
        if not function.order:
            frame.escape([id for _, id in function.parameters])
            return None
        self._active.append(_Activation(module, function, frame))
        edges = _Edges(dict, {function.order[0].label: {0: _Edge(guards, memory.private)}})
        self._follow(function.order, edges)
        returned = self._active.pop().returned
        if returned:
            memory.private = merged_private([edge for edge, _ in returned])
        memory.guards = guards
        memory.end(frame.variables)
        return merged([(edge.guards, value) for edge, value in returned])

    def _call(self, id: int, arguments: Sequence[int]) -> Value:
        module, frame = self._active[-1].module, self._active[-1].frame
        if name := module.imports.get(id):
            exporters = ((m, m.exports[name]) for m in self.constants if name in m.exports)
            module, id = next(exporters, (module, id))
        function = self.function(module, id)
        is_recursive = any(each.function is function for each in self._active)
        if is_recursive or len(self._active) > _MAX_CALL_DEPTH:
            frame.escape(arguments)
            return None
        return self.run(module, function, [frame.value(each) for each in arguments])

    def _follow(self, blocks: Sequence[Block], edges: _Edges) -> None:
        for block in blocks:
            if not (entries := edges.pop(block.label, None)):
                continue
            self.memory.guards = flow.joined(edge.guards for edge in entries.values())
            held = self._arrive(block, entries)
            if block.label in block.loops:
                self._repeat(block, held, edges)
            else:
                self._execute(block, held, edges)

    def _arrive(self, block: Block, entries: dict[int, _Edge]) -> Held:
        """Private memory and the block's phis, where these edges meet."""
        active = self._active[-1]
        held: Held = dict(merged_private(list(entries.values())).items())
        for _, operands in filter(lambda each: each[0] == _PHI, block.code):
            sources = zip(operands[2::2], operands[3::2], strict=True)
            values = [
                (entries[at].guards, active.frame.value(id)) for id, at in sources if at in entries
            ]
            held[operands[1]] = cells_of(
                merged(values), active.module.types.get(operands[0], OPAQUE)
            )
        return held

    def _execute(self, block: Block, held: Held, edges: _Edges) -> None:
        active, memory = self._active[-1], self.memory
        frame = active.frame
        memory.private = {each: cells for each, cells in held.items() if type(each) is Variable}
        self._budget -= len(block.code)
        if self._budget < 0:
            raise ValueError("too long to follow")
        for opcode, operands in block.code:
            if opcode == _PHI:
                leaves = {at: value for at, (_, value) in held[operands[1]].items()}
                frame.define(
                    operands, value_of(leaves, active.module.types.get(operands[0], OPAQUE))
                )
            elif opcode == _CALL:
                frame.define(operands, self._call(operands[2], operands[3:]))
            elif opcode in (_RETURN, _RETURN_VALUE):
                value = frame.value(operands[0]) if opcode == _RETURN_VALUE else None
                active.returned.append((_Edge(memory.guards, memory.private), value))
            else:
                frame.execute(opcode, operands)
        for label, guards in _branches(active.function, block, frame, memory.guards):
            if guards is not None:
                earlier = edges[label].get(block.label)
                guards = flow.joined([earlier.guards, guards]) if earlier else guards
                edges[label][block.label] = _Edge(guards, memory.private)

    def _repeat(self, header: Block, first: Held, edges: _Edges) -> None:
        active, memory = self._active[-1], self.memory
        values, carried = active.frame.values, active.carried[header]
        body = [each for each in active.function.order if header.label in each.loops][1:]
        guards, outer, uses, known = memory.guards, memory.loops, len(memory.uses), len(values)
        while True:
            loop, inside = Loop(len(outer) + 1), _Edges(dict)
            memory.guards, memory.loops = guards, (*outer, loop)
            begun = carried.begin(loop, first)
            self._execute(header, begun, inside)
            self._follow(body, inside)
            again = inside.pop(header.label, None)
            if again:
                back = flow.joined(edge.guards for edge in again.values())
                loop.repeats = terms.conjunction(back[len(guards) :])
            if not again or carried.end(loop, begun, self._arrive(header, again)):
                break
            del memory.uses[uses:]
            while len(values) > known:
                values.popitem()
        memory.loops = outer
        values |= {id: changed(values[id], loop.after) for id in list(values)[known:]}
        _leave(loop, guards, first, inside, edges)


def _leave(loop: Loop, guards: Guards, first: Held, exits: _Edges, edges: _Edges) -> None:
    """A loop ends sooner or later, so its last exit is taken if no other is."""
    found = [(to, at, edge) for to, sources in exits.items() for at, edge in sources.items()]
    rest: Guards | None = guards
    last: dict[int, tuple[int, Value]] = {}  # by identity, so that exits still share their cells
    for number, (target, source, edge) in enumerate(found, 1):
        if rest is None:
            break
        condition = loop.after(terms.conjunction(edge.guards[len(guards) :]))
        condition = 1 if number == len(found) else condition
        condition = terms.unknown_condition() if condition is None else condition
        taken, rest = under(rest, condition, True), under(rest, condition, False)
        private = edge.private | {
            variable: {
                at: last.setdefault(id(cell), (cell[0], changed(cell[1], loop.after)))
                for at, cell in cells.items()
            }
            for variable, cells in edge.private.items()
            if cells is not first.get(variable)
        }
        if taken is not None:
            edges[target][source] = _Edge(taken, private)


def _branches(
    function: Function, block: Block, frame: Frame, guards: Guards
) -> list[tuple[int, Guards | None]]:
    opcode, operands = block.code[-1]
    if opcode == flow.BRANCH:
        return [(operands[0], guards)]
    if opcode not in (flow.BRANCH_CONDITIONAL, flow.SWITCH):
        return []
    decider = term(frame.value(operands[0]))
    tests: list[tuple[Term, int]] = [(decider, operands[1])]
    otherwise = operands[2] if opcode == flow.BRANCH_CONDITIONAL else operands[1]
    if opcode == flow.SWITCH:
        low = terms.combine("u&", decider, 0xFFFFFFFF)
        tests = [(terms.combine("==", low, case), to) for case, to in function.cases(operands)]
    branches: list[tuple[int, Guards | None]] = []
    rest: Guards | None = guards
    for test, label in tests:
        condition = terms.unknown_condition() if test is None else test
        branches.append((label, None if rest is None else under(rest, condition, True)))
        rest = None if rest is None else under(rest, condition, False)
    return [*branches, (otherwise, rest)]
