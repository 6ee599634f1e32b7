"""A function's blocks, in an order that has each after its predecessors and each loop whole."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from urtrace.spirv.module import Instruction
from urtrace.spirv.terms import Guard, Guards, Node, Term, combine, conjunction, unknown_condition

BRANCH, BRANCH_CONDITIONAL, SWITCH = 249, 250, 251
_PARAMETER, _LABEL = 55, 248
_MAX_BLOCKS, _MAX_EDGES_MERGED = 20_000, 32


@dataclass(eq=False)
class Block:
    label: int
    code: list[Instruction] = field(default_factory=list)
    successors: list[int] = field(default_factory=list)  # without those that repeat a loop
    loops: set[int] = field(default_factory=set)  # the headers of the loops that it is in


class Function:
    def __init__(self, code: Iterable[Instruction]) -> None:
        self.parameters: list[tuple[int, int]] = []  # the type and the id of each
        self.blocks: dict[int, Block] = {}
        for opcode, operands in code:
            if opcode == _LABEL:
                block = self.blocks[operands[0]] = Block(operands[0])
            elif self.blocks:
                block.code.append((opcode, operands))
            elif opcode == _PARAMETER:
                self.parameters.append((operands[0], operands[1]))
        if len(self.blocks) > _MAX_BLOCKS:
            raise ValueError("too many blocks")
        # Empty if the function cannot be followed.
        self.order = self._ordered(next(iter(self.blocks.values()))) if self.blocks else []

    def cases(self, operands: Sequence[int]) -> list[tuple[int, int]]:
        """A switch's values and labels. A value takes two words if its selector does."""
        is_narrow = len(operands) % 2 == 0 and all(word in self.blocks for word in operands[3::2])
        step = 2 if is_narrow else 3
        return list(zip(operands[2::step], operands[1 + step :: step], strict=True))

    def _targets(self, block: Block) -> list[int]:
        opcode, operands = block.code[-1]
        if opcode == SWITCH:
            return [operands[1], *(label for _, label in self.cases(operands))]
        return list({BRANCH: operands[:1], BRANCH_CONDITIONAL: operands[1:3]}.get(opcode, ()))

    def _ordered(self, entry: Block) -> list[Block]:
        self._find_loops(entry)
        if entry.loops:  # some loop has a second way in, and so no passes to count
            return []
        unmet = Counter(label for block in self.blocks.values() for label in block.successors)
        order, ready = [], [entry]
        while ready:
            block = ready.pop()
            order.append(block)
            for label in block.successors:
                unmet[label] -= 1
                if not unmet[label]:
                    ready.append(self.blocks[label])
            if block.loops:
                ready.sort(key=lambda each: len(each.loops & block.loops))
        return order

    def _find_loops(self, entry: Block) -> None:
        predecessors: dict[int, list[int]] = {entry.label: []}
        path, repeats = {entry.label: iter(self._targets(entry))}, []
        while path:
            source = next(reversed(path))
            target = next(path[source], None)
            if target is None:
                del path[source]
            elif target in path:
                repeats.append((source, target))
            else:
                self.blocks[source].successors.append(target)
                if target not in predecessors:
                    path[target] = iter(self._targets(self.blocks[target]))
                predecessors.setdefault(target, []).append(source)
        for source, header in repeats:
            predecessors[header].append(source)
        for source, header in repeats:
            self.blocks[header].loops.add(header)
            unseen = [source]
            while unseen:
                block = self.blocks[unseen.pop()]
                if header not in block.loops:
                    block.loops.add(header)
                    unseen += predecessors[block.label]


def shared_length(paths: Sequence[Guards]) -> int:
    length = 0
    for guards in zip(*paths, strict=False):
        if any(guard != guards[0] for guard in guards):
            break
        length += 1
    return length


def joined(paths: Iterable[Guards]) -> Guards:
    """The guards of a block that any of these paths leads to."""
    left = dict.fromkeys(paths)
    while len(left) > 1 and len(left) <= _MAX_EDGES_MERGED:
        pairs = (
            (path, other)
            for path in left
            if path
            and (other := (*path[:-1], Guard(path[-1].condition, not path[-1].holds))) in left
        )
        if not (pair := next(pairs, None)):
            break
        del left[pair[0]], left[pair[1]]
        left[pair[0][:-1]] = None
    first, *others = left
    if not others:
        return first
    shared = shared_length(list(left))
    any_path: Term = conjunction(first[shared:])
    for path in others:
        any_path = combine("or", any_path, conjunction(path[shared:]))
    return under(first[:shared], any_path, True) or first[:shared]


def under(guards: Guards, condition: Term, holds: bool) -> Guards | None:
    """These guards and one more, or None if that one never passes."""
    if type(condition) is int:
        return guards if bool(condition) == holds else None
    return (*guards, Guard(condition if type(condition) is Node else unknown_condition(), holds))
