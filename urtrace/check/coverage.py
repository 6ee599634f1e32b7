"""Coverage: which of a run's kernels were checked inside, and whether those are enough."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from msgspec import structs

from urtrace.config.settings import Config
from urtrace.kernels.reasons import NOT_ASKED_FOR, Reason
from urtrace.state.kernel.tally import LaunchTally
from urtrace.state.samples import Samples
from urtrace.terminal.names import demangled
from urtrace.terminal.text import counted

_BY_DESIGN = {Reason.NOT_CPU, Reason.NOT_SAMPLED}  # the default profile does not try these
_UNNAMED = "<unnamed kernel>"
# A launch with any other reason was on a device that has checks, and was meant to be checked.
_EXCUSES = {*NOT_ASKED_FOR, Reason.NOT_CPU, Reason.NOT_RECORDED}


class LaunchedKernel(NamedTuple):
    name: str
    launches: int
    unchecked: dict[Reason, int]  # launches, the most first

    @property
    def checked(self) -> int:
        return self.launches - sum(self.unchecked.values())


@dataclass
class KernelCoverage:
    launches: Counter[tuple[str, Reason]] = field(default_factory=Counter)  # by the kernel's name
    cache_switches: set[str] = field(default_factory=set)
    samples: Samples | None = None  # None unless some process was sampled

    def add(self, tally: LaunchTally, are_judged: bool) -> None:
        """What the probes saw checks nothing unless rules judge it."""
        for (label, reason), count in tally.launches.items():
            reason = reason if are_judged or reason in NOT_ASKED_FOR else Reason.NOT_DEEP
            self.launches[demangled(label) if label else _UNNAMED, reason] += count
        self.cache_switches |= tally.cache_switches

    def add_samples(self, samples: Samples) -> None:
        both = map(structs.astuple, (self.samples or Samples(), samples))
        self.samples = Samples(*map(sum, zip(*both, strict=True)))

    def __iadd__(self, other: Self) -> Self:
        if other.samples:
            self.add_samples(other.samples)
        self.launches.update(other.launches)
        self.cache_switches |= other.cache_switches
        return self

    @property
    def reasons(self) -> set[Reason]:
        return {reason for _, reason in self.launches}

    @property
    def meant_to_check(self) -> set[Reason]:
        """The reasons of the launches that were to be checked inside."""
        return self.reasons - NOT_ASKED_FOR - (_BY_DESIGN if self.samples else set())

    @property
    def kernels(self) -> list[LaunchedKernel]:
        """In the order of their names."""
        by_name: dict[str, Counter[Reason]] = {}
        for (name, reason), count in sorted(self.launches.items()):
            by_name.setdefault(name, Counter())[reason] = count
        return [
            LaunchedKernel(name, each.total(), {why: n for why, n in each.most_common() if why})
            for name, each in by_name.items()
        ]

    @property
    def share(self) -> tuple[int, int]:
        """How many kernels were ever checked inside, and how many were launched."""
        checked = sum(reason is Reason.NONE for _, reason in self.launches)
        return checked, len({name for name, _ in self.launches})

    def shortfall(self, config: Config) -> str | None:
        """Why too few kernels were checked for the run to be complete, if so."""
        if Reason.STALE_VARIABLES in self.reasons:
            return Reason.STALE_VARIABLES.words
        (checked, launched), required = self.share, config.require_checked
        if required is not None:
            if not launched or 100 * checked / launched >= required:
                return None
            percent = math.floor(1000 * checked / launched) / 10
            return (
                f"{percent:g}% of the kernels were checked inside ({checked:,} of {launched:,}), "
                f"and --require-checked asks for {required:g}%"
            )
        if launched and self.samples and config.checks_kernels:
            return (
                "its launches were only sampled, since the trace was not made under --profile deep"
            )
        if checked or not config.run_rules or (self.samples and not config.deep):
            return None
        none = f"none of the {counted(launched, 'kernel')}" if launched > 1 else "no kernel"
        if self.reasons - _EXCUSES:
            return f"{none} could be checked inside. To accept that, pass --require-checked 0"
        if Reason.NOT_DEEP in self.reasons and config.checks_kernels:
            return f"{none} was checked inside, since the trace was not made under --profile deep"
        return None
