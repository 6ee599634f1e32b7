"""The handles that a call returns, retains or releases."""

from collections.abc import Callable, Iterator

from urtrace.api.model import Api, Field, Function, Kind, Shape, index_of, noun
from urtrace.api.overlay import Meaning, overlay
from urtrace.effects.kinds import (
    POINTER,
    Create,
    Effect,
    FailedOutput,
    Handle,
    Ownership,
    Release,
    Retain,
    Use,
)
from urtrace.effects.operands import Extractor, Values

CONTEXTLESS = frozenset({"adapter", "platform", "device"})


def owner_getter(api: Api, function: Function) -> Callable[[Values], Handle | None]:
    """The handle from which what a call makes gets its context, or at least its adapter."""
    handles = [
        (index, noun(param.type), param.shape is Shape.VALUE)
        for index, param in enumerate(function.params)
        if api.types[param.type].kind is Kind.HANDLE and not param.output
    ]
    if not handles:
        return lambda values: None
    index, name, is_single = min(handles, key=lambda handle: handle[1] in CONTEXTLESS)
    if is_single:
        return lambda values: (name, values[index])

    def first(values: Values) -> Handle | None:
        array = values[index] if type(values[index]) is list else []
        # A platform's adapter cannot be told when several were asked at once.
        return (name, array[0]) if array and (name != "adapter" or len(array) == 1) else None

    return first


class HandleFinder:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._releasable = {
            param.type
            for function in api.functions
            for param in function.params
            if param.name == counted_parameter(function, "release")
        }

    def outputs(self, function: Function, meaning: Meaning) -> Iterator[Extractor]:
        owner = owner_getter(self._api, function)
        for index, param in enumerate(function.params):
            if param.output and param.typed_by:
                yield from self._answers(function, index, owner)
            elif param.output and self._api.types[param.type].is_handle:
                ownership = Ownership(meaning.outputs)
                if ownership is Ownership.OWNED and param.type not in self._releasable:
                    ownership = Ownership.BORROWED
                elif ownership is Ownership.OWNED and meaning.has("Import"):
                    ownership = Ownership.WRAPPED
                yield _creating(function, index, ownership, owner)

    def failed_outputs(self, function: Function, meaning: Meaning) -> Iterator[Extractor]:
        if meaning.creates_on_failure:
            yield from self.outputs(function, meaning)
        left = [
            (index, noun(param.type) if self._api.types[param.type].is_handle else POINTER)
            for index, param in enumerate(function.params)
            if param.output and param.shape is Shape.POINTER
            if self._api.types[param.type].kind in (Kind.HANDLE, Kind.TOKEN, Kind.ADDRESS)
        ]
        if left:
            yield lambda values: [
                FailedOutput((name, values[index][0]))
                for index, name in left
                if type(values[index]) is list
            ]

    def _answers(
        self, function: Function, index: int, owner: Callable[[Values], Handle | None]
    ) -> Iterator[Extractor]:
        query = index_of(function.params, function.params[index].typed_by or "")
        nouns = {
            value: noun(enumerator.answer)
            for value, enumerator in self._api.types[
                function.params[query].type
            ].enumerators.items()
            if enumerator.answer and self._api.types[enumerator.answer].kind is Kind.HANDLE
        }

        def lent(name: str, answer: object, lender: Handle | None) -> list[Effect]:
            data = answer if type(answer) is bytes else b""
            handles = memoryview(data[: len(data) // 8 * 8]).cast("Q")
            return [Create((name, each), Ownership.BORROWED, lender) for each in handles if each]

        if nouns:
            yield (
                lambda values: (
                    lent(nouns[values[query]], values[index], owner(values))
                    if values[query] in nouns
                    else ()
                )
            )


def counted_parameter(function: Function, ownership: str) -> str | None:
    """The parameter that gains or loses a reference. A function that is newer than the overlay
    is taken at its header's word."""
    if overlay().knows(function.name):
        meaning = overlay().meaning(function.name)
        return meaning.retains if ownership == "retain" else meaning.releases
    return next((param.name for param in function.params if param.ownership == ownership), None)


def counting(api: Api, function: Function) -> Iterator[Extractor]:
    kinds: dict[str | None, type[Retain | Release]] = {
        counted_parameter(function, "retain"): Retain,
        counted_parameter(function, "release"): Release,
    }
    for index, param in enumerate(function.params):
        if param.name in kinds and api.types[param.type].is_handle:
            yield _counting(kinds[param.name], index, param)


def _counting(kind: type[Retain | Release], index: int, param: Field) -> Extractor:
    name = noun(param.type)
    return lambda values: [kind(Use((name, values[index]), param.name))]


def _creating(
    function: Function, index: int, ownership: Ownership, owner: Callable[[Values], Handle | None]
) -> Extractor:
    param = function.params[index]
    name = noun(param.type)
    if not overlay().knows(function.name) and param.ownership != "alloc":
        ownership = Ownership.UNCOUNTED
    if param.shape is Shape.POINTER:
        return lambda values: (
            [Create((name, one[0]), ownership, owner(values))]
            if type(one := values[index]) is list and one[0]
            else ()
        )
    counter = index_of(function.params, param.written) if param.written else None
    available = 1

    def created(values: Values) -> list[Effect]:
        # An array may be longer than the answer. Past the last count that the runtime gave,
        # its entries may be leftovers, of which nobody owes a release.
        nonlocal available
        if counter is not None and type(values[counter]) is list:
            available = values[counter][0]
        if type(values[index]) is not list:
            return []
        return [
            Create(
                (name, value), ownership if n < available else Ownership.UNCOUNTED, owner(values)
            )
            for n, value in enumerate(values[index])
            if value
        ]

    return created
