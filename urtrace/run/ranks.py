"""Ranks: running as one process of an MPI or Slurm job, whose ranks share their output folders."""

import os
import re
from pathlib import Path

from urtrace.trace.environment import RANK_VARIABLES

_SIZE_VARIABLES = (
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "SLURM_STEP_NUM_TASKS",
)


def own_rank() -> int | None:
    return _first_number(RANK_VARIABLES)


def is_one_of_many() -> bool:
    """Some launchers give no size. A batch script is Slurm's rank 0 as well, and is alone."""
    rank, size = own_rank(), job_size()
    if rank != 0:
        return rank is not None
    return size > 1 if size else _first_number(RANK_VARIABLES[:-1]) is not None


def job_size() -> int | None:
    """Slurm's count is ignored under another launcher, which may run inside one Slurm task."""
    is_slurms = _first_number(RANK_VARIABLES[:-1]) is None or "PMIX_RANK" in os.environ
    return _first_number(_SIZE_VARIABLES if is_slurms else _SIZE_VARIABLES[:-1])


def own_file(path: Path) -> Path:
    """report.json becomes report.rank3.json."""
    if not is_one_of_many() or not path.name:
        return path
    return path.with_name(f"{path.stem}.rank{own_rank()}{path.suffix}")


def trace_prefix(rank: int | None) -> str:
    """A rank's file is named for it, so that a rank can tell its own from the others'."""
    return "" if rank is None else f"rank{rank}-"


def rank_of(trace_file: Path) -> int | None:
    named = re.match(r"rank(\d+)-", trace_file.name)
    return int(named[1]) if named else None


def is_of_another_rank(trace_file: Path) -> bool:
    return rank_of(trace_file) is not None and own_rank() not in (None, rank_of(trace_file))


def _first_number(names: tuple[str, ...]) -> int | None:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isascii() and value.isdigit()), None)
