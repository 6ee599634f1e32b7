"""Operands in C: the overlay's, as expressions of a wrapper's parameters."""

from urtrace.api.model import Api, Function, Kind, Shape
from urtrace.api.operands import OperandPath, resolve
from urtrace.api.overlay import Description, handle_type


class Operands:
    def __init__(self, api: Api, function: Function) -> None:
        self._api, self._function = api, function

    def _path(self, effect: Description, name: str) -> OperandPath | None:
        operand, function = effect.operands.get(name), self._function
        is_path = isinstance(operand, str) and "each" not in effect.operands
        return resolve(self._api, function, function.params, str(operand)) if is_path else None

    def _name(self, effect: Description, name: str) -> str:
        return path.steps[0][1].name if (path := self._path(effect, name)) else "NULL"

    def _array(self, effect: Description, name: str) -> tuple[str, str]:
        if isinstance(numbers := effect.operands.get(name), tuple):
            return str(len(numbers)), f"(const size_t[]){{{', '.join(map(str, numbers))}}}"
        path = self._path(effect, name)
        return (path.field.length, path.field.name) if path and path.field.length else ("0", "NULL")

    def _noun(self, effect: Description) -> str:
        path = self._path(effect, "handle")
        return handle_type(path.field.type, self._api.types[path.field.type]).noun if path else ""

    def _value(self, effect: Description, name: str, default: str) -> str:
        """An operand in C. It follows no pointer that cannot be read."""
        if not (path := self._path(effect, name)):
            return "true" if effect.operands.get(name) is True else default
        (_, first), *members = path.steps
        code, size = ".".join(field.name for _, field in path.steps), ""
        if first.shape in (Shape.POINTER, Shape.ARRAY) and not members:
            is_struct = self._api.types[first.type].kind is Kind.STRUCT
            return f"{'STRUCT' if is_struct else 'HANDLE'}_AT({code})"
        if first.shape is Shape.ARRAY and (when := path.field.when):
            code = f"property_in({first.name}, {when[1]})"
        elif first.shape is Shape.POINTER:
            code, size = code.replace(".", "->", 1), f"sizeof *{first.name}"
        elif first.shape is Shape.BYTES:
            type = "char" if path.tested is None else "uint32_t"
            code, size = f"*(const {type} *){code}", f"sizeof({type})"
        if path.tested is not None:
            is_flags = self._api.types[path.field.type].kind is Kind.FLAGS
            tests = (f"({code} {'&' if is_flags else '=='} {each})" for each in path.tested)
            code = f"{'!' * path.is_negated}({' || '.join(tests)})"
        return f"(readable({first.name}, {size}) ? {code} : {default})" if size else code
