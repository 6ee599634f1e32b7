"""The kernels that a run launched, as the console and the report files show them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from urtrace.check.coverage import KernelCoverage, LaunchedKernel
from urtrace.kernels.reasons import NOT_ASKED_FOR, Reason
from urtrace.terminal.names import short_name
from urtrace.terminal.text import Paint, counted

_NAME_LETTERS, _LINE_LETTERS, _MAX_LINES = 80, 96, 200
USE_A_CPU = "use the default profile on a CPU device"


class UncheckedKernels(NamedTuple):
    """The kernels that share a reason."""

    reason: Reason
    kernels: list[LaunchedKernel]
    remedy: str

    @property
    def heading(self) -> str:
        return f"{counted(len(self.kernels), 'kernel')} not checked inside: {self.reason.words}"

    def names(self, room: int | None = None) -> Iterator[str]:
        for kernel in self.kernels:
            name = short_name(kernel.name, room) if room else kernel.name
            count, launches = kernel.unchecked[self.reason], kernel.launches
            yield name if count == launches else f"{name} ({count:,} of {launches:,} launches)"


def kernels_data(coverage: KernelCoverage) -> list[dict[str, Any]]:
    return [
        {
            "name": kernel.name,
            "launches": kernel.launches,
            "checked": kernel.checked,
            "reason": "; ".join(reason.words for reason in kernel.unchecked) or None,
        }
        for kernel in coverage.kernels
    ]


def share_in_words(coverage: KernelCoverage) -> str:
    checked, launched = coverage.share
    words = f"{checked:,} of {counted(launched, 'kernel')} checked inside"
    if coverage.reasons == {Reason.TURNED_OFF}:
        return f"{words}, since deep_checks turns that off"
    if not coverage.meant_to_check and Reason.NOT_SAMPLED not in coverage.reasons:
        return f"{words}; for that, and for forgotten waits, {USE_A_CPU}"
    return words


def samples_in_words(coverage: KernelCoverage) -> str | None:
    """None if nothing was sampled."""
    parts, samples = [], coverage.samples
    if samples and samples.launches:
        launches = counted(sum(coverage.launches.values()), "launch")
        partly = f" ({samples.partial_launches:,} in part)" * bool(samples.partial_launches)
        parts.append(f"races and unwritten values in {samples.launches:,} of {launches}{partly}")
    if samples and samples.commands:
        commands = counted(samples.all_commands, "command")
        parts.append(f"the host's accesses at {samples.commands:,} of {commands}")
    return f"sampled {', and '.join(parts)}; --profile deep checks all" if parts else None


def unchecked_kernels(coverage: KernelCoverage) -> list[UncheckedKernels]:
    """The largest group first. A run that was not meant to check any kernel has none."""
    groups: dict[Reason, list[LaunchedKernel]] = {}
    for kernel in coverage.kernels if coverage.meant_to_check else ():
        for reason in filter(
            (coverage.meant_to_check | NOT_ASKED_FOR).__contains__, kernel.unchecked
        ):
            groups.setdefault(reason, []).append(kernel)
    ordered = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    return [UncheckedKernels(why, kernels, _remedy(why, coverage)) for why, kernels in ordered]


def kernel_sentences(coverage: KernelCoverage) -> Iterator[str]:
    """For report files: the share, and then each reason with its kernels' whole names."""
    if coverage.launches:
        yield share_in_words(coverage)
    yield from filter(None, [samples_in_words(coverage)])
    for group in unchecked_kernels(coverage):
        yield f"{group.heading}: {'; '.join(group.names())}. {group.remedy}"


def group_lines(group: UncheckedKernels, paint: Paint) -> Iterator[str]:
    """What the console shows below a group's heading."""
    rows: list[list[str]] = []
    for name in group.names(_NAME_LETTERS):
        if not rows or len("; ".join([*rows[-1], name])) > _LINE_LETTERS:
            rows.append([])
        rows[-1].append(name)
    yield from (f"    {'; '.join(row)}" for row in rows[:_MAX_LINES])
    if hidden := sum(map(len, rows[_MAX_LINES:])):
        yield f"    and {hidden:,} more: --report lists them all"
    yield f"  {paint('help', 'help')}: {group.remedy}"


def _remedy(reason: Reason, coverage: KernelCoverage) -> str:
    if reason is Reason.ONLY_A_BINARY and coverage.cache_switches:
        switches = " ".join(sorted(coverage.cache_switches))
        return f"{reason.remedy.removesuffix('.')} with {switches}."
    return reason.remedy
