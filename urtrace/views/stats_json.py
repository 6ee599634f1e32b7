"""A trace's totals as JSON. docs/reading.md lists the fields, which stay compatible."""

from collections.abc import Mapping
from typing import Any

import msgspec

from urtrace.check.verdict import Verdict
from urtrace.reports.json_report import finding_data
from urtrace.terminal.github_commands import escaped
from urtrace.views.stats_totals import Origin, Tally, Totals, by_total

Json = dict[str, Any]


def stats_json(totals: Totals, verdict: Verdict) -> str:
    functions = [
        {"function": name, **_times(tally), "failed": totals.failures[name]}
        for name, tally in by_total(totals.functions)
    ]
    kernels = [
        {
            "kernel": name,
            "launches": kernel.launches,
            "observed": _times(kernel.observed),
            "on_device": _times(kernel.on_device) if kernel.on_device.count else None,
        }
        for name, kernel in totals.kernels.items()
    ]
    copies = [
        {"direction": direction, "place": place, "count": each.count, "bytes": each.total}
        | {"smallest": each.smallest, "largest": each.largest}
        for direction, place, each in _placed(totals.copy_sites)
    ]
    usm = [
        {"kind": kind, "place": place, "count": t.count, "bytes": t.total, "peak": t.largest}
        for kind, place, t in _placed(totals.usm_sites)
    ]
    content = {
        "schema": 1,
        "complete": not verdict.gaps,
        "calls": sum(each.count for each in totals.functions.values()),
        "threads": totals.threads,
        "processes": totals.processes,
        "time_ns": totals.longest_process,
        "functions": functions,
        "kernels": kernels,
        "copies": copies,
        "usm": usm,
        "usm_peak": totals.usm_peak,
        "waits": _calls(totals.waits),
        "worker_waits": _times(totals.worker_waits),
        "builds": _calls(totals.builds),
        "advice": [finding_data(each) for each in verdict.findings],
    }
    return escaped(msgspec.json.format(msgspec.json.encode(content)).decode())


def _times(tally: Tally) -> Json:
    return {"count": tally.count, "time_ns": tally.total, "longest_ns": tally.largest}


def _calls(sites: Mapping[Origin, Tally]) -> list[Json]:
    return [{"function": name, "place": at, **_times(each)} for name, at, each in _placed(sites)]


def _placed(sites: Mapping[Origin, Tally]) -> list[tuple[str, Json | None, Tally]]:
    return [(what, at.as_data() if at else None, tally) for (what, at), tally in by_total(sites)]
