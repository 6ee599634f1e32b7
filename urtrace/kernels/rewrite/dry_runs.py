"""Dry runs: which kernels can run once more, ahead of the program's own, and leave no trace.

An instrumented kernel may round its floats in another way. So by default it only makes a dry run,
and the program's own kernel then computes the results.
"""

from collections.abc import Iterator

from urtrace.kernels.rewrite.blocks import Blocks
from urtrace.kernels.rewrite.dependence import Dependence, MemoryKind, Node, reads_unseen
from urtrace.kernels.rewrite.excerpt import Excerpt, Statement, is_printf
from urtrace.kernels.rewrite.graph import reached
from urtrace.kernels.rewrite.link import ASSERT_FAILED
from urtrace.kernels.rewrite.pointer_uses import PointerUse
from urtrace.kernels.rewrite.roots import RootKind, Roots, Slot
from urtrace.kernels.spirv import kinds
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import ENUMERANTS, OPCODES
from urtrace.kernels.types import Form

_VOLATILE = 0x1
_WRITES_UNSEEN = ("MaskedScatterINTEL", *kinds.ESCAPES)


def without_printing(statement: Statement) -> Statement:
    """The program's own kernel will print. A failed assertion still ends the dry run."""
    if is_printf(statement):
        return statement._replace(
            name="Undef", opcode=OPCODES["Undef"], operands=statement.operands[:2], inputs=()
        )
    return statement


def may_wait(module: SpirvModule, excerpt: Excerpt) -> bool:
    """Whether a work-item may wait for another group or for the host, and so would wait for ever
    in a dry run. It does if it tests an atomic or a volatile value in a loop, unless that loop
    retries a compare-and-swap."""
    statements, scopes = excerpt.statements, ENUMERANTS["Scope"]
    barriers = (each for each in statements if each.name == "ControlBarrier")
    if any(module.numbers.get(each.inputs[0]) == scopes["Device"] for each in barriers):
        return True
    has_fence = any(each.name == "MemoryBarrier" for each in statements)
    if not has_fence and not any(map(_is_poll, statements)):
        return False
    dependence = Dependence(Roots(module, excerpt))
    tested = dependence.behind(dependence.conditions) - set(_retried(excerpt, dependence))
    return any(
        each.result in tested
        and (_is_poll(each) or (has_fence and each.name == "Load"))
        and MemoryKind.GLOBAL in dependence.memory_of(each.inputs[0])
        for each in dependence.in_loops()
    )


def _is_poll(statement: Statement) -> bool:
    if statement.name == "Load":
        return any(mask & _VOLATILE for mask in statement.operands[3:4])
    return statement.name.startswith("Atomic") and bool(statement.result)


def _retried(excerpt: Excerpt, dependence: Dependence) -> Iterator[int]:
    """The results of the atomics in the retries of compare-and-swaps."""
    for loops in map(dependence.loops, excerpt.defined):
        retries = (each for each in loops if _is_retry(each, loops, dependence))
        yield from (each.result for loop in retries for each in loop if _is_poll(each))


def _is_retry(loop: list[Statement], loops: list[list[Statement]], dependence: Dependence) -> bool:
    """It has no inner loop, and compares with what it has just read from the same place."""
    own, polls = set(map(id, loop)), list(filter(_is_poll, loop))
    if any(len(each) < len(loop) and id(each[0]) in own for each in loops):
        return False
    swaps = [each for each in polls if each.name.startswith("AtomicCompareExchange")]
    if len(swaps) != 1 or any(each.name != "AtomicLoad" for each in polls if each is not swaps[0]):
        return False
    reads = (each.result for each in loop if each.name == "Load" or _is_poll(each))
    return not dependence.behind(swaps[0].inputs[-1:]).isdisjoint(reads)


class DryBounds:
    """What a kernel with inline checks must leave out to make a dry run, if it can make one."""

    def __init__(self, roots: Roots, dependence: Dependence) -> None:
        self._roots, self._dependence = roots, dependence
        self.deciding: set[Node] = dependence.deciding()
        self.left_out: set[int] = set()  # statements, by their `id()`
        self.written: set[Slot] = set()
        self.read_back: set[Slot] = set()
        self.is_possible = self._leave_out_writes() and self._find_reads()

    def _leave_out_writes(self) -> bool:
        unused = set() if MemoryKind.LOCAL in self.deciding else {MemoryKind.LOCAL}
        for statement, use in self._uses(writes=True):
            memory = self._dependence.memory_of(use.pointer)
            if memory <= {MemoryKind.GLOBAL, *unused} and statement.name != "GroupAsyncCopy":
                self.left_out.add(id(statement))
                if statement.result in self.deciding:
                    return False
            elif MemoryKind.GLOBAL in memory:
                return False
            self.written |= self._slots(use) if MemoryKind.GLOBAL in memory else set()
        for each in self._roots.excerpt.statements:
            if each.name == "ImageWrite" or is_printf(each) or self._is_assertion(each):
                self.left_out.add(id(each))
            elif each.name.startswith(_WRITES_UNSEEN) or self._hides_image(each):
                return False
        return True

    def _find_reads(self) -> bool:
        """False if a value that decides an address may be one that the dry run has left out."""
        late, excerpt = self._after_a_write(), self._roots.excerpt
        has_fence = any(each.name == "MemoryBarrier" for each in excerpt.statements)
        for statement, use in self._uses(writes=False):
            if MemoryKind.GLOBAL not in self._dependence.memory_of(use.pointer):
                continue
            if not self._dependence.decides(statement, self.deciding):
                continue
            if has_fence or _is_poll(statement):
                return False
            if id(statement) in late:
                if self._is_dynamic(use) or any(self._is_dynamic(e) for _, e in self._uses(True)):
                    return False
                self.read_back |= self._slots(use)
        unseen = (each for each in excerpt.statements if reads_unseen(each))
        return not any(each.result in self.deciding and id(each) in late for each in unseen)

    def _uses(self, writes: bool) -> Iterator[tuple[Statement, PointerUse]]:
        for statement, uses in self._roots.uses:
            yield from ((statement, e) for e in uses if (e.writes if writes else e.reads))

    def _slots(self, use: PointerUse) -> set[Slot]:
        slot_of = self._roots.slot_of
        return {slot_of[root] for root in self._roots.of(use.pointer) if root in slot_of}

    def _is_dynamic(self, use: PointerUse) -> bool:
        return RootKind.DYNAMIC in map(self._roots.kind, self._roots.of(use.pointer))

    def _is_assertion(self, statement: Statement) -> bool:
        imports = self._roots.module.imports
        return (
            statement.name == "FunctionCall" and imports.get(statement.inputs[0]) == ASSERT_FAILED
        )

    def _hides_image(self, statement: Statement) -> bool:
        """Whether it gives an image to code that may write it."""
        is_import = (
            statement.name == "FunctionCall" and statement.inputs[0] in self._roots.module.imports
        )
        forms = (self._roots.values.type(id).form for id in statement.inputs)
        return (is_import or not statement.name) and Form.IMAGE in forms

    def _after_a_write(self) -> set[int]:
        """The statements that may come after one that is left out."""
        excerpt, late, called_late = self._roots.excerpt, set[int](), set[int]()
        memory_of = self._dependence.memory_of
        local = {
            id(e) for e, use in self._uses(True) if MemoryKind.GLOBAL not in memory_of(use.pointer)
        }
        writes = self.left_out - local
        writers = excerpt.leading_to(lambda each: id(each) in writes)
        for function, body in excerpt.functions.items():
            calls = (each for each in body if each.name == "FunctionCall")
            firsts = writes | {id(each) for each in calls if each.inputs[0] in writers}
            blocks = self._dependence.blocks[function]
            for each in body if function in called_late else _following(blocks, firsts):
                late.add(id(each))
                called_late.update(each.inputs[: each.name == "FunctionCall"])
        return late


def _following(blocks: Blocks, firsts: set[int]) -> Iterator[Statement]:
    next_labels: list[int] = []
    for block in blocks.statements.values():
        if places := [at for at, each in enumerate(block) if id(each) in firsts]:
            yield from block[places[0] + 1 :]
            next_labels += blocks.successors(block[-1])
    for label in reached(next_labels, lambda each: blocks.successors(blocks.statements[each][-1])):
        yield from blocks.statements[label]
