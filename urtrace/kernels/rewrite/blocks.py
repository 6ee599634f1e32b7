"""Blocks: the statements of a function by their basic blocks, and the loops among those."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.graph import reached

BRANCHES = ("BranchConditional", "Switch")


class Blocks:
    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements: dict[int, list[Statement]] = {}  # by label, each after its dominators
        block: list[Statement] = []
        for each in statements:
            if each.name == "Label":
                block = self.statements[each.operands[0]] = []
            elif each.name != "FunctionEnd":
                block.append(each)
        self.predecessors: dict[int, list[int]] = defaultdict(list)
        for label, block in self.statements.items():
            for successor in self.successors(block[-1]):
                self.predecessors[successor].append(label)

    def successors(self, last: Statement) -> list[int]:
        """The value of a switch's case may look like a label, which only adds a successor."""
        targets = last.operands if last.name in ("Branch", *BRANCHES) else ()
        return [id for id in dict.fromkeys(targets) if id in self.statements]

    def guarded_by(self, branch: Statement) -> Iterator[Statement]:
        """The statements of the blocks that only this branch leads to."""
        for label in self.successors(branch):
            if len(self.predecessors[label]) == 1:
                yield from self.statements[label]

    def leading_to(self, is_wanted: Callable[[Statement], bool]) -> set[int]:
        """The labels of the blocks that have such a statement, and of all that lead to those."""
        having = (label for label, block in self.statements.items() if any(map(is_wanted, block)))
        return reached(having, self.predecessors.__getitem__)

    def loops(self) -> Iterator[set[int]]:
        """The labels of each loop that has one way in."""
        places = {label: at for at, label in enumerate(self.statements)}
        for header, at in places.items():
            loop: set[int] = set()
            for last in self.predecessors[header]:
                if places[last] >= at and all(
                    places[id] >= at for id in self._between(header, last)
                ):
                    loop |= self._between(header, last)
            if loop:
                yield loop

    def _between(self, header: int, last: int) -> set[int]:
        """The two, and the blocks that lead to the second without passing the first."""
        return reached([header, last], lambda at: () if at == header else self.predecessors[at])
