"""The commands that calls submit, found from their parameters."""

from collections.abc import Iterator
from typing import Any

from urtrace.api.model import Api, Field, Function, index_of
from urtrace.api.overlay import Meaning
from urtrace.effects.kinds import Accept, Argument, Effect, Submit
from urtrace.effects.operands import Extractor, Getter, Values, getter_of


def submission(api: Api, function: Function, meaning: Meaning) -> Iterator[Extractor]:
    """Nothing, or else the extractors for a command's ENTER and for its EXIT."""
    names = [param.name for param in function.params]
    is_enqueued = "hQueue" in names and "phEvent" in names
    if not (is_enqueued or "pSyncPoint" in names or meaning.command):
        return

    def get(*choices: str) -> Getter:
        name = next((name for name in choices if name in names), None)
        return getter_of(api, function.params, name) if name else lambda values: None

    role = meaning.command or "command"
    queue, recording = get("hQueue"), get() if is_enqueued else get("hCommandBuffer")
    events, sync_points = get("phEventWaitList"), get("pSyncPointWaitList")
    blocking = get(*(name for name in names if name.startswith("blocking")))
    event, sync_point, command = get("phEvent"), get("pSyncPoint"), get("phCommand")
    is_immediate = not is_enqueued and "pSyncPoint" not in names

    def submit(values: Values) -> list[Effect]:
        waits = events(values) or (), sync_points(values) or ()
        return [
            Submit(
                role,
                queue(values),
                recording(values),
                *waits,
                is_immediate or bool(blocking(values)),
            )
        ]

    def accept(values: Values) -> list[Effect]:
        return [Accept(event(values), sync_point(values), command(values))]

    yield from (submit, accept)


def arguments_getter(api: Api, fields: tuple[Field, ...], name: str) -> Getter:
    """A launch's array of arguments."""
    position = index_of(fields, name)
    members = api.types[fields[position].type].fields
    kind, index, size, value, pointer = (
        index_of(members, each)
        for each in ("type", "index", "size", "value.value", "value.pointer")
    )
    kinds = {n: each.name for n, each in api.types[members[kind].type].enumerators.items()}
    buffer, flags, sampler = (
        getter_of(api, members, f"value.{each}")
        for each in ("memObjTuple.hMem", "memObjTuple.flags", "sampler")
    )

    def argument(given: list[Any]) -> Argument:
        name = kinds.get(given[kind], "")
        if name == "POINTER":
            return Argument(given[index], name, 0, b"", given[pointer])
        if type(given[value]) is bytes:
            return Argument(given[index], name, given[size], given[value])
        handle, access = buffer(given) or sampler(given), flags(given) or frozenset()
        return Argument(given[index], name, given[size], b"", 0, handle, access)

    return lambda values: (
        list(map(argument, each)) if type(each := values[position]) is list else None
    )
