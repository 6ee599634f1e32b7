"""One function's wrapper: the hooks that it calls, and the overlay's operands as C expressions."""

from collections.abc import Iterable

from urtrace.api.model import Api, Function, Kind, Shape
from urtrace.api.operands import OperandPath, resolve
from urtrace.api.overlay import Description, handle_type, meaning_of
from urtrace.api.results import ResultCodes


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
        self.parts = self.meaning.effect.parts() if self.meaning.effect else []
        submit = self.meaning.part("Submit")
        self.is_enqueued = submit and self.path(submit, "queue") and self.path(submit, "event")
        self.traits: list[str] = []
        self.is_free = False  # it needs a `free_NAME`, with which the quarantine calls it later
        # generate.py has the wrapper's outline, which shows where each of these goes.
        self.variables, self.before, self.returned = HookCalls(), HookCalls(), HookCalls()
        self.before_attempt, self.after_attempt = HookCalls(), HookCalls()
        self.succeeded, self.failed = HookCalls(), HookCalls()
        self.refused = HookCalls()  # if the call is not forwarded, and then instead of all others
        self.may_retry = HookCalls()  # if the first attempt has failed
        self.recorded = HookCalls()  # once the result is in the log

    def declare(self, declaration: str, **fields: str) -> None:
        """Adds a variable, which is zero except for these fields."""
        values = ", ".join(f".{name} = {value}" for name, value in fields.items())
        self.variables.assign(declaration, f"{{{values or 0}}}")

    def result_is(self, pattern: str) -> str | None:
        """C that tests whether the call's result has a matching name. None if none can."""
        codes = sorted(ResultCodes(self.api, self.function).matching(pattern))
        return _is_any("call.result ==", codes) if codes else None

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

    def path(self, effect: Description, name: str) -> OperandPath | None:
        operand, function = effect.operands.get(name), self.function
        is_path = isinstance(operand, str) and "each" not in effect.operands
        return resolve(self.api, function, function.params, str(operand)) if is_path else None

    def name(self, effect: Description, name: str) -> str:
        """The parameter that holds an operand, or that points to it."""
        return path.steps[0][1].name if (path := self.path(effect, name)) else "NULL"

    def array(self, effect: Description, name: str) -> tuple[str, str]:
        """An operand's length, and its first element's address."""
        if isinstance(numbers := effect.operands.get(name), tuple):
            return str(len(numbers)), f"(const size_t[]){{{', '.join(map(str, numbers))}}}"
        path = self.path(effect, name)
        return (path.field.length, path.field.name) if path and path.field.length else ("0", "NULL")

    def noun(self, effect: Description) -> str:
        path = self.path(effect, "handle")
        return handle_type(path.field.type, self.api.types[path.field.type]).noun if path else ""

    def value(self, effect: Description, name: str, default: str = "0") -> str:
        """An operand's value, which is 0 if it lies behind a pointer that cannot be read."""
        if not (path := self.path(effect, name)):
            return "true" if effect.operands.get(name) is True else default
        (_, first), *members = path.steps
        code, pointer = ".".join(field.name for _, field in path.steps), ""
        if first.shape in (Shape.POINTER, Shape.ARRAY) and not members:
            is_struct = self.api.types[first.type].kind is Kind.STRUCT
            return f"{'STRUCT' if is_struct else 'HANDLE'}_AT({code})"
        if first.shape is Shape.ARRAY and (when := path.field.when):
            code = f"property_in({first.name}, {when[1]})"
        elif first.shape is Shape.POINTER:
            code, pointer = code.replace(".", "->", 1), first.name
        elif first.shape is Shape.BYTES:
            pointer = f"(const {'char' if path.tested is None else 'uint32_t'} *){code}"
            code = f"*{pointer}"
        if path.tested is not None:
            is_flags = self.api.types[path.field.type].kind is Kind.FLAGS
            test = f"{code} {'&' if is_flags else '=='}"
            code = "!" * path.is_negated + _is_any(test, path.tested)
        return f"READ({pointer}, {code})" if pointer else code

    def poll_is_over(self, effect: Description) -> str:
        return f"{self.value(effect, 'when')} && {self.value(effect, 'is_over')}"


def _is_any(test: str, numbers: Iterable[int]) -> str:
    return f"({' || '.join(f'({test} {each})' for each in numbers)})"
