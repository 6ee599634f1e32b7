"""A shim's sources: the runtime and the OpenCL headers that it is made from."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from urtrace.api.model import OPENCL, UR
from urtrace.api.opencl.discover import NO_HEADERS, find_headers, header_files
from urtrace.api.ur.discover import find_runtime, names_runtime
from urtrace.api.ur.runtime import Runtime, has_header
from urtrace.terminal.errors import InputError


class Sources(NamedTuple):
    runtime: Runtime | None
    opencl_headers: Path | None  # the folder that holds CL/

    def headers(self) -> list[Path]:
        own = [self.runtime.header] if self.runtime else []
        return own + (header_files(self.opencl_headers) if self.opencl_headers else [])


def find_sources(
    command: Sequence[str] = (),
    prefix: Path | None = None,
    headers: Path | None = None,
    api: str | None = None,
) -> Sources:
    """With no `api`, either will do, unless the command or `prefix` names a runtime."""
    named = [headers] if headers else []
    is_for_opencl = headers and not has_header(headers) and (headers / "CL").is_dir()
    try:
        runtime = find_runtime(command, prefix, None if is_for_opencl else headers)
    except InputError as error:
        if prefix or api == UR or (headers and not is_for_opencl) or names_runtime(command):
            raise
        if not (opencl_headers := find_headers(*named)):
            missing = f"found no OpenCL headers. {NO_HEADERS}"
            raise InputError(missing if api else f"{missing} For SYCL, {error}") from error
        return Sources(None, opencl_headers)
    opencl_headers = find_headers(*named, runtime.header.parent)
    if api == OPENCL and not opencl_headers:
        raise InputError(f"found no OpenCL headers. {NO_HEADERS}")
    return Sources(runtime, opencl_headers)
