"""Follows a kernel through its code, once: every branch, every call, and each loop's first pass."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from urtrace.spirv import flow, terms
from urtrace.spirv.flow import Block, Function, under
from urtrace.spirv.instructions import Frame
from urtrace.spirv.memory import Memory
from urtrace.spirv.module import Module
from urtrace.spirv.terms import Guards, Node, Term
from urtrace.spirv.values import Pointer, Slot, Target, Value, Variable, blurred, either, term

_CALL, _PHI, _RETURN_VALUE = 57, 245, 254
_MAX_INSTRUCTIONS, _MAX_CALL_DEPTH = 400_000, 100
_SAME_FOR_ALL = {24, 25, 30, 31, 32, 33, 36, 37, 38, 39}  # built-ins: sizes and offsets
_IDS = {26, 27, 28, 34}


@dataclass
class _Loop:
    header: Block
    guards: Guards
    values_before: int
    stores_before: int
    exits: dict[int, Guards] = field(default_factory=dict)
    undecided: Node = field(default_factory=terms.unknown_condition)

    def exit_to(self, label: int) -> Guards:
        """A loop ends sooner or later, but by which of its exits is not known."""
        if label not in self.exits:
            self.exits[label] = (*self.guards, terms.Guard(self.undecided, not self.exits))
        return self.exits[label]


class Walk:
    def __init__(self, modules: Sequence[Module]) -> None:
        self.memory = Memory()
        self._modules = modules
        self._functions: dict[tuple[Module, int], Function] = {}
        self._shared: dict[Module, dict[int, Value]] = {}
        self._active: list[Function] = []
        self._budget = _MAX_INSTRUCTIONS

    def function(self, module: Module, id: int) -> Function:
        if (module, id) not in self._functions:
            self._functions[module, id] = Function(module.code(id))
        return self._functions[module, id]

    def call(self, module: Module, id: int, arguments: Sequence[Value]) -> Value:
        if name := module.imports.get(id):
            exporters = (
                (each, each.exports[name]) for each in self._modules if name in each.exports
            )
            module, id = next(exporters, (module, id))
        function = self.function(module, id)
        if not function.order or function in self._active or len(self._active) > _MAX_CALL_DEPTH:
            for argument in arguments:
                self.memory.escape(argument)
            return None
        if module not in self._shared:
            self._shared[module] = _globals_of(module)
        frame = Frame(module, self.memory, self._shared[module])
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            frame.define(parameter, argument)
        self._active.append(function)
        guards = self.memory.guards
        result = self._run(module, function, frame)
        self.memory.guards = guards
        self._active.pop()
        return result

    def _run(self, module: Module, function: Function, frame: Frame) -> Value:
        memory = self.memory
        edges: dict[int, dict[int, Guards]] = defaultdict(dict)  # by target, then by source
        edges[function.order[0].label][0] = memory.guards
        loops: list[_Loop] = []
        returned: list[tuple[Guards, Value]] = []
        for block in function.order:
            while loops and loops[-1].header.label not in block.loops:
                self._leave(loops.pop(), frame, edges)
            if not (entries := edges.pop(block.label, None)):
                continue
            memory.guards = flow.joined(entries.values())
            if block.label in block.loops:
                loops.append(_Loop(block, memory.guards, len(frame.values), len(memory.stored)))
            self._budget -= len(block.code)
            if self._budget < 0:
                raise ValueError("too long to follow")
            for opcode, operands in block.code:
                if opcode == _PHI:
                    sources = zip(operands[2::2], operands[3::2], strict=True)
                    arrived = [
                        (entries[at], frame.value(id)) for id, at in sources if at in entries
                    ]
                    frame.define(operands, _merged(arrived))
                elif opcode == _CALL:
                    arguments = [frame.value(id) for id in operands[3:]]
                    frame.define(operands, self.call(module, operands[2], arguments))
                elif opcode == _RETURN_VALUE:
                    returned.append((memory.guards, frame.value(operands[0])))
                else:
                    frame.execute(opcode, operands)
            for label, guards in _branches(function, block, frame, memory.guards):
                left = [
                    each for each in loops if each.header.label not in function.blocks[label].loops
                ]
                guards = left[0].exit_to(label) if left else guards
                if guards is not None and label in block.successors:
                    earlier = edges[label].get(block.label, guards)
                    edges[label][block.label] = flow.joined([earlier, guards])
        return _merged(returned)

    def _leave(self, loop: _Loop, frame: Frame, edges: dict[int, dict[int, Guards]]) -> None:
        if len(loop.exits) == 1:
            ((label, guards),) = loop.exits.items()
            edges[label] = {at: loop.guards if g is guards else g for at, g in edges[label].items()}
        for opcode, operands in loop.header.code:
            if opcode == _PHI:
                self._take_turns(
                    [frame.value(id) for id in operands[2::2]], frame.value(operands[1])
                )
        made = list(frame.values)[loop.values_before :]
        frame.values |= {id: blurred(frame.values[id]) for id in made}
        self.memory.forget_stores(loop.stores_before)

    def _take_turns(self, incoming: list[Value], first: Value) -> None:
        """A later pass may use another pointer where the first used this one."""
        for slot in _slots([first]):
            for other in _slots(incoming) - _slots([first]):
                for use in list(self.memory.uses.get(slot, ())):
                    self.memory.note(other, use._replace(offset=terms.estimate(use.offset)))


def _slots(values: list[Value]) -> set[Slot]:
    pointers = (value for value in values if type(value) is Pointer)
    return {each.base for pointer in pointers for each in pointer if type(each.base) is Slot}


def _merged(arrived: list[tuple[Guards, Value]]) -> Value:
    if not arrived:
        return None
    shared, result = flow.shared_length([guards for guards, _ in arrived]), arrived[-1][1]
    for guards, value in arrived[:-1]:
        result = either(guards[shared:] or under((), None, True) or (), value, result)
    return result


def _branches(
    function: Function, block: Block, frame: Frame, guards: Guards
) -> list[tuple[int, Guards | None]]:
    opcode, operands = block.code[-1]
    if opcode == flow.BRANCH:
        return [(operands[0], guards)]
    if opcode not in (flow.BRANCH_CONDITIONAL, flow.SWITCH):
        return []
    decider = term(frame.value(operands[0]))
    decider = terms.first_pass(decider) if block.loops else decider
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


def _globals_of(module: Module) -> dict[int, Value]:
    values: dict[int, Value] = dict(module.constants)
    for id in module.variables:
        pointer, variable = module.type_of[id], Variable(None)
        if (which := module.built_ins.get(id)) and pointer.element:
            varies = which not in _SAME_FOR_ALL
            is_linear = not varies or which in _IDS
            variable.cells = {
                at: (leaf.size, Node(terms.BUILT_IN, (which, axis), 64, 0, varies, is_linear))
                for axis, (at, leaf) in enumerate(pointer.element.leaves[:3])
            }
        values[id] = Pointer([Target(variable)])
    return values
