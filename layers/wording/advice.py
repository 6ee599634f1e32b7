"""Wording for advice, and the thresholds below which none is given."""

from collections.abc import Iterator

from urtrace.finding import Problem, Related
from urtrace.state.costs.kinds import Cost

LEAST_NANOSECONDS = 1_000_000


def advice(
    cost: Cost,
    message: str,
    help: str,
    *related: Related,
    python_help: str = "",
    subject: str = "",
    least_count: int = 3,
) -> Iterator[Problem]:
    """A problem for this cost, if it is frequent and slow enough. Its longest occurrence is left
    out of that test, since any call may be interrupted, and a first one may set something up."""
    if cost.count >= least_count and cost.nanoseconds - cost.longest >= LEAST_NANOSECONDS:
        yield Problem(
            message,
            help,
            list(related),
            location=cost.first,
            subject=subject,
            bytes=cost.bytes,
            python_help=python_help,
            count=cost.count,
            nanoseconds=cost.nanoseconds,
        )
