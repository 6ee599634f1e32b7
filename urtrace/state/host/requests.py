"""Protection requests: which pages and words the shim is to protect for a command's bytes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from urtrace.geometry.regions import Region
from urtrace.state.model import Allocation
from urtrace.trace.protocol import WATCHPOINTS, ProtectionKind, ProtectionRequest

PAGE = 4096
_WORD_SIZES = (8, 4, 2, 1)  # a watchpoint's start is a multiple of its size


class Coverage(NamedTuple):
    pages: list[ProtectionRequest]
    words: list[ProtectionRequest]  # the likeliest to be touched come first
    is_whole: bool


def coverage_of(regions: Iterable[Region], writes: bool, usm: Allocation | None = None) -> Coverage:
    """Only pages that lie wholly inside the regions are protected, since the host may use any other
    byte, even in a system call. The rest of a USM allocation's last page is unused."""
    kind = ProtectionKind.USM_PAGES if usm else ProtectionKind.PLAIN_PAGES
    pages, edges, is_whole = [], [], True
    for region in _joined(regions):
        start, end = region.start, region.end
        if usm:
            start, end = max(start, usm.start), min(end, usm.end)
        first, last = _up(start), _up(end) if usm and end == usm.end else _down(end)
        if region.width:
            is_whole = False
            edges += [range(start, min(start + region.width, end))]
            edges += [range(max(start, end - region.width), end)]
        elif first < last:
            pages.append(ProtectionRequest(kind, first, last, writes))
            edges += [range(start, first), range(last, end)]
        else:
            edges.append(range(start, end))
    edges = list(filter(None, edges))
    size = sum(map(len, edges))
    if size <= WATCHPOINTS * _WORD_SIZES[0]:
        words = [word for edge in edges for word in _words_in(edge)]
    else:
        words = [next(_words_in(edges[0])), _last_word(edges[-1])]
    words = list(dict.fromkeys([*words[:1], *words[-1:], *words]))[:WATCHPOINTS]
    watched = [ProtectionRequest(ProtectionKind.WATCHPOINT, w.start, w.stop, writes) for w in words]
    return Coverage(pages, watched, is_whole and sum(map(len, words)) == size)


def _joined(regions: Iterable[Region]) -> list[Region]:
    joined: list[Region] = []
    for region in sorted(regions, key=lambda each: (bool(each.width), each.start)):
        if joined and not region.width and region.start <= joined[-1].end:
            joined[-1] = Region(joined[-1].start, max(joined[-1].end, region.end))
        elif region.start < region.end:
            joined.append(region)
    return joined


def _words_in(edge: range) -> Iterator[range]:
    at = edge.start
    while at < edge.stop:
        size = next(size for size in _WORD_SIZES if not at % size and at + size <= edge.stop)
        yield range(at, at := at + size)


def _last_word(edge: range) -> range:
    size = next(size for size in _WORD_SIZES if not edge.stop % size and size <= len(edge))
    return range(edge.stop - size, edge.stop)


def _down(address: int) -> int:
    return address - address % PAGE


def _up(address: int) -> int:
    return _down(address + PAGE - 1)
