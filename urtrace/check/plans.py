"""Plans: for each function, generated code that takes a call from its values to the state."""

import copy
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from urtrace.api.model import Function
from urtrace.api.overlay import meaning_of, overlay
from urtrace.api.results import ResultCodes
from urtrace.effects.conditions import UNDECIDED, checks_of
from urtrace.effects.decoder import Decoder
from urtrace.effects.handles import Outputs, owner_of
from urtrace.effects.kinds import Create, Effect, Result, Submit
from urtrace.effects.source import Source, Values, indented
from urtrace.effects.uses import GivenHandles
from urtrace.state.core import Core, Phases
from urtrace.state.facts import Announce, Called, Failed
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call

Begun = tuple[Effect, Any] | None  # an effect, and what its `begin` returned


class _EffectSource(NamedTuple):
    entering: list[str]
    committing: list[str]
    is_idle: str | None  # source that tests whether the effect changes nothing


class Plan:
    """The code for one function. It leaves out the work for kinds that nothing subscribes to.

    `passes(values, outputs, result)` says whether a whole call would change nothing and announce
    nothing, so that the checker can skip it.
    """

    passes: Callable[[Values, Values, int | None], bool] | None
    enter: Callable[[Call], Begun]
    commit: Callable[[Call, Values, Begun], None] | None
    _begin: Callable[[Call, Values], Begun]
    _decoding_result: Sequence[str] = ("effect = None",)

    def __init__(
        self, function: Function, state: Core, announce: Announce, wanted: Container[type]
    ) -> None:
        self.function, self.results = function, ResultCodes(state.api, function)
        self._state, self._announce, self._wanted = state, announce, wanted
        self._source = source = Source()
        api, known, constant = state.api, overlay(function.api), source.constant
        self._is_modelled = known.knows(function.name) and function.name not in known.trace_only
        self._creates_on_failure = meaning_of(function).creates_on_failure
        self._conditions = list(checks_of(api, function))
        self._given = GivenHandles(api, function)
        create = self._create if Create in wanted else state.objects.create
        self._outputs = Outputs(api, function, source, constant(create))
        effect = self._effect_source(decoder := Decoder(api, function, source))
        self.kinds = decoder.kinds  # of its effect, and of all the parts that this may have
        self.reads_outputs = bool(decoder.effect or self._outputs.tests)
        places = "".join(f"v[{n}], " for n, param in enumerate(function.params) if param.output)
        taking, creating = ["v = call.values", f"[{places}] = o"], self._outputs.lines

        self.owner = source.function("v", [f"return {owner_of(api, function, source)}"])
        committing = taking + creating + effect.committing
        has_work = places or effect.committing
        self.commit = source.function("call, o, begun", committing) if has_work else None
        self._take_outputs = source.function("call, o", taking)
        self._create_outputs = source.function("call, v", creating)
        self._begin = source.function("call, v", effect.entering)
        self.enter, self.passes = self._slow_path, None
        if self._is_modelled and Called not in wanted:
            fast_path = self._fast_path(f"{constant(self._slow_path)}(call)")
            self.enter = source.function("call", ["v = call.values", *fast_path, *effect.entering])
            if effect.is_idle and "True" not in self._outputs.tests:
                self.passes = source.function("v, o, result", self._passing(effect))

    def committed(self) -> "Plan":
        """The plan for the rest of a call that has taken effect before it returns."""
        rest = copy.copy(self)
        rest.commit = None
        rest._create_outputs = lambda call, values: self._state.objects.disown(call)
        return rest

    def abort(self, call: Call, outputs: Values, begun: Begun) -> None:
        self._take_outputs(call, outputs)
        if begun and (abort := self._state.phases.get(type(begun[0]), Phases()).abort):
            abort(*begun, call)
        if self._creates_on_failure:
            self._create_outputs(call, call.values)
        for leftover in self._outputs.leftovers(call.values):
            self._state.objects.note_failure(leftover, call)

    def attempted(self, call: Call) -> Effect | None:
        """The `Result` that a failed call would have had, with 1 for each output."""
        return self._attempt(call.values, [[1]] * len(self.function.outputs))

    # ---- Source ----

    @cached_property
    def _attempt(self) -> Callable[[Values, Values], Effect | None]:
        return self._source.function("v, o", [*self._decoding_result, "return effect"])

    def _fast_path(self, otherwise: str) -> list[str]:
        """Source lines that return `otherwise`, unless quick tests find the arguments valid."""
        constant, errors = self._source.constant, self._source.constant(UNDECIDED)
        tests = [line for each in self._conditions for line in each.fast_path()]
        tests += self._given.fast_path(self._source, constant(self._state.objects.live.get))
        return ["try:", *indented(tests or ["pass"]), f"except {errors}: return {otherwise}"]

    def _passing(self, effect: _EffectSource) -> list[str]:
        # The program may go on to use what a failed call has left in an output.
        has_leftovers = any(self._outputs.leftovers([[0]] * len(self.function.params)))
        is_heard = has_leftovers or Failed in self._wanted or effect.entering
        harmless = self._source.constant(() if is_heard else self.results.expected)
        return [
            *self._fast_path("False"),
            *(f"if {test}: return False" for test in self._outputs.tests),
            f"return ({effect.is_idle}) if result == 0 else result in {harmless}",
        ]

    def _effect_source(self, decoder: Decoder) -> _EffectSource:
        effect, state, constant = decoder.effect, self._state, self._source.constant
        wanted = [kind for kind in decoder.kinds if kind in self._wanted]
        if not effect or not (wanted or decoder.kinds[0] in state.phases | state.changes):
            return _EffectSource([], [], "True")
        kind, is_absent = decoder.kinds[0], f"not ({' and '.join(effect.guards) or True})"
        decoding = [f"if {is_absent}: return", f"effect = {effect.code}"]
        show_begun, show_results = self._showing(wanted, False), self._showing(wanted, True)
        if issubclass(kind, Result):
            self._decoding_result = decoding
            change = f"{constant(state.changes[kind])}(effect, call)"
            is_known = None if wanted else state.is_known.get(kind)
            is_idle = f"{is_absent} or {constant(is_known)}({effect.code})" if is_known else None
            return _EffectSource([], [*decoding, *show_results, change], is_idle)
        begin, commit, _ = state.phases.get(kind, Phases())
        beginning = f"{constant(begin)}(effect, call)" if begin else "None"
        committing = [*decoder.completion, *show_results]
        if commit:
            committing.append(f"{constant(commit)}(effect, begun, call)")
        if committing:
            committing = ["if not begun: return", "effect, begun = begun", *committing]
        entering = [*decoding, *show_begun, f"return effect, {beginning}"]
        return _EffectSource(entering, committing, is_absent if effect.guards else None)

    def _showing(self, wanted: Iterable[type], results: bool) -> list[str]:
        """Source that announces an effect's results, or else its other parts, if any is wanted."""
        is_wanted = any(issubclass(kind, Result) == results for kind in wanted)
        return [f"{self._source.constant(self._show)}(effect, {results})"] if is_wanted else []

    # ---- What the source calls ----

    def _show(self, effect: Effect, results: bool) -> None:
        """Announce an effect and its parts. The state announces a `Submit` itself, later."""
        for each in (*effect.parts(), effect):
            if each and isinstance(each, Result) == results and type(each) is not Submit:
                self._announce(each)

    def _create(self, create: Create, call: Call) -> None:
        self._announce(create)
        self._state.objects.create(create, call)

    def _slow_path(self, call: Call) -> Begun:
        self._announce(Called())
        # Only the first broken condition counts, since the later ones assume it.
        violations = (each.violation(call.values) for each in self._conditions)
        if violation := next(filter(None, violations), None):
            call.is_invalid = True
            self._announce(violation)
        self._state.objects.examine(self._given.named(call.values), self._given.any_context, call)
        if not self._is_modelled:
            self._state.unchecked[Unchecked.CALLS_NOT_MODELLED] += 1
        return self._begin(call, call.values)
