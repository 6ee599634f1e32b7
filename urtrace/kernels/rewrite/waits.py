"""Waits: the atomics that a loop repeats until another work-item has changed their memory.

Such a loop does nothing else, and each of its passes is like the last. The retry of a
compare-and-swap is none, since it tries again with the value that it has just read.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import chain

from urtrace.kernels.probes import Probe, SiteFlag
from urtrace.kernels.rewrite.atomics import only_reads
from urtrace.kernels.rewrite.blocks import BRANCHES, Blocks
from urtrace.kernels.rewrite.excerpt import Excerpt, Statement
from urtrace.kernels.rewrite.function_emitter import FunctionEmitter
from urtrace.kernels.rewrite.tags import Tags
from urtrace.kernels.rewrite.unset import LIFETIMES
from urtrace.kernels.spirv.module import SpirvModule

_MAX_STATEMENTS = 400  # of a loop that only waits
# To repeat one of these changes nothing more, where an addition would.
_LOCKS = ("AtomicExchange", "AtomicCompareExchange", "AtomicFlagTestAndSet", "AtomicOr")
_HARMLESS = ("Branch", *BRANCHES, *LIFETIMES, "MemoryBarrier")


def _takes_tickets(module: SpirvModule, statements: Sequence[Statement]) -> bool:
    """Whether an atomic may tell a work-item that others have begun, as a ticket or a lock does."""
    changes = {e.result for e in statements if _is_atomic(e) and not only_reads(module, e)}
    return any(not changes.isdisjoint(each.inputs) for each in statements)


class WaitProbes:
    """The probe looks at the last write. So it goes before an atomic that writes, which would
    replace that, and after one that only reads, when the write that it saw is certainly known."""

    def __init__(self, code: FunctionEmitter, blocks: Blocks, kernel: Excerpt) -> None:
        self._code, self._module, self._kernel = code, code.builder.module, kernel
        has_atomics = any(map(_is_atomic, chain(*blocks.statements.values())))
        loops = blocks.loops() if has_atomics else ()
        self._waits = {
            id for e in loops for id in _Loop(self._module, blocks, code.tags, e).waits()
        }

    def before(self, statement: Statement) -> None:
        if statement.result in self._waits and not only_reads(self._module, statement):
            self._probe(statement.inputs[0])

    def after(self, statement: Statement) -> None:
        if statement.result in self._waits and only_reads(self._module, statement):
            self._probe(statement.inputs[0])

    def _probe(self, pointer: int) -> None:
        code = self._code
        site = code.site(code.tags.pointee(pointer).size, SiteFlag.ATOMIC)
        tickets = code.number(_takes_tickets(self._module, self._kernel.statements))
        code.probe(Probe.SPIN, site=site, address=code.address(pointer), takes_tickets=tickets)


class _Loop:
    def __init__(self, module: SpirvModule, blocks: Blocks, tags: Tags, labels: set[int]) -> None:
        self._module, self._blocks, self._tags, self._labels = module, blocks, tags, labels
        self._statements = [each for label in labels for each in blocks.statements[label]]
        self._places = {
            each.result: (label, at)
            for label in labels
            for at, each in enumerate(blocks.statements[label])
            if each.result
        }

    def waits(self) -> set[int]:
        statements = self._statements
        if len(statements) > _MAX_STATEMENTS or not all(map(self._has_no_effect, statements)):
            return set()
        atomics = {each.result: each for each in statements if _is_atomic(each)}
        with suppress(CycleError):  # a value follows from its own last one, as a counter does
            tested = self._behind([each.inputs[0] for each in statements if each.name in BRANCHES])
            given = self._behind([id for each in atomics.values() for id in each.inputs])
            if tested >= atomics.keys() and not any(map(self._reads_shared_memory, given)):
                return set(atomics)
        return set()

    def _has_no_effect(self, statement: Statement) -> bool:
        if statement.name == "Store":
            return statement.inputs[0] in self._tags.variables
        if _is_atomic(statement):
            return statement.name.startswith(_LOCKS) or only_reads(self._module, statement)
        if statement.name == "FunctionCall":
            return b"BuiltIn" in self._module.imports.get(statement.inputs[0], b"")
        return bool(statement.result) or statement.name in _HARMLESS

    def _reads_shared_memory(self, id: int) -> bool:
        made = self._tags.definition(id)
        if not made or made.name != "Load":
            return bool(made and _is_atomic(made))
        return made.inputs[0] not in self._tags.variables.keys() | self._module.built_ins.keys()

    def _behind(self, ids: Sequence[int]) -> set[int]:
        """The values of the loop that these follow from. A cycle among them raises CycleError."""
        sources: dict[int, list[int]] = {}
        waiting = [id for id in ids if id in self._places]
        while waiting:
            if (id := waiting.pop()) not in sources:
                sources[id] = [each for each in self._sources(id) if each in self._places]
                waiting += sources[id]
        return set(TopologicalSorter(sources).static_order())

    def _sources(self, id: int) -> Iterator[int]:
        label, at = self._places[id]
        made = self._blocks.statements[label][at]
        yield from made.inputs
        if made.name == "Load" and (variable := self._tags.variables.get(made.inputs[0])):
            yield from self._last_stored(variable, label, at)

    def _last_stored(self, variable: int, label: int, end: int | None) -> Iterator[int]:
        """The values of the loop that the variable may hold at this place."""
        waiting, seen = [(label, end)], set[int]()
        while waiting:
            label, end = waiting.pop()
            stores = (each for each in self._blocks.statements[label][:end] if each.name == "Store")
            values = [e.inputs[1] for e in stores if self._tags.variables[e.inputs[0]] == variable]
            yield from values[-1:]
            earlier = set() if values else self._labels & {*self._blocks.predecessors[label]} - seen
            waiting += ((each, None) for each in earlier)
            seen |= earlier


def _is_atomic(statement: Statement) -> bool:
    return statement.name.startswith("Atomic")
