"""A part of a function's effect in the overlay, with its operands as C expressions."""

from collections.abc import Iterable

from urtrace.api.model import Api, Function, Kind, Shape
from urtrace.api.operands import OperandPath, resolve
from urtrace.api.overlay import Description, handle_type, word_for


class EffectPart:
    def __init__(self, api: Api, function: Function, described: Description) -> None:
        self._api, self._function = api, function
        self.kind, self.operands = described.kind, described.operands

    def path(self, name: str) -> OperandPath | None:
        operand, function = self.operands.get(name), self._function
        is_path = isinstance(operand, str) and "each" not in self.operands
        return resolve(self._api, function, function.params, str(operand)) if is_path else None

    def name(self, name: str) -> str:
        """The parameter that holds an operand, or that points to it."""
        return path.steps[0][1].name if (path := self.path(name)) else "NULL"

    def array(self, name: str) -> tuple[str, str]:
        """An operand's length, and its first element's address."""
        if isinstance(numbers := self.operands.get(name), tuple):
            return str(len(numbers)), f"(const size_t[]){{{', '.join(map(str, numbers))}}}"
        path = self.path(name)
        return (path.field.length, path.field.name) if path and path.field.length else ("0", "NULL")

    @property
    def noun(self) -> str:
        path = self.path("handle")
        return handle_type(path.field.type, self._api.types[path.field.type]).noun if path else ""

    def value(self, name: str, default: str = "0") -> str:
        """An operand's value, which is 0 if it lies behind a pointer that cannot be read."""
        if not (path := self.path(name)):
            return "true" if self.operands.get(name) is True else default
        (_, first), *members = path.steps
        code, pointer = ".".join(field.name for _, field in path.steps), ""
        if first.shape in (Shape.POINTER, Shape.ARRAY) and not members:
            is_struct = self._api.types[first.type].kind is Kind.STRUCT
            return f"{'STRUCT' if is_struct else 'HANDLE'}_AT({code})"
        if first.shape is Shape.ARRAY and (when := path.field.when):
            code = f"property_in({first.name}, {when[1]})"
        elif first.shape is Shape.POINTER:
            code, pointer = code.replace(".", "->", 1), first.name
        elif first.shape is Shape.BYTES:
            pointer = f"(const {'char' if path.tested is None else 'uint32_t'} *){code}"
            code = f"*{pointer}"
        if path.tested is not None:
            is_flags = self._api.types[path.field.type].kind is Kind.FLAGS
            test = f"{code} {'&' if is_flags else '=='}"
            code = "!" * path.is_negated + is_any(test, path.tested)
        return f"READ({pointer}, {code})" if pointer else code

    def bits(self, name: str, word: str) -> int:
        """The flags of an operand's type that the overlay gives this word."""
        path = self.path(name)
        assert path
        type = self._api.types[path.field.type]
        return sum(n for n in type.enumerators if word_for(path.field.type, type, n) == word)

    @property
    def poll_is_over(self) -> str:
        return f"{self.value('when')} && {self.value('is_over')}"


def is_any(test: str, numbers: Iterable[int]) -> str:
    return f"({' || '.join(f'({test} {each})' for each in numbers)})"
