"""A trace's totals as tables, for a person."""

from collections.abc import Mapping, Sequence

from urtrace.check.verdict import Verdict
from urtrace.reports.call_lines import duration, fitted, frame_text
from urtrace.terminal.screen import Terminal
from urtrace.terminal.text import counted, printable
from urtrace.views.stats_totals import Origin, Tally, Totals

Row = Sequence[str]  # figures, and last a name
_SIZES = {"TiB": 1 << 40, "GiB": 1 << 30, "MiB": 1 << 20, "KiB": 1 << 10}
_FIGURE_WIDTH, _MIN_NAME, _WIDTH_IN_PIPE = 8, 20, 240


def print_stats(totals: Totals, verdict: Verdict, terminal: Terminal, top: int) -> None:
    def table(title: str, heads: Row, rows: Sequence[Row]) -> None:
        terminal.add("")
        terminal.add(terminal.paint("emphasis", title))
        if rows:
            _print_rows(terminal, heads, rows[: top or None])
        if top and len(rows) > top:
            terminal.add(terminal.paint("aside", f"  and {len(rows) - top:,} more"))

    processes = counted(verdict.processes, "process")
    terminal.add(
        f"{counted(verdict.calls, 'call')} from {counted(totals.threads, 'thread')} "
        f"in {processes}, over {duration(totals.longest_process)}"
    )
    table(
        f"Functions: {duration(_sum(totals.functions).total)} in calls",
        ("time", "calls", "mean", "longest", "failed", "function"),
        [
            (*_times(tally), str(totals.failures[name] or ""), name)
            for name, tally in _by_total(totals.functions)
        ],
    )
    table(*_kernels(totals))
    copied = _sum(totals.copies)
    table(
        f"Copies: {size(copied.total)} in {counted(copied.count, 'command')}",
        ("bytes", "copies", "mean", "largest", "direction"),
        [
            (size(t.total), f"{t.count:,}", size(t.total // t.count), size(t.largest), direction)
            for direction, t in _by_total(totals.copies)
        ],
    )
    heads = ("peak", "blocks", "in all")
    within = " in one process" * (verdict.processes > 1)
    table(
        f"USM: {size(totals.usm_peak)} at the peak{within}",
        (*heads, "kind"),
        _usm(totals.usm_kinds),
    )
    if totals.usm_sites:
        table("USM by place", (*heads, "kind and place"), _usm(_named(totals.usm_sites)))
    for title, sites in (("Waiting", totals.waits), ("Building programs", totals.builds)):
        whole = _sum(_named(sites))
        table(
            f"{title}: {duration(whole.total)} in {counted(whole.count, 'call')}",
            ("time", "calls", "mean", "longest", "function and place"),
            [(*_times(tally), name) for name, tally in _by_total(_named(sites))],
        )


def size(count: int) -> str:
    unit = next((unit for unit, least in _SIZES.items() if count >= least), None)
    return f"{count / _SIZES[unit]:.1f}{unit}" if unit else f"{count}B"


def _kernels(totals: Totals) -> tuple[str, Row, list[Row]]:
    kernels = totals.kernels
    launches = sum(kernel.launches for kernel in kernels.values())
    is_timed = any(kernel.on_device.count for kernel in kernels.values())
    times = {name: k.on_device if is_timed else k.observed for name, k in kernels.items()}
    basis = "on the device" if is_timed else "host-observed, until seen complete"
    rows: list[Row] = []
    for name, tally in _by_total(times):
        total, _, mean, longest = _times(tally) if tally.count else "----"
        rows.append((total, f"{kernels[name].launches:,}", mean, longest, name))
    title = f"Kernels: {launches:,} launched" + f", {duration(_sum(times).total)} {basis}" * bool(
        kernels
    )
    return title, ("time", "launches", "mean", "longest", "kernel"), rows


def _usm(tallies: Mapping[str, Tally]) -> list[Row]:
    by_peak = sorted(tallies.items(), key=lambda item: -item[1].largest)
    return [(size(t.largest), f"{t.count:,}", size(t.total), name) for name, t in by_peak]


def _times(tally: Tally) -> Row:
    mean = tally.total // tally.count
    return duration(tally.total), f"{tally.count:,}", duration(mean), duration(tally.largest)


def _named(sites: Mapping[Origin, Tally]) -> dict[str, Tally]:
    named: dict[str, Tally] = {}
    for (what, frame), tally in sites.items():
        name = f"{what} at {frame_text(frame)}" if frame else what
        named.setdefault(name, Tally()).absorb(tally)
    return named


def _by_total(tallies: Mapping[str, Tally]) -> list[tuple[str, Tally]]:
    return sorted(tallies.items(), key=lambda item: -item[1].total)


def _sum(tallies: Mapping[str, Tally]) -> Tally:
    whole = Tally()
    for tally in tallies.values():
        whole.absorb(tally)
    return whole


def _print_rows(terminal: Terminal, heads: Row, rows: Sequence[Row]) -> None:
    *columns, _ = zip(heads, *rows, strict=True)
    widths = [max(_FIGURE_WIDTH, *map(len, column)) for column in columns]
    room = max((terminal.width or _WIDTH_IN_PIPE) - sum(widths) - len(widths) - 2, _MIN_NAME)
    for row in (heads, *rows):
        figures = "".join(f" {figure:>{width}}" for figure, width in zip(row, widths, strict=False))
        line = f"{figures}  {fitted(printable(row[-1]), room)}"
        terminal.add_whole(terminal.paint("aside", line) if row is heads else line)
