"""Two handles own one native object, or a handle outlives the owner of the object that it wraps.

An owning handle destroys its native object with its last release. The rule is silent on the OpenCL
backend, where the program may hold references that urtrace has not seen. It is a note if the
program never asked which backend it has.

Bad:

    urQueueGetNativeHandle(queue, NULL, &native);
    properties.isNativeHandleOwned = true;
    urQueueCreateWithNativeHandle(native, context, device, &properties, &second);

Good:

    urQueueGetNativeHandle(queue, NULL, &native);
    properties.isNativeHandleOwned = false;
    urQueueCreateWithNativeHandle(native, context, device, &properties, &second);
"""

from collections.abc import Iterator

from urtrace.api.overlay import overlay
from urtrace.api.registry import APIS
from urtrace.effects.kinds import Import
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Orphaned
from urtrace.state.model import Object
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import phrase
from ..wording.history import life_of

rule = Rule("native-ownership", Severity.WARNING, __doc__)


@rule.on(Import)
def check_second_owner(imported: Import, state: State, call: Call) -> Iterator[Problem]:
    obj = state.objects.live.get(imported.handle)
    owner = state.natives.owner_of(imported.handle[0], imported.native)
    if imported.is_owned and owner and obj is not owner:
        yield from _problem(
            f"{obj} takes ownership of a native object that {owner} owns",
            f"{phrase(call, 'import_unowned', 'Do not pass ownership')}, or both will destroy it.",
            owner,
        )


@rule.on(Orphaned)
def check_use(orphaned: Orphaned, state: State, call: Call) -> Iterator[Problem]:
    yield from _problem(
        f"{orphaned.wrapper} wraps a native object that was destroyed with {orphaned.owner}",
        f"Keep {orphaned.owner} until the last use of {orphaned.wrapper}.",
        orphaned.owner,
    )


def _problem(message: str, help: str, owner: Object) -> Iterator[Problem]:
    if not (owner.backend in APIS and overlay(owner.backend).traits.counts_references):
        yield Problem(message, help, life_of(owner), None if owner.backend else Severity.NOTE)
