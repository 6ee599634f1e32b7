"""A trace's totals as tables, for a person."""

from collections.abc import Iterable, Mapping, Sequence

from urtrace.check.verdict import Verdict
from urtrace.reports.finding_lines import finding_lines
from urtrace.reports.frame_lines import fitted_frame
from urtrace.terminal.names import short_name
from urtrace.terminal.screen import Terminal
from urtrace.terminal.text import counted, printable
from urtrace.terminal.units import duration, size
from urtrace.views.stats_totals import Name, Origin, Tally, Totals, by_total

Row = tuple[Sequence[str], str | Origin]  # the figures, and the row's name
_FIGURE_WIDTH, _MIN_NAME, _WIDTH_IN_PIPE = 8, 20, 240


def print_stats(totals: Totals, verdict: Verdict, terminal: Terminal, top: int) -> None:
    def rest(count: int) -> None:
        if top and count > top:
            terminal.add(terminal.paint("muted", f"  and {count - top:,} more"))

    def table(title: str, heads: Sequence[str], rows: Sequence[Row]) -> None:
        terminal.add_heading(title)
        if rows:
            _print_rows(terminal, [(heads[:-1], heads[-1]), *rows[: top or None]])
        rest(len(rows))

    called, copied = _sum(totals.functions.values()), _sum(totals.copies.values())
    terminal.add(
        f"{counted(called.count, 'call')} from {counted(totals.threads, 'thread')} "
        f"in {counted(totals.processes, 'process')}, over {duration(totals.longest_process)}"
    )
    table(
        f"Functions: {duration(called.total)} in calls",
        ("time", "calls", "mean", "longest", "failed", "function"),
        [
            ((*_times(tally), str(totals.failures[name] or "")), name)
            for name, tally in by_total(totals.functions)
        ],
    )
    table(*_kernels(totals))
    heads = ["bytes", "copies", "smallest", "mean", "largest"]
    title = f"Copies: {size(copied.total)} in {counted(copied.count, 'command')}"
    table(title, [*heads, "direction"], _copies(totals.copies))
    if any(frame for _, frame in totals.copy_sites):
        table("Copies by place", [*heads, "direction and place"], _copies(totals.copy_sites))
    heads = ["peak", "blocks", "in all"]
    title = f"USM: {size(totals.usm_peak)} at the peak{' in one process' * (totals.processes > 1)}"
    table(title, [*heads, "kind"], _usm(totals.usm_kinds))
    if totals.usm_sites:
        table("USM by place", [*heads, "kind and place"], _usm(totals.usm_sites))
    for title, sites in (("Waiting", totals.waits), ("Building programs", totals.builds)):
        table(
            f"{title}: {_in_calls(_sum(sites.values()))}",
            ("time", "calls", "mean", "longest", "function and place"),
            [(_times(tally), origin) for origin, tally in by_total(sites)],
        )
        if sites is totals.waits and totals.worker_waits.count:
            more = f"  and another {_in_calls(totals.worker_waits)} on the runtime's own threads"
            terminal.add(terminal.paint("muted", more))
    advice = verdict.findings
    terminal.add_heading(f"Advice: {counted(len(advice), 'finding') if advice else 'none'}")
    for number, finding in enumerate(advice[: top or None]):
        for line in (*[""] * bool(number), *finding_lines(finding, verdict, terminal.paint)):
            terminal.add(line)
    rest(len(advice))


def _kernels(totals: Totals) -> tuple[str, Sequence[str], list[Row]]:
    kernels = totals.kernels
    is_timed = any(kernel.on_device.count for kernel in kernels.values())
    times = {name: k.on_device if is_timed else k.observed for name, k in kernels.items()}
    rows: list[Row] = []
    for name, tally in by_total(times):
        total, _, mean, longest = _times(tally) if tally.count else "----"
        rows.append(((total, f"{kernels[name].launches:,}", mean, longest), name))
    title = f"Kernels: {sum(kernel.launches for kernel in kernels.values()):,} launched"
    basis = "on the device" if is_timed else "host-observed, until seen complete"
    title += f", {duration(_sum(times.values()).total)} {basis}" * bool(kernels)
    return title, ("time", "launches", "mean", "longest", "kernel"), rows


def _copies(tallies: Mapping[Name, Tally]) -> list[Row]:
    def figures(tally: Tally) -> Sequence[str]:
        total, mean = size(tally.total), size(tally.total // tally.count)
        return total, f"{tally.count:,}", size(tally.smallest), mean, size(tally.largest)

    return [(figures(tally), name) for name, tally in by_total(tallies)]


def _usm(tallies: Mapping[Name, Tally]) -> list[Row]:
    by_peak = sorted(tallies.items(), key=lambda item: -item[1].largest)
    return [((size(t.largest), f"{t.count:,}", size(t.total)), name) for name, t in by_peak]


def _times(tally: Tally) -> Sequence[str]:
    mean = tally.total // tally.count
    return duration(tally.total), f"{tally.count:,}", duration(mean), duration(tally.largest)


def _in_calls(tally: Tally) -> str:
    return f"{duration(tally.total)} in {counted(tally.count, 'call')}"


def _sum(tallies: Iterable[Tally]) -> Tally:
    whole = Tally()
    for tally in tallies:
        whole.absorb(tally)
    return whole


def _print_rows(terminal: Terminal, rows: Sequence[Row]) -> None:
    """The first row holds the columns' headings."""
    columns = zip(*(figures for figures, _ in rows), strict=True)
    widths = [max(_FIGURE_WIDTH, *map(len, column)) for column in columns]
    room = max((terminal.width or _WIDTH_IN_PIPE) - sum(widths) - len(widths) - 2, _MIN_NAME)
    for number, (figures, name) in enumerate(rows):
        line = "".join(f" {each:>{width}}" for each, width in zip(figures, widths, strict=True))
        line += f"  {_fitted(name, room)}"
        terminal.add_whole(line if number else terminal.paint("muted", line))


def _fitted(name: str | Origin, room: int) -> str:
    what, frame = (name, None) if isinstance(name, str) else name
    text = printable(what)
    if frame:
        text += f" at {fitted_frame(frame, room - len(text) - len(' at '))}"
    return short_name(text, room)
