"""The suppression index: finds the entry that hides a finding, however many there are."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from os.path import basename

from urtrace.check.frames import Frames
from urtrace.config import suppression
from urtrace.config.suppression import NAMED_FRAMES, Suppression, functions_of, unspaced
from urtrace.finding import Finding

_PATTERN = re.compile(r"[*?\[]")
_ANY_SOURCE = None  # in the key of a finding whose source cannot be read
# A stack's first functions, a call, a file's name and a source line. Empty matches anything.
Key = tuple[tuple[str, ...], str, str, str | None]


class SuppressionIndex:
    def __init__(self, entries: Iterable[Suppression]) -> None:
        self.places: dict[Suppression, set[object]] = {}  # the lines that each used entry hides
        self._holders: defaultdict[object, list[Suppression]] = defaultdict(list)
        ordered = sorted(entries, key=lambda entry: bool(entry.stack))
        self._rank = {entry: rank for rank, entry in enumerate(ordered)}
        # The entries that can still hide another line, in the order of their ranks.
        self._by_key: defaultdict[Key, dict[Suppression, None]] = defaultdict(dict)
        for entry in ordered:
            for key in _keys_of(entry) if entry.max_places != 0 else ():
                self._by_key[key][entry] = None

    def find(self, finding: Finding, own: Frames) -> Suppression | None:
        """The first matching entry that already hides this line, or can hide one more."""
        lists = filter(None, map(self._by_key.get, _keys_for(finding, own)))
        holders = filter(self._rank.__contains__, self._holders.get(_place(finding, own), ()))
        rank = self._rank.__getitem__
        likely = heapq.merge(sorted(holders, key=rank), *lists, key=rank)
        return next((entry for entry in likely if entry.matches(finding, own)), None)

    def use(self, entry: Suppression, finding: Finding, own: Frames) -> None:
        places, place = self.places.setdefault(entry, set()), _place(finding, own)
        if place not in places:
            places.add(place)
            self._holders[place].append(entry)
            for key in _keys_of(entry) if len(places) == entry.max_places else ():
                del self._by_key[key][entry]


def _place(finding: Finding, own: Frames) -> object:
    """What counts against an entry's `max_places`. Each fault in a kernel counts separately."""
    host, site = tuple((frame.file, frame.line) for frame in own[:NAMED_FRAMES]), finding.site
    if not finding.is_in_kernel:
        return host
    return host, finding.rule, site.inner_frames, finding.subject


def _keys_of(entry: Suppression) -> Iterator[Key]:
    call, file = ("" if _PATTERN.search(text) else text for text in (entry.call, entry.file or ""))
    for source in (unspaced(entry.source or ""), _ANY_SOURCE):
        yield entry.stack[:NAMED_FRAMES], call, basename(file), source


def _keys_for(finding: Finding, own: Frames) -> Iterator[Key]:
    names, lines = functions_of(own[:NAMED_FRAMES]), [suppression.source_of(own)]
    lines += [suppression.kernel_source_of(finding)] if finding.site.inner_frames else []
    return product(
        [names[:length] for length in range(len(names) + 1)],
        ("", finding.site.function),
        {"", *(basename(frame.file or "") for frame in finding.site.frames)},
        {"", *map(unspaced, filter(None, lines))} if all(lines) else (_ANY_SOURCE,),
    )
