"""The private loader: a copy that can run beside the original, in one process."""

import struct
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_D_TAG

from urtrace.terminal.errors import InputError

_NEIGHBOURS = "lib"


def copy_loader(loader: Path, target: Path, is_built_in: bool) -> None:
    """Write the copy, with three changes to its dynamic section.

    DT_SYMBOLIC replaces its soname, so that nothing else links to the copy and the copy
    calls its own functions. RTLD_DEEPBIND would do the second, but sanitized hosts refuse it.
    Its search path leads, through a link, to the original's folder.
    A copy of libsycl runs no finalizers. They would stop its loader before the program's SYCL ends.
    """
    image = bytearray(loader.read_bytes())
    search_path = f"$ORIGIN/{_NEIGHBOURS}\0".encode()
    with loader.open("rb") as file:
        elf = ELFFile(file)
        dynamic = elf.get_section_by_name(".dynamic")
        assert isinstance(dynamic, DynamicSection)
        strings = elf.get_section(dynamic["sh_link"])["sh_offset"]
        tags = {
            tag["d_tag"]: (dynamic["sh_offset"] + index * dynamic["sh_entsize"], tag["d_val"])
            for index, tag in enumerate(dynamic.iter_tags())
        }
    if "DT_SONAME" not in tags:
        raise InputError(f"{loader} has no soname. Link it with -Wl,-soname,libur_loader.so.0")

    entry, soname = tags["DT_SONAME"]
    struct.pack_into("=qQ", image, entry, ENUM_D_TAG["DT_SYMBOLIC"], 0)
    image[strings + soname : strings + soname + len(search_path)] = search_path  # which is shorter
    for name in tags.keys() & {"DT_RPATH", "DT_RUNPATH"}:
        entry, old_path = tags[name]
        if b"ORIGIN" in image[strings + old_path : image.index(0, strings + old_path)]:
            struct.pack_into("=qQ", image, entry, ENUM_D_TAG[name], soname)
    if is_built_in and "DT_FINI_ARRAYSZ" in tags:
        struct.pack_into("=qQ", image, tags["DT_FINI_ARRAYSZ"][0], ENUM_D_TAG["DT_FINI_ARRAYSZ"], 0)
    target.write_bytes(image)
    (target.parent / _NEIGHBOURS).symlink_to(loader.parent)
