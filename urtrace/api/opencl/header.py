"""The header reader: makes the API model of OpenCL's headers, with cffi as the authority on types.

The headers have no annotations, so the overlay's arguments.yaml supplies them.
"""

import contextlib
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import cffi
import msgspec
from msgspec import Struct, structs

from urtrace.api.c_text import tree_of
from urtrace.api.model import (
    ADDRESS,
    STRING,
    Api,
    Condition,
    Enumerator,
    Field,
    Function,
    Kind,
    Shape,
    Type,
)
from urtrace.api.opencl.declarations import Declarator, OpenclDeclarations, Prototype
from urtrace.api.opencl.discover import NO_HEADERS
from urtrace.api.overlay import overlay
from urtrace.terminal.errors import InputError

_API = "opencl"
RESULT, PROPERTY = "cl_error", "cl_property"
RETURNED, ERROR_CODE = "returned", "errcode_ret"
EARLY = "_early"  # the variant of a command that is recorded without properties
_PROPERTY_LIST = re.compile(r"cl_\w+_properties(?:_[a-z]+)?")
_NULL_RESULT = 1  # of a function that has no error code


class _Annotations(Struct, frozen=True, forbid_unknown_fields=True):
    typedefs: str
    types: dict[str, str]
    inputs: frozenset[str]
    optional: dict[str, str]
    padded: dict[str, int]
    headings: dict[str, str]
    answers: dict[str, str]
    properties: dict[str, str]
    conditions: dict[str, dict[str, list[str]]]


class OpenclHeader:
    def __init__(self, folder: Path, compiler: Sequence[str]) -> None:
        self.annotations = msgspec.convert(overlay(_API).annotations, _Annotations)
        self._ffi = cffi.FFI()
        self._types = {ADDRESS: Type(Kind.ADDRESS, 8), STRING: Type(Kind.STRING, 8)}
        try:
            self.declarations = OpenclDeclarations(folder, compiler, self.annotations.typedefs)
            self._ffi.cdef(self.declarations.typedefs, override=True)
            self._add_type(RESULT)
            self.prototypes = dict(self._prototypes())
            functions = tuple(self._function(*key, each) for key, each in self.prototypes.items())
        except (cffi.CDefError, cffi.FFIError, subprocess.CalledProcessError, KeyError) as error:
            raise InputError(
                f"cannot read the OpenCL headers in {folder} ({str(error).splitlines()[0]}). "
                + NO_HEADERS
            ) from error
        self.api = Api((3, 0), functions, self._types)

    def _prototypes(self) -> Iterator[tuple[tuple[str, str], Prototype]]:
        """By name and variant. A clCommand* function gets two, since drivers have either form."""
        for name, (returned, declared) in self.declarations.functions.items():
            params = [self._retyped(each) for each in declared]
            if words := self.annotations.padded.get(name):
                params[1:] = (Declarator(f"word{n}", "void", 1) for n in range(1, words))
            if name.startswith("clCommand") and "kernel" not in (each.name for each in params):
                params = [each for each in params if each.name != "properties"]
                yield (name, EARLY), Prototype(returned, list(params))
                params.insert(2, Declarator("properties", PROPERTY, 1, True))
            yield (name, ""), Prototype(returned, params)

    def _retyped(self, given: Declarator) -> Declarator:
        if given.stars and _PROPERTY_LIST.fullmatch(given.type):
            return given._replace(type=PROPERTY, is_const=True)
        return given._replace(type=self.annotations.types.get(given.name, given.type))

    def _function(self, name: str, variant: str, prototype: Prototype) -> Function:
        returned, params = prototype
        given = [each for each in params if each.name != ERROR_CODE]
        fields = [self._field(name, each, [each.name for each in given]) for each in given]
        if returned.stars or returned.type not in ("cl_int", "void"):
            type = ADDRESS if returned.stars else self._add_type(returned.type)
            fields.append(Field(RETURNED, type, Shape.POINTER, output=True))
        conditions = tuple(self._conditions(name, fields))
        return Function(name, tuple(fields), conditions, _API, RESULT, variant)

    def _field(self, owner: str, given: Declarator, siblings: list[str]) -> Field:
        def first_present(candidates: Sequence[str]) -> str | None:
            return next((name for name in candidates if name in siblings), None)

        name, element, stars, known = given.name, given.type, given.stars, overlay(_API)
        length = first_present(known.lengths.get(name, ())) if stars else None
        output = bool(stars) and not given.is_const and name not in self.annotations.inputs
        if element == "char" and stars == 1:
            element, stars = STRING, 0
        elif stars > 1 or element == "void":
            element, stars = ADDRESS, stars - 1
        if not stars:
            shape = Shape.BYTES if length else Shape.VALUE
        elif length or element == PROPERTY:
            shape = Shape.ARRAY
        elif output or element in self.declarations.structs:
            shape = Shape.POINTER
        else:
            element, shape = ADDRESS, Shape.VALUE
        output = output and shape is not Shape.VALUE
        return Field(
            name,
            self._add_type(element),
            shape,
            output=output,
            optional=bool(re.fullmatch(self.annotations.optional.get(name, ""), owner))
            or owner.startswith("clRelease"),
            length=length,
            written=first_present(known.written.get(name, ())) if output else None,
            typed_by=first_present(["param_name"]) if output and shape is Shape.BYTES else None,
        )

    def _conditions(self, function: str, params: list[Field]) -> Iterator[Condition]:
        """The overlay's conditions that name only parameters of this function."""
        constants, names = self.declarations.constants, {param.name for param in params}
        for pattern, by_result in self.annotations.conditions.items():
            for result, listed in by_result.items() if re.fullmatch(pattern, function) else ():
                for code in listed:
                    if set(re.findall(r"(?<![>\w])[a-z]\w*", code)) <= names:
                        yield Condition(constants[result], code, tree_of(code, constants))

    def _add_type(self, name: str) -> str:
        if name not in self._types:
            self._types[name] = structs.replace(self._describe(name), api=_API)
        return name

    def _describe(self, name: str) -> Type:
        if name == PROPERTY:
            return Type(Kind.STRUCT, 16, tuple(self._property_members()))
        ctype = self._ffi.typeof(name)
        size = self._ffi.sizeof(name)
        if ctype.kind == "struct":
            return Type(Kind.STRUCT, size, tuple(self._members(name)))
        if ctype.kind == "pointer":
            is_handle = name.startswith("cl_") and ctype.item.cname.startswith("struct _cl_")
            return Type(Kind.HANDLE if is_handle else Kind.ADDRESS, size)
        if name == "cl_bool":
            return Type(Kind.BOOL, size)
        if enumerators := self._enumerators(name):
            is_flags = re.search(rf"typedef cl_bitfield {name} ?;", self.declarations.typedefs)
            return Type(Kind.FLAGS if is_flags else Kind.ENUM, size, enumerators=enumerators)
        return Type(Kind.SIGNED if int(self._ffi.cast(ctype, -1)) < 0 else Kind.UNSIGNED, size)

    def _property_members(self) -> Iterator[Field]:
        """An entry of a property list: a name, and a union whose member the name selects."""
        yield Field("name", self._add_type("cl_property_name"))
        yield Field("value", self._add_type("cl_ulong"), offset=8)
        for key, member in self.annotations.properties.items():
            type, name = member.split()
            when = "name", self.declarations.constants[key]
            yield Field(name, self._add_type(type), when=when, offset=8)

    def _members(self, struct: str) -> Iterator[Field]:
        for each in self.declarations.structs[struct]:
            offset = self._ffi.offsetof(struct, each.name)
            yield structs.replace(self._field(struct, each, []), offset=offset)

    def _enumerators(self, type: str) -> dict[int, Enumerator]:
        pattern = self.annotations.headings.get(type, rf"(\w+ (and|or) )?{type}( (-|and|or) .*)?")
        found = {_NULL_RESULT: Enumerator("NULL")} if type == RESULT else {}
        for heading, group in self.declarations.groups.items():
            for name, value in group.items() if re.fullmatch(pattern, heading) else ():
                answer = self._answer(name) if "_info" in type else ()
                found.setdefault(value, Enumerator(name, *answer))
        return found

    def _answer(self, query: str) -> tuple[str, bool] | tuple[()]:
        for answer, pattern in self.annotations.answers.items():
            if re.fullmatch(pattern, query.removeprefix("CL_")):
                with contextlib.suppress(cffi.CDefError):  # a type that older headers lack
                    return self._add_type(answer.removesuffix("[]")), answer.endswith("[]")
        return ()
