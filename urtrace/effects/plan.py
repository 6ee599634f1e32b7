"""For one function, how to get the effects of a call from its values."""

from msgspec import Struct

from urtrace.api.model import Api, Function
from urtrace.api.overlay import overlay
from urtrace.effects.commands import submission
from urtrace.effects.conditions import condition_extractors
from urtrace.effects.described import compile_effect
from urtrace.effects.handles import HandleFinder, owner_getter
from urtrace.effects.kinds import Result
from urtrace.effects.operands import Extractor, Getter


class Plan(Struct):
    function: Function
    outputs: list[int]  # the positions of the output parameters
    on_enter: list[Extractor]
    on_success: list[Extractor]
    on_failure: list[Extractor]
    owner: Getter


class Plans(dict[int, Plan]):
    """By function number. Each is made when it is first needed."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._handles = HandleFinder(api)

    def __missing__(self, number: int) -> Plan:
        function = self._api.functions[number]
        meaning = overlay().meaning(function.name)
        plan = self[number] = Plan(
            function,
            [index for index, param in enumerate(function.params) if param.output],
            [*condition_extractors(self._api, function), *self._handles.inputs(function, meaning)],
            list(self._handles.outputs(function, meaning)),
            list(self._handles.failed_outputs(function, meaning)),
            owner := owner_getter(self._api, function),
        )
        for entry in meaning.effects:
            for name, operands in entry.items():
                kind, extractor = compile_effect(self._api, function, name, operands, owner)
                (plan.on_success if issubclass(kind, Result) else plan.on_enter).append(extractor)
        extractors = submission(self._api, function, meaning)
        for stage, extractor in zip((plan.on_enter, plan.on_success), extractors, strict=False):
            stage.append(extractor)
        return plan
