"""Result codes: their names, and what the overlay says that each means."""

import re

from urtrace.api.model import Api, Function
from urtrace.api.overlay import meaning_of, overlay
from urtrace.api.registry import APIS


class ResultCodes:
    """The result codes of one function."""

    def __init__(self, api: Api, function: Function) -> None:
        self.name_of = api.types[function.result].name_of
        self._names = {each.name: n for n, each in api.types[function.result].enumerators.items()}
        self._function = function
        self._results = results = overlay(function.api).results
        is_query = any(param.typed_by for param in function.outputs)
        self.expected = self.matching(results.expected, results.expected_of_query * is_query)
        meaning = meaning_of(function)
        breaches = results.breach, results.breach_of_command * bool(meaning.part("Submit"))
        # Code that cleans up often releases a null, which does no harm.
        self.breaches = self.matching(*breaches * (not meaning.part("Release"))) - self.expected

    def matching(self, *patterns: str) -> frozenset[int]:
        pattern = re.compile("|".join(patterns))
        return frozenset(n for name, n in self._names.items() if pattern.fullmatch(name))

    def blames_a_value(self, result: int) -> bool:
        """Whether the result says that an argument is invalid, not that a feature is missing."""
        return bool(re.fullmatch(self._results.bad_value, self.name_of(result)))

    def for_bad_handle(self, noun: str) -> str:
        names = self._results.bad_handle
        return names.get(noun, names.get("", "")).format(noun.upper())

    def refusal(self, name: str) -> int | None:
        """The code that --guard returns: the one with this name, or else one for a bad value."""
        name = self._results.refusals.get(name, name)
        return self._names.get(name) or min(self.matching(self._results.bad_value), default=None)

    @property
    def errors(self) -> dict[str, int]:
        """All the errors of the function's API, by their names without the common prefix."""
        return {bare_error(name): n for name, n in self._names.items() if n}

    def fitting_error(self) -> int | None:
        """The default error of --fail: the likeliest for a valid call. None if it cannot fail."""
        function, forced = self._function, self._results.forced
        names = next((each for key, each in forced.items() if re.fullmatch(key, function.name)), ())
        known = (self._names[name] for name in names if name in self._names)
        return next((each for each in known if each in (function.errors or [each])), None)


def bare_error(name: str) -> str:
    return re.sub("|".join(f"^{api.error_prefix}" for api in APIS.values()), "", name.upper())
