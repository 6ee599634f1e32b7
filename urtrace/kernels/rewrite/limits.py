"""Limits: the start and the size of each root's memory, and the device code that tests them.

A work-item keeps them in an array of words. All that uses it is inlined, so the driver's optimiser
turns the words into registers, and works out the tests' constants once for a whole group.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

from urtrace.kernels.probes import (
    SITE_ALIGNMENT_SHIFT,
    SITE_SIZE_SHIFT,
    SPACE_IS_AT_START,
    SPACE_IS_CERTAIN,
    SPACE_NAME_SHIFT,
    BoundedLaunch,
    PointerLimits,
    Probe,
    SpaceKind,
)
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.roots import RootKind, Roots, Slot
from urtrace.kernels.spirv.binary import Instruction

_INLINE = 0x1
_WORDS = len(PointerLimits._fields)
_MAX_DEFERRED = 256  # a site has the number of its limits in place of an alignment
_FAILED = -1, 0  # it stands for a slot, but is none
_LIKELY = 1000, 1  # the weights of a branch's two ways


class Candidates(NamedTuple):
    """The memory that an access may be meant for."""

    places: tuple[int, ...]  # of the limits of its pointer's roots
    is_dynamic: bool  # one of those roots is


class LimitsTable:
    """The array begins with the kernel's last argument."""

    head: type[tuple[int, ...]] = BoundedLaunch

    def __init__(self, builder: Builder, roots: Roots) -> None:
        self._builder, self._roots = builder, roots
        self._head = len(self.head.__annotations__)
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
        self._given_end = self.size  # the limits before this stay the same for a whole launch
        # A call takes up registers even if it is never made. So a test against those limits only
        # notes its site and its address here, if it fails. In a loop, that would cost even more.
        self._failed = self.place(_FAILED)
        self._deferred: dict[tuple[int, ...], int] = {}  # a number for the places of each such test

    @property
    def size(self) -> int:
        return self._head + _WORDS * len(self._places)

    @property
    def given_size(self) -> int:
        return self._head + _WORDS * len(self._roots.slots)

    def place(self, root: Slot | int) -> int:
        key = self._roots.slot_of.get(root, root) if isinstance(root, int) else root
        return self._places.setdefault(key, self.size)

    def address(self, code: Emitter, pointer: int, like: int = 0) -> int:
        """`like` has the pointer's type, if the pointer is none of the kernel's own."""
        return code.address(pointer)

    def word(self, code: Emitter, table: int, index: int) -> int:
        return code.typed("InBoundsPtrAccessChain", self.type, table, code.number(index))

    def store(self, code: Emitter, table: int, place: int, limits: Sequence[int]) -> None:
        for index, value in enumerate(limits, place):
            code.add("Store", self.word(code, table, index), value)

    def load(self, code: Emitter, table: int, place: int) -> PointerLimits:
        words = (self.word(code, table, place + index) for index in range(_WORDS))
        return PointerLimits(*(code.word("Load", each) for each in words))

    def set_to_variable(self, code: Emitter, table: int, variable: int) -> None:
        values = self._roots.values
        is_local, type = values.type(variable).storage == "local", values.pointee(variable)
        kind = (SpaceKind.LOCAL if is_local else SpaceKind.VARIABLE) | SPACE_IS_CERTAIN
        space = code.number(kind | self._builder.name(variable) << SPACE_NAME_SHIFT)
        size = code.number(type.size if type.is_laid_out else -1)
        self.store(code, table, self.place(variable), (self.address(code, variable), size, space))

    def look_up(self, code: Emitter, table: int, root: int) -> None:
        place = self.word(code, table, self.place(root))
        function = self._helper("look up", [self.type, self._builder.word], self._look_up)
        code.typed("FunctionCall", self._void, function, table, place, self.address(code, root))

    def check(
        self,
        code: Emitter,
        table: int,
        roots: frozenset[int],
        site: int,
        address: int,
        is_in_loop: bool,
    ) -> int:
        """Returns whether the access is certain to be wrong, or 0 if the shim is told at once."""
        places, _ = candidates = self._candidates(roots)
        is_given = not is_in_loop and all(each < self._given_end for each in places)
        if not is_given or (places not in self._deferred and len(self._deferred) == _MAX_DEFERRED):
            body = partial(self._check_now, candidates)
            function = self._helper(candidates, [self._builder.word] * 2, body)
            code.typed("FunctionCall", self._void, function, table, site, address)
            return 0
        number = self._deferred.setdefault(places, len(self._deferred))
        meant = [self.load(code, table, place) for place in places]
        is_inside = _any_holds(code, meant, site, address)
        marked = code.word("BitwiseOr", site, code.number(number << SITE_ALIGNMENT_SHIFT))
        for index, value in enumerate((marked, address), self._failed):
            word = self.word(code, table, index)
            code.add("Store", word, code.word("Select", is_inside, code.word("Load", word), value))
        if len(meant) > 1:
            return 0
        is_certain = code.has(meant[0].space, SPACE_IS_CERTAIN)
        return code.test("LogicalAnd", code.test("LogicalNot", is_inside), is_certain)

    def diverted(self, code: Emitter, table: int, is_wrong: int, pointer: int) -> int:
        """The pointer, or else one to memory of the shim's that does no harm."""
        spare = code.word("Load", self.word(code, table, BoundedLaunch._fields.index("spare")))
        type = self._roots.values.type_id(pointer)
        return code.typed(
            "Select", type, is_wrong, code.typed("ConvertUToPtr", type, spare), pointer
        )

    def report(self, code: Emitter, table: int) -> None:
        """At the end of a work-item, it tells the shim of its last failed test."""
        if not self._deferred:
            return
        site, address = (
            code.word("Load", self.word(code, table, self._failed + e)) for e in (0, 1)
        )
        end = _unless(code, code.test("IEqual", site, code.zero))
        number = code.word("ShiftRightLogical", site, code.number(SITE_ALIGNMENT_SHIFT))
        number = code.masked(number, _MAX_DEFERRED - 1)
        meant = PointerLimits(code.zero, code.zero, code.zero)
        for places, its_number in self._deferred.items():
            is_it = code.test("IEqual", number, code.number(its_number))
            meant = _either(code, is_it, self._nearest(code, table, places, address), meant)
        self._call_shim(code, table, meant, site, address)
        join(code, end)

    @property
    def _void(self) -> int:
        return self._builder.type("TypeVoid")

    def _candidates(self, roots: frozenset[int]) -> Candidates:
        places = tuple(sorted(set(map(self.place, roots))))
        return Candidates(places, RootKind.DYNAMIC in map(self._roots.kind, roots))

    def _load_head(self, code: Emitter, table: int) -> list[int]:
        return [code.word("Load", self.word(code, table, index)) for index in range(self._head)]

    def _helper(
        self, key: object, types: list[int], body: Callable[..., int | None], result: int = 0
    ) -> int:
        if key not in self._helpers:
            code, types, result = Emitter(self._builder), [self.type, *types], result or self._void
            signature = self._builder.type("TypeFunction", result, *types)
            self._helpers[key] = code.typed("Function", result, _INLINE, signature)
            parameters = [code.typed("FunctionParameter", type) for type in types]
            code.label()
            if value := body(code, *parameters):
                code.add("ReturnValue", value)
            else:
                code.add("Return")
            code.add("FunctionEnd")
            self.helpers += code.instructions
        return self._helpers[key]

    def _look_up(self, code: Emitter, table: int, place: int, pointer: int) -> None:
        found = PointerLimits(code.zero, code.zero, code.zero)
        for each in (self.load(code, table, at) for at in self._known):
            is_known = code.test("INotEqual", each.size, code.number(-1))
            fits = code.test("LogicalAnd", holds(code, each, pointer, code.number(1)), is_known)
            found = _either(code, fits, each, found)
        space = code.masked(found.space, ~SPACE_IS_AT_START)
        self.store(code, place, 0, found._replace(space=space))
        end = _unless(code, code.is_set(found.size))
        self.store(code, place, 0, self._find(code, table, pointer))
        join(code, end)

    def _find(self, code: Emitter, table: int, pointer: int) -> PointerLimits:
        entered = code.word("Load", self.word(code, table, BoundedLaunch._fields.index("entered")))
        start = code.probe(Probe.START, entered=entered, address=pointer)
        size = code.probe(Probe.SIZE, entered=entered, pointer=pointer)
        return PointerLimits(start, size, code.number(SpaceKind.USM))

    def _check_now(
        self, candidates: Candidates, code: Emitter, table: int, site: int, address: int
    ) -> None:
        ends = self._unless_inside(candidates, code, table, site, address)
        meant = self._nearest(code, table, candidates.places, address)
        self._call_shim(code, table, meant, site, address)
        for end in reversed(ends):
            join(code, end)

    def _unless_inside(
        self, candidates: Candidates, code: Emitter, table: int, site: int, address: int
    ) -> list[int]:
        """Begins a block for an access that fails its tests. Returns the label after each test."""
        places, is_dynamic = candidates
        # A dynamic pointer may lie outside the memory that it is used for, and in another.
        tried = [places, self._known] if is_dynamic and self._known else [places]
        ends = []
        for each in tried:
            meant = [self.load(code, table, place) for place in each]
            ends.append(_unless(code, _any_holds(code, meant, site, address)))
        return ends

    def _nearest(
        self, code: Emitter, table: int, places: Sequence[int], address: int
    ) -> PointerLimits:
        def nearer(one: PointerLimits, other: PointerLimits) -> PointerLimits:
            distances = (_distance(code, each, address) for each in (one, other))
            return _either(code, code.test("ULessThan", *distances), one, other)

        return reduce(nearer, (self.load(code, table, place) for place in places))

    def _call_shim(
        self, code: Emitter, table: int, meant: PointerLimits, site: int, address: int
    ) -> None:
        given = BoundedLaunch(*self._load_head(code, table))._asdict() | meant._asdict()
        del given["spare"]
        given |= zip("xyz", code.axes("GlobalInvocationId"), strict=True)
        # Intel's vectorizer makes a call even if no work-item needs it, but not inside a loop. So
        # this is a loop that ends on the probe's result, which is 0.
        again, after = code.builder.new_id(), code.builder.new_id()
        code.add("Branch", again)
        code.label(again)
        result = code.probe(Probe.OUTSIDE, **given, site=site, address=address)
        code.add("BranchConditional", code.is_set(result), again, after)
        code.label(after)


def _either(
    code: Emitter, condition: int, one: PointerLimits, other: PointerLimits
) -> PointerLimits:
    return PointerLimits(
        *(code.word("Select", condition, *e) for e in zip(one, other, strict=True))
    )


def _any_holds(code: Emitter, every: Sequence[PointerLimits], site: int, address: int) -> int:
    size = code.word("ShiftRightLogical", site, code.number(SITE_SIZE_SHIFT))
    tests = (holds(code, each, address, size) for each in every)
    return reduce(lambda one, other: code.test("LogicalOr", one, other), tests)


def holds(code: Emitter, limits: PointerLimits, address: int, size: int) -> int:
    """Only the last two steps differ among the work-items."""
    fits = code.test("ULessThanEqual", size, limits.size)
    starts = code.word("IAdd", code.word("ISub", limits.size, size), code.number(1))
    starts = code.word("Select", fits, starts, code.zero)
    return code.test("ULessThan", code.word("ISub", address, limits.start), starts)


def _distance(code: Emitter, limits: PointerLimits, address: int) -> int:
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


def join(code: Emitter, end: int) -> None:
    code.add("Branch", end)
    code.label(end)
