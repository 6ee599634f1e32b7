"""Being one rank of an MPI or Slurm job, whose other ranks share its folders."""

import os
import re
from pathlib import Path

# As in shim/native/process.c. Slurm's is last, since mpiexec may run inside one of its tasks.
RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "PALS_RANKID",
    "SLURM_PROCID",
)
_SIZE_VARIABLES = (
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "SLURM_STEP_NUM_TASKS",
)


def own_rank() -> int | None:
    return _first_number(RANK_VARIABLES)


def is_one_of_many() -> bool:
    """A batch script is Slurm's rank 0 as well, and is alone."""
    rank = own_rank()
    return rank is not None and (rank > 0 or (_first_number(_SIZE_VARIABLES) or 1) > 1)


def own_file(path: Path) -> Path:
    """report.json becomes report.rank3.json."""
    if not is_one_of_many() or not path.name:
        return path
    return path.with_name(f"{path.stem}.rank{own_rank()}{path.suffix}")


def trace_prefix(rank: int | None) -> str:
    """A rank's file is named for it, so that a rank can tell its own from the others'."""
    return "" if rank is None else f"rank{rank}-"


def is_of_another_rank(trace_file: Path) -> bool:
    named = re.match(r"rank(\d+)-", trace_file.name)
    return bool(named and own_rank() not in (None, int(named[1])))


def _first_number(names: tuple[str, ...]) -> int | None:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isascii() and value.isdigit()), None)
