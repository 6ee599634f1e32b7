"""Dependence: what decides the addresses that a kernel uses, and whether it gets to them.

If only its range and its arguments do, one check of its bounds holds for each launch with the same.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto

from urtrace.kernels.rewrite.address_spaces import AddressSpaces
from urtrace.kernels.rewrite.blocks import BRANCHES, Blocks
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.graph import reached
from urtrace.kernels.rewrite.roots import RootKind, Roots
from urtrace.kernels.spirv import kinds
from urtrace.kernels.types import Form

_MAX_BLOCKS = 64  # between a branch and the block where its ways meet again


class MemoryKind(Enum):
    GLOBAL = auto()  # images too
    LOCAL = auto()
    ESCAPED = auto()  # the private variables that a dynamic pointer may lead to


_KINDS = {"global": MemoryKind.GLOBAL, "local": MemoryKind.LOCAL, "private": MemoryKind.ESCAPED}
# A value's id; or memory, where the negative id of a private variable stands for what it holds.
Node = int | MemoryKind


class Dependence:
    def __init__(self, roots: Roots) -> None:
        self._roots, self._module, self._values = roots, roots.module, roots.values
        self._sources: dict[Node, list[Node]] = defaultdict(list)
        self._spaces = AddressSpaces(roots)
        # A dynamic pointer leads to local or private memory only if some of that has escaped.
        escaping = (each for each in roots.escaped if roots.kind(each) is not RootKind.NULL)
        escaped = (_KINDS[space] for root in escaping for space in self._spaces.of(root))
        self._possible: set[Node] = {MemoryKind.GLOBAL, *escaped}
        self._accesses = {id(statement) for statement, _ in roots.uses}
        functions = roots.excerpt.functions
        self.blocks = {id: Blocks(body) for id, body in functions.items()}
        self._link_values()
        self.conditions = [id for each in self.blocks.values() for id in self._conditions(each)]

    def memory_of(self, pointer: int) -> set[Node]:
        return {each for root in self._roots.of(pointer) for each in self._memory_at(root)}

    def behind(self, nodes: Iterable[Node]) -> set[Node]:
        """The nodes, and all that they follow from."""
        return reached(nodes, lambda node: self._sources.get(node, ()))

    def following(self, node: Node) -> set[Node]:
        """The node, and all that follows from it."""
        results: dict[Node, list[Node]] = defaultdict(list)
        for result, sources in self._sources.items():
            for each in sources:
                results[each].append(result)
        return reached([node], results.__getitem__)

    def loops(self, function: int) -> list[list[Statement]]:
        blocks = self.blocks[function]
        return [[e for label in each for e in blocks.statements[label]] for each in blocks.loops()]

    def in_loops(self) -> Iterator[Statement]:
        """The statements of loops, and of the functions that those call."""
        called: set[int] = set()
        for id, body in self._roots.excerpt.functions.items():
            inside = body if id in called else [each for loop in self.loops(id) for each in loop]
            called.update(each.inputs[0] for each in inside if each.name == "FunctionCall")
            yield from inside

    def deciding(self) -> set[Node]:
        uses = (use for _, uses in self._roots.uses for use in uses)
        addresses = (id for use in uses for id in (use.pointer, *use.placed_by))
        return self.behind([*addresses, *self.conditions])

    def decides(self, statement: Statement, deciding: set[Node]) -> bool:
        """Whether what the statement reads goes into any of these nodes."""
        if statement.result and statement.name != "GroupAsyncCopy":
            return statement.result in deciding
        target = statement.inputs[statement.name == "GroupAsyncCopy"]
        return not deciding.isdisjoint(self.memory_of(target) - {MemoryKind.GLOBAL})

    def _memory_at(self, root: int) -> set[Node]:
        kind, type = self._roots.kind(root), self._values.type(root)
        if kind is RootKind.PRIVATE:
            return {MemoryKind.ESCAPED if root in self._roots.escaped else -root}
        if type.storage == "local":
            return {MemoryKind.LOCAL}
        if kind in (RootKind.MODULE, RootKind.NULL):
            return set()
        return self._possible & {_KINDS[space] for space in self._spaces.of(root)}

    def _link_values(self) -> None:
        sources, roots = self._sources, self._roots
        for each in roots.excerpt.statements:
            if self._values.type(each.result).form is Form.IMAGE:  # its size counts as data too
                sources[each.result].append(MemoryKind.GLOBAL)
            if each.name == "FunctionCall" and each.inputs[0] not in self._module.imports:
                sources[each.result] += roots.passed[each.inputs[0]]
            elif each.name == "FunctionParameter" and each.result in self._module.by_value:
                for memory in self.memory_of(each.result):
                    given = roots.passed[each.result]
                    sources[memory] += (node for id in given for node in self.memory_of(id))
            elif each.name == "FunctionParameter":
                sources[each.result] += roots.passed[each.result]
            elif each.result:
                sources[each.result] += each.inputs
                sources[each.result] += [MemoryKind.GLOBAL] * reads_unseen(each)
        for statement, uses in roots.uses:
            read = [node for use in uses if use.reads for node in self.memory_of(use.pointer)]
            if statement.result:
                sources[statement.result] += read
            for use in (each for each in uses if each.writes):
                for memory in self.memory_of(use.pointer) - {MemoryKind.GLOBAL}:
                    sources[memory] += (*statement.inputs, *read)

    def _conditions(self, blocks: Blocks) -> Iterator[int]:
        """Those of the branches that do more than to choose between values."""
        places = {label: at for at, label in enumerate(blocks.statements)}
        for label, block in blocks.statements.items():
            if block[-1].name not in BRANCHES:
                continue
            if not (between := self._until_they_meet(blocks, places, label)):
                yield block[-1].inputs[0]
            for phi in (e for at in between for e in blocks.statements[at] if e.name == "Phi"):
                self._sources[phi.result].append(block[-1].inputs[0])

    def _until_they_meet(self, blocks: Blocks, places: dict[int, int], label: int) -> list[int]:
        """The blocks after a branch, up to the one where its ways meet. There are none if a way
        has a loop, an access, a call or a barrier."""
        between, ahead = list[int](), set[int]()
        while len(between) < _MAX_BLOCKS:
            following = blocks.successors(blocks.statements[label][-1])
            if not following or any(places[each] <= places[label] for each in following):
                break
            ahead.update(following)
            ahead.remove(label := min(ahead, key=places.__getitem__))
            between.append(label)
            if not ahead:
                return between
            if not all(map(self._only_computes, blocks.statements[label][:-1])):
                break
        return []

    def _only_computes(self, statement: Statement) -> bool:
        is_call = statement.name.startswith(("FunctionCall", "Group", "Subgroup"))
        return bool(statement.result) and not is_call and id(statement) not in self._accesses


def reads_unseen(statement: Statement) -> bool:
    """Whether its result comes from global memory that no pointer of its own leads to."""
    return statement.name in ("MaskedGatherINTEL", *kinds.PIXEL_READS, *kinds.ESCAPES)
