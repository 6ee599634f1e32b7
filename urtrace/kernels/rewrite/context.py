"""The context: what a probe is told within one function, such as the work-item and the tags."""

from collections.abc import Iterable

from urtrace.kernels.probes import PRIVATE_ORIGIN, SITE_SIZE_SHIFT, Probe, SiteFlag
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.tags import Tags


class Context:
    def __init__(self, builder: Builder, code: Emitter, tags: Tags) -> None:
        self._builder, self.code, self.tags = builder, code, tags
        self.item = self.caller = 0  # two of the function's parameters
        self._tags: dict[int, int] = {}
        self._temporaries: dict[tuple[int, int], int] = {}

    def tag(self, id: int) -> int:
        if self.tags.has(id):
            return self._tags[id]
        return self.code.number(PRIVATE_ORIGIN if self.tags.is_pointer(id) else 0)

    def set_tag(self, id: int, tag: int) -> None:
        self._tags[id] = tag

    def tag_constants(self, used: Iterable[int]) -> None:
        for id in dict.fromkeys(used):
            if id in self._builder.module.declared and self.tags.has(id):
                self._tags[id] = self.code.address(self.tags.root_of(id))

    def temporary(self, type: int, owner: int = 0) -> int:
        """A variable. Those that have no owner are shared, and so hold a value only briefly."""
        if (type, owner) not in self._temporaries:
            self._temporaries[type, owner] = self.code.variable(type)
        return self._temporaries[type, owner]

    def widened(self, integer: int) -> int:
        is_word = self.tags.type_id(integer) == self._builder.word
        return integer if is_word else self.code.word("UConvert", integer)

    def line(self, statement: Statement) -> int:
        """The number of its source line. Inside SYCL's functions, that of the program's call."""
        return (
            self.code.number(self._builder.line(statement.lines))
            if statement.lines
            else self.caller
        )

    def site(self, statement: Statement, size: int, flags: SiteFlag) -> int:
        code, rest = self.code, size << SITE_SIZE_SHIFT | flags
        if statement.lines:
            return code.number(rest | self._builder.line(statement.lines))
        return code.word("BitwiseOr", self.caller, code.number(rest))

    def probe(self, which: Probe, **given: int) -> int:
        return self.code.probe(which, item=self.item, **given)

    def use(self, statement: Statement, value: int) -> None:
        """Report the value if it is tainted, since it decides what the kernel does next."""
        if self.tags.has(value):
            self.probe(Probe.USE, site=self.line(statement), taint=self.tag(value))
