"""An addr2line for machines that have none: prints what `addr2line -a -f -i -C -e FILE` would.

It runs as a program, since it reads all of a file's debug information into memory.
"""

import sys

from elftools.elf.elffile import ELFFile
from symbolic.debuginfo import Archive
from symbolic.symcache import SymCache

from urtrace.terminal.names import demangled


def main(path: str) -> None:
    with open(path, "rb") as file:
        first = next(ELFFile(file).iter_segments("PT_LOAD"))
    lines = SymCache.from_object(next(Archive.open(path).iter_objects()))
    for offset in (int(each, 16) for each in sys.stdin):
        print(f"{offset:#x}")
        for each in lines.lookup(offset - first["p_vaddr"]):
            print(demangled(each.symbol.encode()), f"{each.full_path}:{each.line}", sep="\n")


if __name__ == "__main__":
    main(sys.argv[-1])
