"""A baseline: today's findings, written as suppressions."""

import contextlib
import fcntl
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec
import yaml
from msgspec import structs

from urtrace.check.verdict import BASELINE_REASON, Verdict
from urtrace.config.profiles import BASELINE_HEADING, has_baseline_heading, read_baseline
from urtrace.config.suppression import Suppression
from urtrace.files import outputs
from urtrace.files.paths import real_path
from urtrace.terminal.errors import InputError


def entries_in(path: Path) -> tuple[Suppression, ...]:
    """The entries of an existing baseline. Any other file is refused, so as not to replace it."""
    if not os.path.isfile(path) or outputs.is_stream(path) or not path.stat().st_size:
        return ()
    refusal = f"{path} holds something that is not a baseline. Name another file."
    try:
        values = read_baseline(path).values
    except InputError as error:
        if has_baseline_heading(path):
            raise
        raise InputError(f"{refusal} ({error})") from error
    entries: tuple[Suppression, ...] = values.get("suppressions", ())
    if not (values or has_baseline_heading(path)) or any(e.max_places is None for e in entries):
        raise InputError(refusal)
    return entries


def write_baseline(path: Path, verdict: Verdict) -> None:
    """The old entries are read now, since another process may have added to them."""
    outputs.prepare(path)
    with _locked(real_path(path).parent):
        outputs.write(path, _render(verdict, entries_in(path)))


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder, since the baseline gets replaced and a lock file would be left behind."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # some file systems have no locks
            descriptor = os.open(folder, os.O_RDONLY)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _render(verdict: Verdict, old: tuple[Suppression, ...]) -> bytes:
    former = {structs.replace(e, reason=BASELINE_REASON, max_places=None): e for e in old}
    entries = {bare: entry for bare, entry in former.items() if not verdict.has_judged(entry)}
    found = verdict.new_entries
    # A finding whose source file is missing is covered by an old entry that quotes its line.
    sourceless = {entry for entry in found if not entry.source}
    for bare, entry in former.items():
        if bare.source and (blind := structs.replace(bare, source=None)) in sourceless:
            entries[bare] = entry
            found[blind] -= entry.max_places or 0
    # An old entry for a whole launch passes its reason on to new ones for the kernel's lines.
    reasons = {(e.rule, e.call, e.stack): e.reason for e in old if not e.kernel}
    for entry, places in (+Counter(found)).items():
        most = max(places, entries[entry].max_places or 0) if entry in entries else places
        reason = reasons.get((entry.rule, entry.call, entry.stack)) if entry.kernel else None
        new = structs.replace(entry, reason=reason or entry.reason)
        entries[entry] = structs.replace(former.get(entry, new), max_places=most)
    ordered = sorted(entries.values(), key=lambda e: (e.file or "", e.stack, repr(e)))
    content = {"suppressions": msgspec.json.decode(msgspec.json.encode(ordered))}
    text = yaml.dump(
        content, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=1000
    )
    return f"{BASELINE_HEADING}\n{text}".encode()
