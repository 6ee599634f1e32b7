"""A shim's sources: the installation of each API that it is built for."""

import os
from pathlib import Path

from urtrace.api.registry import APIS, INJECTED_APIS
from urtrace.api.support import ApiSupport, BackendOnlyError, Installation, RunTarget
from urtrace.terminal.errors import InputError
from urtrace.terminal.installing import install_command
from urtrace.terminal.text import say

Sources = dict[str, Installation]  # by API

_LEFT_OUT = "without-{}.txt"


def find_sources(target: RunTarget, required: str | None = None) -> Sources:
    """An API that is not installed is left out, unless it is required or there is no other."""
    found: Sources = {}
    errors: dict[ApiSupport, InputError] = {}
    near = [target.headers] if target.headers else []
    shortfall = None
    for name, api in APIS.items():
        own = _target_for(api, target)
        try:
            found[name] = api.find(own, near)
            near += filter(None, [found[name].include])
        except InputError as error:
            is_required = api.is_required(own)
            if isinstance(error, BackendOnlyError) and name != required:
                near += filter(None, [error.include])
                shortfall = error if is_required else None
            elif name == required or is_required:
                raise
            errors[api] = error
    if not any(api.name in found for api in INJECTED_APIS):
        raise _nothing_found(target, errors)
    if shortfall:
        say(str(shortfall))
    return found


def _nothing_found(target: RunTarget, errors: dict[ApiSupport, InputError]) -> InputError:
    """It speaks only of the API that the command uses, if that is known."""
    if error := next((e for api, e in errors.items() if api.is_linked(target.command)), None):
        return error
    apis = " or ".join(api.title for api in INJECTED_APIS)
    return InputError(
        f"there is no API to trace: found no headers of {apis}. "
        f"Run `{install_command('cpu')}`, or name your own with --runtime or --headers."
    )


def runtime_folders(sources: Sources) -> list[Path]:
    return [each.loader.parent for each in sources.values() if each.loader]


def leave_out(folder: Path, api: str, reason: BackendOnlyError) -> None:
    """Notes in a shim's folder that the shim has no part for one of its sources."""
    (folder / _LEFT_OUT.format(api)).write_bytes(os.fsencode(str(reason)))


def apis_in(shim: Path, sources: Sources, required: str | None = None) -> list[str]:
    """Those that the shim has a part for. The user is told of any other source."""
    notes = {name: shim.with_name(_LEFT_OUT.format(name)) for name in sources}
    reasons = {
        name: os.fsdecode(note.read_bytes()) for name, note in notes.items() if note.exists()
    }
    if required in reasons:
        raise InputError(reasons[required])
    for reason in reasons.values():
        say(reason)
    return [name for name in sources if name not in reasons]


def _target_for(api: ApiSupport, target: RunTarget) -> RunTarget:
    """The target, without its --headers if that folder holds only other APIs' headers."""
    owners = [
        each
        for each in APIS.values()
        if target.headers and any(os.path.exists(target.headers / n) for n in each.header_names)
    ]
    return target._replace(headers=None) if owners and api not in owners else target
