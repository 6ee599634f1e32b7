"""The environment: the variables from which the shim takes its settings and its rank."""

from enum import IntFlag

from msgspec import Struct

# Slurm's is last, since mpiexec may run inside one of its tasks.
RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "PALS_RANKID",
    "SLURM_PROCID",
)


class DeepCheck(IntFlag):
    BOUNDS = 1
    UNWRITTEN = 2
    RACES = 4
    HOST = 8
    IN_KERNELS = BOUNDS | UNWRITTEN | RACES


class ShimSettings(Struct):
    """Each is passed as URTRACE_ and its name in capitals, unless it is off."""

    deep: int  # each `DeepCheck` that is on
    sample: bool  # those checks have a budget, and must not change the program's results
    shadow_mebibytes: int
    record_only: bool
    measure: bool  # for advice: uploads get digests, and frees are not quarantined
    guard: bool
    break_on_error: bool
    passes_faults: bool  # the debugger does not stop at a fault on a protected page
    fails_tests: bool  # a process of a CTest test gets its exit status from the checker
    device_times: bool
    redzone: int
    stack_depth: int
    fail: str  # the entries of --fail, with spaces between
    sub_group_size: int
    gpu: str  # its built-in name, or the path of its file

    def as_variables(self) -> dict[str, str]:
        values = {name: getattr(self, name) for name in self.__struct_fields__}
        return {
            f"URTRACE_{name.upper()}": value if isinstance(value, str) else str(int(value))
            for name, value in values.items()
            if value
        }
