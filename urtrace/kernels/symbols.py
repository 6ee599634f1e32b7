"""Kernel symbols: a kernel's source and names, which are read only once a finding needs them."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import zstandard

from urtrace.kernels.analysis.walk import Modules
from urtrace.kernels.given_code import GivenCode
from urtrace.kernels.ir import SOURCE_FILE, Lines
from urtrace.kernels.spirv.module import SpirvModule


class SourceString(NamedTuple):
    """The OpenCL C that a program has given to the driver as strings."""

    data: bytes  # compressed
    options: bytes = b""

    @property
    def text(self) -> bytes:
        return _text_of(self.data)

    @property
    def name(self) -> str:
        """A file name, which is the same wherever the text is."""
        return f"kernel-{hashlib.sha256(self.text).hexdigest()[:8]}.cl"


@dataclass
class KernelSymbols:
    kernel: bytes = b""
    given: tuple[GivenCode, ...] = ()
    read_modules: Callable[[], Modules] = dict
    advise_on_lines: Callable[[], str] = str

    def parameter(self, index: int, offset: int = 0) -> str:
        """The name of a parameter, or of the pointer at this offset in it. Empty if it has none."""
        return self._parameters.get((index, offset), "")

    def source_at(self, lines: Lines) -> SourceString | None:
        """The source of the innermost line, if that was given as a string."""
        if not lines or lines[0].file != SOURCE_FILE:
            return None
        sources = [
            SourceString(each.data, each.build.options if each.build else b"")
            for each in self.given
            if each.form == "source"
        ]
        # Linked sources share one file name, so the function's definition tells them apart.
        name = re.escape(lines[0].function.encode())
        patterns = rb"\b%b\s*\([^;{]*\{" % name, name
        fitting = (
            each for pattern in patterns for each in sources if re.search(pattern, each.text)
        )
        return sources[0] if len(sources) == 1 else next(fitting, None)

    @property
    def is_built_from_source(self) -> bool:
        return any(each.form == "source" for each in self.given)

    @cached_property
    def how_to_get_lines(self) -> str:
        """Empty if the kernel's code has them."""
        with suppress(LookupError, ValueError):  # its debug information is malformed
            if any(not isinstance(each, SpirvModule) or each.has_lines for each in self._own()):
                return ""
        return self.advise_on_lines()

    @cached_property
    def _parameters(self) -> dict[tuple[int, int], str]:
        for module in self._own():
            with suppress(LookupError, ValueError):  # its debug information is malformed
                if isinstance(module, SpirvModule):
                    return module.variable_names.of_parameters(self.kernel)
        return {}

    def _own(self) -> list[object]:
        return [each for each in self.read_modules() if each.entry_point(self.kernel)]


@lru_cache(maxsize=8)
def _text_of(data: bytes) -> bytes:
    return zstandard.decompress(data).rstrip(b"\0")
