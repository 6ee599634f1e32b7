"""Times the checks of bounds on an NVIDIA GPU, beside those of compute-sanitizer."""

import contextlib
import tempfile
from pathlib import Path

import click
from measure import DEEP, compare

LAUNCHES, SLOW_LAUNCHES = 20, 1
MEMCHECK = ["compute-sanitizer", "--tool", "memcheck", "--log-file", "log"]


@click.command
@click.option("--rounds", default=3, show_default=True, help="Runs of each contender.")
@click.argument("program", type=click.Path(exists=True, resolve_path=True, path_type=Path))
def main(rounds: int, program: Path) -> None:
    """PROGRAM is kernels.cpp, built for CUDA with -O2 -g -DFOR_A_GPU."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for kernel in ("stream", "gather", "product", "histogram"):
            fast, slow = ([str(program), kernel, str(n)] for n in (LAUNCHES, SLOW_LAUNCHES))
            plain, ours, peer = (
                e.loop for e in compare(rounds, fast, DEEP + fast, MEMCHECK + slow)
            )
            print(
                f"{kernel}: plain {plain * 1e3:.2f} ms; deep {ours / plain:.2f}x; "
                f"memcheck {peer / plain:.1f}x, so deep is {peer / ours:.1f}x as fast",
                flush=True,
            )


if __name__ == "__main__":
    main()
