"""The site emitter: an emitter that knows the source lines of the statement that it rewrites."""

from urtrace.kernels.ir import Lines
from urtrace.kernels.probes import SITE_SIZE_SHIFT
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.values import Values


class SiteEmitter(Emitter):
    def __init__(self, builder: Builder, values: Values) -> None:
        super().__init__(builder)
        self._values = values
        self.caller = 0  # the function's parameter for its caller's line
        self.lines: Lines = ()

    def widened(self, integer: int) -> int:
        is_word = self._values.type_id(integer) == self.builder.word
        return integer if is_word else self.word("UConvert", integer)

    def line(self) -> int:
        """The current line's number. Inside SYCL's functions, that of the program's call."""
        return self.number(self.builder.lines.of(self.lines)) if self.lines else self.caller

    def site(self, size: int, flags: int) -> int:
        rest = size << SITE_SIZE_SHIFT | flags
        if self.lines:
            return self.number(rest | self.builder.lines.of(self.lines))
        return self.word("BitwiseOr", self.caller, self.number(rest)) if rest else self.caller
