"""The C compiler: the system's, or else that of the `ziglang` package."""

import importlib.util
import os
import platform
import shlex
import shutil
from pathlib import Path

from urtrace.terminal.errors import InputError
from urtrace.terminal.installing import install_command


def find_compiler() -> list[str]:
    try:
        chosen = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise InputError(f"CC cannot be parsed: {error}. Set it to a compiler.") from error
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"], *_zig()]:
        if found := shutil.which(command[0]):
            return [os.path.abspath(found), *command[1:]] if os.sep in command[0] else command
    cause = f"CC names {chosen[0]}, which does not exist" if chosen else "there is none on PATH"
    raise InputError(
        f"building the shim needs a C compiler, and {cause}. "
        f"Run `{install_command('compiler')}`, or set CC to a compiler."
    )


def _zig() -> list[list[str]]:
    """With a -target, Zig uses its own headers, and no instructions special to this processor."""
    if not (package := importlib.util.find_spec("ziglang")) or not package.origin:
        return []
    target = f"{platform.machine()}-linux-gnu.{platform.libc_ver()[1]}"
    zig = str(Path(package.origin).with_name("zig"))
    # By default it would first build a sanitizer's runtime, which takes half a minute.
    return [[zig, "cc", "-target", target, "-fno-sanitize=undefined"]]
