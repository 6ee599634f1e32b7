"""Roots: the argument or the variable that each pointer of a kernel is derived from.

A pointer that is loaded from memory, or made of an integer, is a root of its own. Which memory that
one points to is known only as the kernel runs, so it is called dynamic.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto

from urtrace.kernels.rewrite.excerpt import Excerpt, Statement, parameters_of
from urtrace.kernels.rewrite.graph import reached
from urtrace.kernels.rewrite.pointer_uses import pointer_uses
from urtrace.kernels.rewrite.unset import LIFETIMES
from urtrace.kernels.rewrite.values import Values
from urtrace.kernels.spirv import kinds
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.types import Form

_MAX_ROOTS = 8  # a pointer that may have more is dynamic
_MAX_SLOTS = 64  # the pointers inside arguments beyond these are dynamic
_COMPARISONS = ("PtrEqual", "PtrNotEqual", "IEqual", "INotEqual")
Slot = tuple[int, int]  # an argument's index, and an offset in that argument


class RootKind(Enum):
    SLOT = auto()  # a pointer that the kernel is given
    PRIVATE = auto()  # a variable, or a parameter that is passed by value
    MODULE = auto()  # a local array, or a constant one
    DYNAMIC = auto()
    NULL = auto()


class Roots:
    def __init__(self, module: SpirvModule, excerpt: Excerpt) -> None:
        self.module, self.excerpt = module, excerpt
        self.values = values = Values(module, excerpt.statements)
        statements = excerpt.statements
        self.uses = [(e, uses) for e in statements if (uses := pointer_uses(module, values, e))]
        # What is passed to each parameter, or returned by each function.
        self.passed: dict[int, list[int]] = defaultdict(list)
        self._follow_calls()
        self.slots: dict[Slot, int] = {}  # the parameter that holds each
        self.slot_of: dict[int, Slot] = {}  # by root
        self._find_slots()
        self._stored: dict[int, list[int]] = defaultdict(list)  # by variable
        for each in statements:
            if each.name == "Store" and each.inputs[0] in values.variables:
                self._stored[values.variables[each.inputs[0]]].append(each.inputs[1])
        pointers = (e for e in statements if e.name != "Function" and values.is_pointer(e.result))
        self._sources = {each.result: self._sources_of(each) for each in pointers}
        self._roots: dict[int, frozenset[int]] = {}
        self._indexed: set[int] = set()
        self.escaped: set[int] = set()  # the roots that a dynamic pointer may be derived from
        self.lost: set[int] = set()  # of those, the ones that may be behind any such pointer
        self.merged: dict[
            int, list[int]
        ] = {}  # the sources of each pointer that had too many roots
        self._solve()

    def of(self, pointer: int) -> frozenset[int]:
        if pointer in self.module.declared:
            return frozenset([self.values.root_of(pointer)])
        return self._roots.get(pointer) or frozenset([pointer])

    def behind(self, pointers: Iterable[int]) -> set[int]:
        """Their roots, where each merged pointer gives way to the roots of its sources."""

        def roots_of(ids: Iterable[int]) -> list[int]:
            return [root for id in ids for root in self.of(id)]

        found = reached(roots_of(pointers), lambda root: roots_of(self.merged.get(root, ())))
        return found - self.merged.keys()

    def kind(self, root: int) -> RootKind:
        if root in self.slot_of:
            return RootKind.SLOT
        if made := self.values.definition(root):
            is_private = made.name == "Variable" or root in self.module.by_value
            return RootKind.PRIVATE if is_private else RootKind.DYNAMIC
        name = self.module.declared[root][0]
        if name in ("Undef", "ConstantNull"):
            return RootKind.NULL
        return RootKind.MODULE if name == "Variable" else RootKind.DYNAMIC

    def written_slots(self) -> set[Slot] | None:
        """None if the kernel may write global memory through a dynamic pointer too."""
        pointers = (use.pointer for _, uses in self.uses for use in uses if use.writes)
        written = {root for pointer in pointers for root in self.of(pointer)}
        dynamic = (root for root in written if self.kind(root) is RootKind.DYNAMIC)
        if any(self.values.type(root).storage not in ("private", "local") for root in dynamic):
            return None
        return {self.slot_of[root] for root in written if root in self.slot_of}

    def is_indexed(self, pointer: int) -> bool:
        """Whether its distance from its root may differ from time to time."""
        return pointer in self._indexed

    def place_of(self, pointer: int) -> tuple[int, int]:
        """The pointer that this one lies at a constant distance from, and that distance."""
        offset, numbers = 0, self.module.numbers
        while (made := self.values.definition(pointer)) and self._is_offset(made):
            if not all(id in numbers and id not in self.module.spec_ids for id in made.inputs[1:]):
                break
            pointer, *indexes = made.inputs
            steps, pointee = [numbers[id] for id in indexes], self.values.pointee(pointer)
            if "PtrAccessChain" in made.name:
                offset += steps.pop(0) * pointee.size
            offset += pointee.offset_of(steps) if pointee.is_composite else 0
        return pointer, offset

    def _follow_calls(self) -> None:
        functions = self.excerpt.functions
        parameters = {id: parameters_of(body) for id, body in functions.items()}
        for id, body in functions.items():
            for each in body:
                if each.name == "ReturnValue":
                    self.passed[id].append(each.inputs[0])
                elif each.name == "FunctionCall":
                    callee, *arguments = each.inputs
                    for parameter, argument in zip(parameters[callee], arguments, strict=True):
                        self.passed[parameter.result].append(argument)

    def _find_slots(self) -> None:
        unchanged = {}
        for index, id in enumerate(each.result for each in self.excerpt.parameters):
            if id in self.module.by_value:
                leaves = self.values.pointee(id).leaves
                offsets = [at for at, leaf in leaves if leaf.form is Form.POINTER]
                room = max(_MAX_SLOTS - len(self.slots), 0)
                self.slots |= {(index, at): id for at in offsets[:room]}
                unchanged[id] = index
            elif self.values.is_pointer(id) and self.values.type(id).storage != "private":
                self.slots[index, 0], self.slot_of[id] = id, (index, 0)
        for each in self.excerpt.statements if unchanged else ():
            if each.name != "Load" and each.name not in LIFETIMES and not self._is_offset(each):
                for id in each.inputs[:1] if each.name.startswith("CopyMemory") else each.inputs:
                    unchanged.pop(self._base_of(id), None)
        for each in self.excerpt.statements if unchanged else ():
            if each.name == "Load" and self.values.is_pointer(each.result):
                base, offset = self.place_of(each.inputs[0])
                if (slot := (unchanged.get(base, -1), offset)) in self.slots:
                    self.slot_of[each.result] = slot

    def _base_of(self, pointer: int) -> int:
        while (made := self.values.definition(pointer)) and self._is_offset(made):
            pointer = made.inputs[0]
        return pointer

    def _is_offset(self, statement: Statement) -> bool:
        name, values = statement.name, self.values
        is_moved = "AccessChain" in name or name in kinds.IDENTITIES
        return is_moved and all(map(values.is_pointer, (statement.result, statement.inputs[0])))

    def _sources_of(self, statement: Statement) -> list[int]:
        """The pointers that this one may be derived from. A root has none."""
        name, inputs, variables = statement.name, statement.inputs, self.values.variables
        if self._is_offset(statement):
            return [inputs[0]]
        if name in ("Phi", "Select"):
            return list(inputs[::2] if name == "Phi" else inputs[1:])
        if name == "Load" and inputs[0] in variables:
            return self._stored[variables[inputs[0]]]
        if name == "FunctionParameter" and statement.result not in self.module.by_value:
            return self.passed[statement.result]
        return self.passed[inputs[0]] if name == "FunctionCall" else []

    def _solve(self) -> None:
        while True:
            self._propagate()
            if not (unsure := list(filter(self._must_be_dynamic, self._sources))):
                break
            for id in unsure:
                self.merged[id], self._sources[id] = self._sources[id], []
        lost = (id for each in self.excerpt.statements for id in self._lost_by(each))
        self.lost = self.behind(lost)
        self.escaped = self.lost | self.behind(id for each in self.merged.values() for id in each)

    def _propagate(self) -> None:
        self._roots = {id: frozenset(() if e else [id]) for id, e in self._sources.items()}
        self._indexed = {id for id in self._sources if self._has_index(id)}
        derived: dict[int, list[int]] = defaultdict(list)
        for id, sources in self._sources.items():
            for source in sources:
                derived[source].append(id)
        waiting = [id for id in derived if not self._sources.get(id)] + list(self._indexed)
        while waiting:
            source = waiting.pop()
            roots = self._roots[source] if source in self._roots else self.of(source)
            for id in derived[source]:
                is_new = source in self._indexed and id not in self._indexed
                if is_new:
                    self._indexed.add(id)
                if not roots <= self._roots[id] and len(self._roots[id]) <= _MAX_ROOTS:
                    self._roots[id], is_new = self._roots[id] | roots, True
                waiting += [id] * is_new

    def _has_index(self, pointer: int) -> bool:
        made = self.values.definition(pointer)
        if made and "AccessChain" in made.name:
            return not all(id in self.module.numbers for id in made.inputs[1:])
        return bool(made and made.name == "Phi")

    def _must_be_dynamic(self, pointer: int) -> bool:
        """A dynamic root has the limits of its latest value. So it can stand only for pointers
        that are certain to be derived from that value."""
        made, roots = self.values.definition(pointer), self._roots[pointer]
        if not made or not self._sources[pointer] or self._is_offset(made):
            return False
        may_be_older = len(roots) > 1 or made.name in ("Load", "FunctionCall")
        is_dynamic = any(self.kind(root) is RootKind.DYNAMIC for root in roots)
        return not 0 < len(roots) <= _MAX_ROOTS or (is_dynamic and may_be_older)

    def _lost_by(self, statement: Statement) -> list[int]:
        """The pointers that it turns into values that are not followed."""
        name, inputs = statement.name, statement.inputs
        if name == "Store" or name.startswith("Atomic"):
            inputs = () if inputs[0] in self.values.variables else inputs[1:]
        elif name == "FunctionCall":
            inputs = inputs if inputs[0] in self.module.imports else ()
        elif (
            self._sources.get(statement.result)
            or name in ("Load", "ReturnValue", "ExtInst", *LIFETIMES, *_COMPARISONS)
            or name.startswith("CopyMemory")
        ):
            return []
        return list(filter(self.values.is_pointer, inputs))
