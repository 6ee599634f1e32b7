"""A baseline: today's findings, written as suppressions."""

from pathlib import Path

import msgspec
import yaml
from msgspec import structs

from urtrace.config import read_baseline
from urtrace.errors import InputError
from urtrace.suppression import Suppression
from urtrace.verdict import BASELINE_REASON, Verdict

_HEADING = "# Written by `urtrace --write-baseline`, which keeps a reason that you have edited.\n"


def entries_in(path: Path) -> tuple[Suppression, ...]:
    """Refuses a file that a baseline must not replace."""
    if not path.exists() or not path.stat().st_size:
        return ()
    entries: tuple[Suppression, ...] = read_baseline(path).values.get("suppressions", ())
    if any(entry.max_places is None for entry in entries):
        raise InputError(f"{path} has entries that are no baseline's. Name another file.")
    return entries


def render(verdict: Verdict, old: tuple[Suppression, ...]) -> bytes:
    former = {structs.replace(e, reason=BASELINE_REASON, max_places=None): e for e in old}
    # A run that stopped early says nothing about the findings that it did not reach.
    is_whole = verdict.calls and verdict.config.run_rules and not verdict.status
    entries = {} if is_whole else dict(former)
    for entry, places in verdict.new_entries.items():
        most = max(places, entries[entry].max_places or 0) if entry in entries else places
        entries[entry] = structs.replace(former.get(entry, entry), max_places=most)
    ordered = sorted(entries.values(), key=lambda e: (e.file or "", e.stack, repr(e)))
    content = {"suppressions": msgspec.json.decode(msgspec.json.encode(ordered))}
    text = yaml.safe_dump(
        content, sort_keys=False, default_flow_style=False, allow_unicode=True, width=1000
    )
    return (_HEADING + text).encode()
