"""Wording for advice, and what is too little to give any for."""

from collections.abc import Iterator

from urtrace.finding import Problem, Related
from urtrace.state.costs.kinds import Cost

LEAST_NANOSECONDS = 1_000_000


def advice(
    waste: Cost,
    message: str,
    help: str,
    *related: Related,
    python_help: str = "",
    subject: str = "",
    least_count: int = 3,
) -> Iterator[Problem]:
    """The longest occasion does not count towards the least time, since any call may be
    interrupted, and a first one may set something up."""
    if waste.count >= least_count and waste.nanoseconds - waste.longest >= LEAST_NANOSECONDS:
        yield Problem(
            message,
            help,
            list(related),
            location=waste.first,
            subject=subject,
            bytes=waste.bytes,
            python_help=python_help,
            count=waste.count,
            nanoseconds=waste.nanoseconds,
        )
