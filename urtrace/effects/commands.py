"""The commands that calls submit, found from their parameters."""

from collections.abc import Iterator

from urtrace.api.model import Api, Field, Function, index_of
from urtrace.api.overlay import Meaning, Operands
from urtrace.effects.kinds import Argument
from urtrace.effects.operands import Getter, Values, getter_of


def submission(function: Function, meaning: Meaning) -> Iterator[dict[str, Operands]]:
    """Nothing, or else a command's two effects, as the overlay would describe them."""
    names = [param.name for param in function.params]
    is_enqueued = "hQueue" in names and "phEvent" in names
    if not (is_enqueued or "pSyncPoint" in names or meaning.command):
        return
    is_immediate = not is_enqueued and "pSyncPoint" not in names
    blocking = "|".join(name for name in names if name.startswith("blocking"))
    yield {
        "Submit": {
            "role": f"={meaning.command or 'command'}",
            "queue": "hQueue",
            "recording": "" if is_enqueued else "hCommandBuffer",
            "events": "phEventWaitList",
            "sync_points": "pSyncPointWaitList",
            "is_blocking": is_immediate or blocking,
        }
    }
    yield {"Accept": {"event": "phEvent", "sync_point": "pSyncPoint", "command": "phCommand"}}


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

    def arguments(values: Values) -> list[Argument]:
        found = []
        for given in array if type(array := values[position]) is list else ():
            name = kinds.get(given[kind], "")
            if name == "POINTER":
                found.append(Argument(given[index], name, 0, b"", given[pointer]))
            elif type(given[value]) is bytes:
                found.append(Argument(given[index], name, given[size], given[value]))
            else:
                handle, access = buffer(given) or sampler(given), flags(given) or frozenset()
                found.append(Argument(given[index], name, given[size], b"", 0, handle, access))
        return found

    return arguments
