"""Control flow: the order of a function's blocks, its loops, and the guards on each path."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from urtrace.kernels.analysis.terms import (
    Guard,
    Guards,
    Node,
    Term,
    combine,
    conjunction,
    unknown_condition,
)
from urtrace.kernels.ir import Block, IrFunction

_MAX_BLOCKS, _MAX_EDGES_MERGED = 20_000, 32


class Flow:
    """`order` has each block after its predecessors, and each loop whole."""

    def __init__(self, function: IrFunction) -> None:
        if len(function.blocks) > _MAX_BLOCKS:
            raise ValueError("too many blocks")
        self.parameters = function.parameters
        self._blocks = {block.label: block for block in function.blocks}
        # By label: without the successors that repeat a loop, and the headers of its loops.
        self._successors: dict[int, list[int]] = defaultdict(list)
        self.loops: dict[int, set[int]] = defaultdict(set)
        # Empty if the function cannot be followed.
        self.order = self._ordered(function.blocks[0].label) if function.blocks else []

    def _ordered(self, entry: int) -> list[Block]:
        self._find_loops(entry)
        if self.loops[entry]:  # some loop has a second way in, and so no passes to count
            return []
        unmet = Counter(label for labels in self._successors.values() for label in labels)
        order, ready = [], [entry]
        while ready:
            order.append(self._blocks[block := ready.pop()])
            for label in self._successors[block]:
                unmet[label] -= 1
                if not unmet[label]:
                    ready.append(label)
            if self.loops[block]:
                ready.sort(key=lambda each: len(self.loops[each] & self.loops[block]))
        return order

    def _find_loops(self, entry: int) -> None:
        predecessors: dict[int, list[int]] = {entry: []}
        path, repeats = {entry: iter(self._blocks[entry].branches)}, []
        while path:
            source = next(reversed(path))
            _, target = next(path[source], (None, None))
            if target is None:
                del path[source]
            elif target in path:
                repeats.append((source, target))
            else:
                self._successors[source].append(target)
                if target not in predecessors:
                    path[target] = iter(self._blocks[target].branches)
                predecessors.setdefault(target, []).append(source)
        for source, header in repeats:
            predecessors[header].append(source)
        for source, header in repeats:
            self.loops[header].add(header)
            unseen = [source]
            while unseen:
                if header not in self.loops[block := unseen.pop()]:
                    self.loops[block].add(header)
                    unseen += predecessors[block]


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
    while 1 < len(left) <= _MAX_EDGES_MERGED:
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
    return under(any_path, True, first[:shared]) or first[:shared]


def under(condition: Term, holds: bool = True, guards: Guards = ()) -> Guards | None:
    """These guards and one for the condition, or None if that one never passes."""
    if type(condition) is int:
        return guards if bool(condition) == holds else None
    return (*guards, Guard(condition if type(condition) is Node else unknown_condition(), holds))
