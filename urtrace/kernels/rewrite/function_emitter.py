"""The function emitter: an emitter that knows its function's work-item, source lines and tags."""

from collections.abc import Iterable, Sequence

from urtrace.kernels.ir import Lines
from urtrace.kernels.probes import (
    PRIVATE_ORIGIN,
    SITE_SIZE_SHIFT,
    TAINT_PRIVATE,
    TAINT_UNDEFINED,
    TAINTED,
    Probe,
    SiteFlag,
)
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.tags import Tags
from urtrace.kernels.spirv.binary import Instruction

_UNDEFINED = TAINTED | TAINT_PRIVATE | TAINT_UNDEFINED


class FunctionEmitter(Emitter):
    def __init__(self, builder: Builder, tags: Tags) -> None:
        super().__init__(builder)
        self.tags = tags
        self.item = self.caller = 0  # the parameters for the work-item, and for the caller's line
        self.lines: Lines = ()  # of the statement that is being rewritten
        self.helpers: list[Instruction] = []  # functions that are to follow this one
        self._tags: dict[int, int] = {}
        self._temporaries: dict[tuple[int, int], int] = {}

    def tag(self, id: int) -> int:
        if self.tags.is_undefined(id):
            return self.number(_UNDEFINED | self.builder.line(self.lines))
        if self.tags.has(id):
            return self._tags[id]
        return self.number(PRIVATE_ORIGIN if self.tags.is_pointer(id) else 0)

    def set_tag(self, id: int, tag: int) -> None:
        self._tags[id] = tag

    def tag_constants(self, used: Iterable[int]) -> None:
        for id in filter(self.builder.module.declared.__contains__, dict.fromkeys(used)):
            if self.tags.has(id) and not self.tags.is_undefined(id):
                self._tags[id] = self.address(self.tags.root_of(id))

    def temporary(self, type: int, owner: int = 0) -> int:
        """A variable. Those that have no owner are shared, and so hold a value only briefly."""
        if (type, owner) not in self._temporaries:
            self._temporaries[type, owner] = self.variable(type)
        return self._temporaries[type, owner]

    def array(self, words: Sequence[int]) -> int:
        """The address of a temporary that holds them."""
        builder = self.builder
        array = self.temporary(builder.type("TypeArray", builder.word, self.number(len(words))))
        for index, word in enumerate(words):
            steps = array, self.zero, self.number(index)
            place = self.typed("InBoundsPtrAccessChain", builder.pointer_to(builder.word), *steps)
            self.add("Store", place, word)
        return self.address(array)

    def bits_of(self, handle: int) -> int:
        """The word that the driver uses for an opaque value, such as an image."""
        self.add("Store", bits := self.temporary(self.builder.word), self.zero)
        place = self.typed("Bitcast", self.builder.pointer_to(self.tags.type_id(handle)), bits)
        self.add("Store", place, handle)
        return self.word("Load", bits)

    def widened(self, integer: int) -> int:
        is_word = self.tags.type_id(integer) == self.builder.word
        return integer if is_word else self.word("UConvert", integer)

    def line(self) -> int:
        """The current line's number. Inside SYCL's functions, that of the program's call."""
        return self.number(self.builder.line(self.lines)) if self.lines else self.caller

    def site(self, size: int, flags: SiteFlag) -> int:
        rest = size << SITE_SIZE_SHIFT | flags
        if self.lines:
            return self.number(rest | self.builder.line(self.lines))
        return self.word("BitwiseOr", self.caller, self.number(rest)) if rest else self.caller

    def probe(self, which: Probe, **given: int) -> int:
        return super().probe(which, item=self.item, **given)

    def use(self, value: int, flags: SiteFlag = SiteFlag.READS) -> None:
        """Report the value if it is tainted, since it decides what the kernel does next."""
        if self.tags.has(value) and self.tag(value) != self.zero:
            self.probe(Probe.USE, site=self.site(0, flags), taint=self.tag(value))
