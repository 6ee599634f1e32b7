"""The walk: follows a kernel through every branch, every call, and each loop for any pass."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from urtrace.kernels import ir
from urtrace.kernels.analysis import flow, terms
from urtrace.kernels.analysis.flow import Flow, under
from urtrace.kernels.analysis.loops import Carried, Held
from urtrace.kernels.analysis.memory import Memory, Private, merged_private
from urtrace.kernels.analysis.registers import Globals, Registers
from urtrace.kernels.analysis.terms import Guards, Loop, Term
from urtrace.kernels.analysis.values import Value, cells_of, changed, merged, term, value_of

_MAX_INSTRUCTIONS = 600_000  # beyond which the kernel is not read
_MAX_CALL_DEPTH = 100  # beyond which a call is not followed

# The modules of one program, each with the values of its specialization constants by their ids.
Modules = Mapping[ir.IrModule, Mapping[int, bytes]]


class _Edge(NamedTuple):
    guards: Guards
    private: Private


_Edges = defaultdict[int, dict[int, _Edge]]  # by target, then by source


class _Activation(Struct):
    module: ir.IrModule
    function: Flow
    registers: Registers
    carried: dict[ir.Block, Carried] = {}
    returned: list[tuple[_Edge, Value]] = []


class Walk:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self.function: Callable[..., Flow] = cache(_flow_of)
        self.restart()

    def restart(self) -> None:
        """Forget all but the functions that have been read."""
        self.memory = memory = Memory()
        self.globals = {each: Globals(each, memory, given) for each, given in self._modules.items()}
        self._active: list[_Activation] = []
        self._budget = _MAX_INSTRUCTIONS

    def run(self, module: ir.IrModule, function: Flow, arguments: Sequence[Value]) -> Value:
        memory, guards = self.memory, self.memory.guards
        registers = Registers(memory, self.globals[module])
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            registers.define(parameter.id, parameter.type, argument)
        if not function.order:
            registers.escape(each.id for each in function.parameters)
            return None
        self._active.append(_Activation(module, function, registers))
        edges = _Edges(dict, {function.order[0].label: {0: _Edge(guards, memory.private)}})
        outer_call, memory.call_lines = memory.call_lines, memory.lines
        self._follow(function.order, edges)
        memory.call_lines = outer_call
        returned = self._active.pop().returned
        if returned:
            memory.private = merged_private([edge for edge, _ in returned])
        memory.guards = guards
        memory.end(registers.variables)
        return merged([(edge.guards, value) for edge, value in returned])

    def _call(self, id: int, arguments: Sequence[int]) -> Value:
        module, registers = self._active[-1].module, self._active[-1].registers
        if name := module.imports.get(id):
            exporters = ((m, m.exports[name]) for m in self.globals if name in m.exports)
            module, id = next(exporters, (module, id))
        function = self.function(module, id)
        is_recursive = any(each.function is function for each in self._active)
        if is_recursive or len(self._active) > _MAX_CALL_DEPTH:
            registers.escape(arguments)
            return None
        return self.run(module, function, [registers.value(each) for each in arguments])

    def _follow(self, blocks: Sequence[ir.Block], edges: _Edges) -> None:
        for block in blocks:
            if not (entries := edges.pop(block.label, None)):
                continue
            self.memory.guards = flow.joined(edge.guards for edge in entries.values())
            held = self._arrive(block, entries)
            if block.label in self._active[-1].function.loops[block.label]:
                self._repeat(block, held, edges)
            else:
                self._execute(block, held, edges)

    def _arrive(self, block: ir.Block, entries: dict[int, _Edge]) -> Held:
        """Private memory and the block's phis, where these edges meet."""
        active = self._active[-1]
        held: Held = dict(merged_private(list(entries.values())).items())
        for phi in (each for each in block.code if type(each) is ir.Phi):
            sources = ((entries.get(label), id) for id, label in phi.sources)
            values = [(edge.guards, active.registers.value(id)) for edge, id in sources if edge]
            held[phi.result] = cells_of(merged(values), phi.type)
        return held

    def _execute(self, block: ir.Block, held: Held, edges: _Edges) -> None:
        active, memory = self._active[-1], self.memory
        registers = active.registers
        memory.private = {each: cells for each, cells in held.items() if not isinstance(each, int)}
        self._budget -= len(block.code)
        if self._budget < 0:
            raise ValueError("too long to follow")
        for op in block.code:
            if type(op) is ir.Phi:
                leaves = {at: value for at, (_, value) in held[op.result].items()}
                registers.define(op.result, op.type, value_of(leaves, op.type))
            elif type(op) is ir.FunctionCall:
                registers.define(op.result, op.type, self._call(op.function, op.arguments))
            elif type(op) is ir.Return:
                value = None if op.value is None else registers.value(op.value)
                active.returned.append((_Edge(memory.guards, memory.private), value))
            else:
                registers.execute(op)
        tests = (1 if id is None else term(registers.value(id)) for id, _ in block.branches)
        for (_, label), guards in zip(block.branches, _in_turn(memory.guards, tests), strict=False):
            if guards is not None:
                earlier = edges[label].get(block.label)
                guards = flow.joined([earlier.guards, guards]) if earlier else guards
                edges[label][block.label] = _Edge(guards, memory.private)

    def _repeat(self, header: ir.Block, first: Held, edges: _Edges) -> None:
        active, memory = self._active[-1], self.memory
        values, carried = active.registers.values, active.carried.setdefault(header, Carried())
        function = active.function
        _, *body = (each for each in function.order if header.label in function.loops[each.label])
        guards, outer = memory.guards, memory.loops
        accesses, known = len(memory.accesses), len(values)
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
            del memory.accesses[accesses:]
            while len(values) > known:
                values.popitem()
        memory.loops = outer
        values |= {id: changed(values[id], loop.after) for id in list(values)[known:]}
        _leave(loop, guards, first, inside, edges)


def _flow_of(module: ir.IrModule, id: ir.Id) -> Flow:
    return Flow(module.function(id))


def _leave(loop: Loop, guards: Guards, first: Held, exits: _Edges, edges: _Edges) -> None:
    """A loop ends sooner or later, so its last exit is taken if no other is."""
    found = [(to, at, edge) for to, sources in exits.items() for at, edge in sources.items()]
    last: dict[int, tuple[int, Value]] = {}  # by identity, so that exits still share their cells
    tests = [loop.after(terms.conjunction(edge.guards[len(guards) :])) for *_, edge in found[:-1]]
    for (target, source, edge), taken in zip(found, _in_turn(guards, [*tests, 1]), strict=False):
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


def _in_turn(guards: Guards | None, tests: Iterable[Term]) -> Iterator[Guards | None]:
    """For each test, the guards under which it is the first to hold, until one always holds."""
    for test in tests:
        if guards is None:
            return
        condition = terms.unknown_condition() if test is None else test
        yield under(condition, True, guards)
        guards = under(condition, False, guards)
