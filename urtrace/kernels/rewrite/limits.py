"""Limits: the start and the size of each root's memory, and the device code that tests them.

A work-item keeps them in an array of words. All that uses it is inlined, so the driver's optimiser
turns the words into registers, and works out the tests' constants once for a whole group.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from urtrace.kernels.probes import (
    SITE_SIZE_SHIFT,
    SPACE_IS_CERTAIN,
    BoundedLaunch,
    Limits,
    Probe,
    SpaceKind,
)
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.roots import RootKind, Roots, Slot
from urtrace.kernels.spirv.binary import Instruction

_INLINE = 0x1
_HEAD, _WORDS = len(BoundedLaunch._fields), len(Limits._fields)
_LIKELY = 1000, 1  # the weights of a branch's two ways


class LimitsTable:
    """The array begins with the kernel's last argument."""

    def __init__(self, builder: Builder, roots: Roots) -> None:
        self._builder, self._roots = builder, roots
        self._places: dict[Slot | int, int] = {}
        self.type = builder.pointer_to(builder.word)
        self.helpers: list[Instruction] = []  # the functions that the checks call
        self._helpers: dict[object, int] = {}
        variables = (id for id in roots.excerpt.variables if roots.kind(id) is RootKind.MODULE)
        self.arrays = [
            id
            for id in variables
            if id not in roots.module.imports and id not in roots.module.built_ins
        ]
        # A dynamic pointer is first compared with these, and only then does the shim look it up.
        self._known = [*map(self.place, roots.slots), *map(self.place, self.arrays)]

    @property
    def size(self) -> int:
        return _HEAD + _WORDS * len(self._places)

    @property
    def given_size(self) -> int:
        return _HEAD + _WORDS * len(self._roots.slots)

    def place(self, root: Slot | int) -> int:
        key = self._roots.slot_of.get(root, root) if isinstance(root, int) else root
        return self._places.setdefault(key, self.size)

    def word(self, code: Emitter, table: int, index: int) -> int:
        return code.typed("InBoundsPtrAccessChain", self.type, table, code.number(index))

    def store(self, code: Emitter, table: int, place: int, limits: Sequence[int]) -> None:
        for index, value in enumerate(limits, place):
            code.add("Store", self.word(code, table, index), value)

    def load(self, code: Emitter, table: int, place: int) -> Limits:
        words = (self.word(code, table, place + index) for index in range(_WORDS))
        return Limits(*(code.word("Load", each) for each in words))

    def set_to_variable(self, code: Emitter, table: int, variable: int) -> None:
        values = self._roots.values
        is_local, type = values.type(variable).storage == "local", values.pointee(variable)
        kind = code.number(SpaceKind.LOCAL if is_local else SpaceKind.VARIABLE)
        size = code.number(type.size if type.is_laid_out else -1)
        self.store(code, table, self.place(variable), (code.address(variable), size, kind))

    def look_up(self, code: Emitter, table: int, root: int) -> None:
        place = self.word(code, table, self.place(root))
        function = self._helper("look up", [self.type, self._builder.word], self._look_up)
        code.typed("FunctionCall", self._void, function, table, place, code.address(root))

    def check(
        self, code: Emitter, table: int, roots: frozenset[int], site: int, address: int
    ) -> None:
        places = tuple(sorted(set(map(self.place, roots))))
        is_dynamic = RootKind.DYNAMIC in map(self._roots.kind, roots)

        def body(code: Emitter, table: int, site: int, address: int) -> None:
            self._check(code, table, places, is_dynamic, site, address)

        function = self._helper((places, is_dynamic), [self._builder.word] * 2, body)
        code.typed("FunctionCall", self._void, function, table, site, address)

    @property
    def _void(self) -> int:
        return self._builder.type("TypeVoid")

    def _helper(self, key: object, types: list[int], body: Callable[..., None]) -> int:
        if key not in self._helpers:
            code, types = Emitter(self._builder), [self.type, *types]
            signature = self._builder.type("TypeFunction", self._void, *types)
            self._helpers[key] = code.typed("Function", self._void, _INLINE, signature)
            parameters = [code.typed("FunctionParameter", type) for type in types]
            code.label()
            body(code, *parameters)
            code.add("Return")
            code.add("FunctionEnd")
            self.helpers += code.instructions
        return self._helpers[key]

    def _look_up(self, code: Emitter, table: int, place: int, pointer: int) -> None:
        found = Limits(code.zero, code.zero, code.zero)
        for each in (self.load(code, table, at) for at in self._known):
            is_known = code.test("INotEqual", each.size, code.number(-1))
            fits = code.test("LogicalAnd", _holds(code, each, pointer, code.number(1)), is_known)
            found = Limits(*(code.word("Select", fits, *e) for e in zip(each, found, strict=True)))
        space = code.word("BitwiseAnd", found.space, code.number(~SPACE_IS_CERTAIN))
        self.store(code, place, 0, found._replace(space=space))
        end = _unless(code, code.is_set(found.size))
        entered = code.word("Load", self.word(code, table, BoundedLaunch._fields.index("entered")))
        start = code.probe(Probe.START, entered=entered, address=pointer)
        size = code.probe(Probe.SIZE, entered=entered, pointer=pointer)
        self.store(code, place, 0, (start, size, code.number(SpaceKind.USM)))
        _join(code, end)

    def _check(
        self,
        code: Emitter,
        table: int,
        places: Sequence[int],
        is_dynamic: bool,
        site: int,
        address: int,
    ) -> None:
        size = code.word("ShiftRightLogical", site, code.number(SITE_SIZE_SHIFT))

        def any_holds(every: Sequence[Limits]) -> int:
            tests = (_holds(code, each, address, size) for each in every)
            return reduce(lambda one, other: code.test("LogicalOr", one, other), tests)

        def nearer(one: Limits, other: Limits) -> Limits:
            is_nearer = code.test("ULessThan", *(_distance(code, e, address) for e in (one, other)))
            return Limits(
                *(code.word("Select", is_nearer, *e) for e in zip(one, other, strict=True))
            )

        meant = [self.load(code, table, place) for place in places]
        ends = [_unless(code, any_holds(meant))]
        if is_dynamic and self._known:  # a pointer may lie outside the memory that it is used for
            ends.append(_unless(code, any_holds([self.load(code, table, e) for e in self._known])))
        head = (code.word("Load", self.word(code, table, index)) for index in range(_HEAD))
        given = BoundedLaunch(*head)._asdict() | reduce(nearer, meant)._asdict()
        item = dict(zip("xyz", code.axes("GlobalInvocationId"), strict=True))
        code.probe(Probe.OUTSIDE, **given, site=site, address=address, **item)
        for end in reversed(ends):
            _join(code, end)


def _holds(code: Emitter, limits: Limits, address: int, size: int) -> int:
    """Only the last two steps differ among the work-items."""
    fits = code.test("ULessThanEqual", size, limits.size)
    starts = code.word("IAdd", code.word("ISub", limits.size, size), code.number(1))
    starts = code.word("Select", fits, starts, code.zero)
    return code.test("ULessThan", code.word("ISub", address, limits.start), starts)


def _distance(code: Emitter, limits: Limits, address: int) -> int:
    is_before = code.test("ULessThan", address, limits.start)
    past = code.word("ISub", address, code.word("IAdd", limits.start, limits.size))
    past = code.word("IAdd", past, code.number(1 << 8))  # it may begin just before the end
    return code.word("Select", is_before, code.word("ISub", limits.start, address), past)


def _unless(code: Emitter, condition: int) -> int:
    """Begins a block that runs only if the condition is false. Returns the label after it."""
    end, rare = code.builder.new_id(), code.builder.new_id()
    code.add("BranchConditional", condition, end, rare, *_LIKELY)
    code.label(rare)
    return end


def _join(code: Emitter, end: int) -> None:
    code.add("Branch", end)
    code.label(end)
