"""A shim's sources: the installation of each API that it is built for."""

import os

from urtrace.api.registry import APIS, INJECTED_APIS
from urtrace.api.support import ApiSupport, Installation, RunTarget
from urtrace.terminal.errors import InputError

Sources = dict[str, Installation]  # by API


def find_sources(target: RunTarget, required: str | None = None) -> Sources:
    """An API that is not installed is left out, unless it is required or there is no other."""
    found: Sources = {}
    errors = []
    for name, api in APIS.items():
        own = _target_for(api, target)
        near = filter(None, [target.headers, *(each.include for each in found.values())])
        try:
            found[name] = api.find(own, [*near])
        except InputError as error:
            if name == required or api.is_required(own):
                raise
            errors.append(f"For {api.title}, {error}")
    if not any(api.name in found for api in INJECTED_APIS):
        raise InputError(f"there is no API to trace. {' '.join(errors)}")
    return found


def _target_for(api: ApiSupport, target: RunTarget) -> RunTarget:
    """The target, without its --headers if that folder holds only other APIs' headers."""
    owners = [
        each
        for each in APIS.values()
        if target.headers and any(os.path.exists(target.headers / n) for n in each.header_names)
    ]
    return target._replace(headers=None) if owners and api not in owners else target
