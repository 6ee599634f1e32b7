"""One function's wrapper: its variables, and the hooks that it calls at each place."""

from collections.abc import Mapping

from urtrace.api.model import Api, Function
from urtrace.api.overlay import handle_type, meaning_of
from urtrace.api.results import ResultCodes
from urtrace.shim.hooks.part import EffectPart, is_any


class HookCalls(list[str]):
    """The statements at one place in a wrapper. Calling it adds a call of a hook."""

    def __call__(self, hook: str, *operands: str, to: str = "", first: bool = False) -> None:
        self.assign(to, f"{hook}({', '.join(operands)})", first)

    def assign(self, to: str, value: str, first: bool = False) -> None:
        self.insert(0 if first else len(self), f"{to} = {value}" if to else value)

    def __str__(self) -> str:
        return "".join(f"\n    {each};" for each in self)


class Wrapper:
    def __init__(self, api: Api, function: Function, real: str, table: str | None) -> None:
        """`real` is C for the function to forward to, and `table` for the API's `struct api`."""
        self.api, self.function, self.real, self.table = api, function, real, table
        self.meaning = meaning_of(function)
        described = self.meaning.effect.parts() if self.meaning.effect else []
        self.parts = [EffectPart(api, function, each) for each in described]
        self.is_enqueued = any(
            part.kind == "Submit" and part.path("queue") and part.path("event")
            for part in self.parts
        )
        self.traits: list[str] = []
        self.is_free = False  # it needs a `free_NAME`, with which the quarantine calls it later
        # generate.py has the wrapper's outline, which shows where each of these goes.
        self.variables, self.before, self.returned = HookCalls(), HookCalls(), HookCalls()
        self.dry_run = HookCalls()  # for each that an instrumented kernel makes, ahead of the call
        self.before_attempt, self.after_attempt = HookCalls(), HookCalls()
        self.succeeded, self.failed = HookCalls(), HookCalls()
        self.refused = HookCalls()  # if the call is not forwarded, and then instead of all others
        self.may_retry = HookCalls()  # if the first attempt has failed
        self.recorded = HookCalls()  # once the result is in the log

    def declare(self, declaration: str, **fields: str) -> None:
        """Adds a variable, which is zero except for these fields."""
        values = ", ".join(f".{name} = {value}" for name, value in fields.items())
        self.variables.assign(declaration, f"{{{values or 0}}}")

    def forwarded(self, replaced: Mapping[str, str] = {}) -> str:
        """C that calls the real function, with other values for these parameters."""
        arguments = (replaced.get(each.name, each.name) for each in self.function.params)
        return f"FORWARD_{self.function.symbol}({', '.join(arguments)})"

    def result_is(self, pattern: str) -> str | None:
        """C that tests whether the call's result has a matching name. None if none can."""
        codes = sorted(ResultCodes(self.api, self.function).matching(pattern))
        return is_any("call.result ==", codes) if codes else None

    def has_parameter(self, name: str) -> bool:
        return any(each.name == name for each in self.function.params)

    def handle(self, noun: str, is_output: bool = False) -> str | None:
        """The parameter that is a handle of this kind."""
        for param in self.function.params:
            found = handle_type(param.type, self.api.types[param.type]).noun
            if (found, param.output) == (noun, is_output):
                return param.name
        return None

    def given(self, noun: str) -> str:
        return self.handle(noun) or "NULL"
