"""Blame: whether a finding is in the program or in an installed package, and its help text."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import dropwhile

from urtrace.check.frames import frames_that_name, own_frames, package_frames, package_of
from urtrace.finding import Finding, Site

_OBJECT_NAME = re.compile(r"\w#\d")


def attributed(finding: Finding, own_packages: Collection[str]) -> Finding:
    """Split each of the finding's stacks into the program's own frames and the packages'."""
    site, *related = (_split(each, own_packages) for each in (finding.site, *finding.related))
    if site.kind == "host" and finding.rule != "crash":
        # An access inside a library that has no lines, such as oneMKL, is its caller's.
        site.stack = tuple(dropwhile(lambda frame: not frame.line, site.stack)) or site.stack
    shown = replace(finding, site=site, related=related)
    if site.package_stack:
        shown.package = package_of(frames_that_name(site.package_stack)[-1])
        if not shown.nanoseconds:  # lost time is the caller's to avoid
            shown.is_inner |= any(_is_same_call(site, each) for each in related)
        shown.help = _help_for(shown)
    return shown


def _split(site: Site, own_packages: Collection[str]) -> Site:
    own = own_frames(site.stack, own_packages)
    return replace(site, stack=own, package_stack=package_frames(site.stack, own))


def _is_same_call(site: Site, other: Site) -> bool:
    """Whether they are two places inside one function of a package, which one line has called."""
    inner = site.package_stack, other.package_stack
    entries = [[(f.file, f.function) for f in each[-1:] if f.line] for each in inner]
    return site.stack == other.stack and entries[0] == entries[1] != [] and inner[0] != inner[1]


def _help_for(finding: Finding) -> str:
    package = finding.package
    if finding.is_inner:
        return (
            f"This happens inside {package}, so tell its maintainers. "
            "A baseline accepts it for every caller."
        )
    if frames_that_name(finding.site.stack)[0].library is not None:
        return finding.help
    if finding.python_help or not _OBJECT_NAME.search(finding.help):
        return finding.python_help or finding.help
    return (
        f"{package} holds these objects for you. Check what this line gives it, "
        "and if that is right, tell its maintainers."
    )
