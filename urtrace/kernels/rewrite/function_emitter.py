"""The function emitter: an emitter that knows its function's work-item and tags."""

from collections.abc import Iterable, Sequence

from urtrace.kernels.probes import (
    PRIVATE_ORIGIN,
    TAINT_CAUSE_SHIFT,
    TAINT_DETAILS_SHIFT,
    TAINT_PRIVATE,
    TAINT_RESULT,
    TAINT_UNDEFINED,
    TAINTED,
    Probe,
    SiteFlag,
    TaintCause,
)
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.site_emitter import SiteEmitter
from urtrace.kernels.rewrite.tags import Tags
from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.spirv.names import ENUMERANTS
from urtrace.kernels.types import Form

_UNDEFINED = TAINTED | TAINT_PRIVATE | TAINT_UNDEFINED


class FunctionEmitter(SiteEmitter):
    def __init__(self, builder: Builder, tags: Tags) -> None:
        super().__init__(builder, tags)
        self.tags = tags
        self.item = 0  # the parameter for the work-item
        self.helpers: list[Instruction] = []  # functions that are to follow this one
        self._tags: dict[int, int] = {}
        self._temporaries: dict[tuple[int, int], int] = {}

    def tag(self, id: int) -> int:
        if self.tags.is_undefined(id):
            return self.number(_UNDEFINED | self.builder.lines.of(self.lines))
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

    def scope(self, given: int) -> int:
        """If it is the sub-group's, the probes need to know which work-items share one."""
        number = self.builder.module.numbers.get(given, 0)
        self.builder.needs_subgroup_size |= number >= ENUMERANTS["Scope"]["Subgroup"]
        return self.widened(given)

    def components(self, value: int) -> list[int]:
        """The bits of each component of a vector, or of a number. Halves become floats first."""
        builder, type = self.builder, self.tags.type(value)
        part, words = type.element or type, []
        own = builder.type("TypeFloat", 8 * part.size) if part.form is Form.FLOAT else 0
        own = own or builder.type("TypeInt", 8 * part.size, 0)
        for index in range(type.count or 1):
            id = self.typed("CompositeExtract", own, value, index) if type.count else value
            if part.form is Form.FLOAT:
                if part.size < 4:
                    id = self.typed("FConvert", builder.type("TypeFloat", 32), id)
                id = self.typed("Bitcast", builder.type("TypeInt", 8 * max(part.size, 4), 0), id)
            words.append(id if part.size == 8 else self.word("UConvert", id))
        return words

    def undefined_if(self, condition: int, cause: TaintCause, details: int = 0) -> int:
        """The taint of a result that this line leaves undefined, or else 0."""
        marks = self.number(TAINT_RESULT | cause << TAINT_CAUSE_SHIFT)
        taint = self.word("BitwiseOr", marks, self.line())
        if details:
            taint = self.word("BitwiseOr", taint, self.shifted(details, TAINT_DETAILS_SHIFT))
        return self.word("Select", condition, taint, self.zero)

    def probe(self, which: Probe, **given: int) -> int:
        return super().probe(which, item=self.item, **given)

    def use(self, value: int, flags: SiteFlag = SiteFlag.READS) -> None:
        """Report the value if it is tainted, since it decides what the kernel does next."""
        if self.tags.has(value) and self.tag(value) != self.zero:
            self.probe(Probe.USE, site=self.site(0, flags), taint=self.tag(value))
