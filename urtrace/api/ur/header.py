"""The header reader: makes the API model of `ur_api.h`, with cffi as the authority on types."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cffi
from msgspec import structs

from urtrace.api.c_text import preprocessed
from urtrace.api.model import ADDRESS, STRING, Api, Enumerator, Field, Function, Kind, Shape, Type
from urtrace.api.overlay import overlay
from urtrace.api.ur.conditions import Conditions
from urtrace.api.ur.declarations import Declarations, Member
from urtrace.terminal.errors import InputError

_OVERLAY = overlay("ur")
_ANSWER = re.compile(r"(?:::)?(?P<type>[\w *]+?)\s*(?P<list>\[\d*\])?")
# Answers that the header spells as plain C, and that are no list of characters.
_ANSWER_TYPES = {"unsigned char": "uint8_t", "unsigned char *": ADDRESS, "void*": ADDRESS}


class Header:
    def __init__(self, path: Path, compiler: Sequence[str]) -> None:
        text = path.read_text(errors="replace")
        self.declarations = Declarations(text)
        self.conditions = Conditions(text)
        self._ffi = cffi.FFI()
        self._types = {ADDRESS: Type(Kind.ADDRESS, 8), STRING: Type(Kind.STRING, 8)}
        try:
            # One release declares a function twice.
            self._ffi.cdef(preprocessed(text, compiler), override=True)
            self._typedefs = self._resolve_typedefs()
            self.version = self.constants("ur_api_version_t")["UR_API_VERSION_CURRENT"]
            self._stypes = self.constants("ur_structure_type_t")
        except (cffi.CDefError, cffi.FFIError, subprocess.CalledProcessError, KeyError) as error:
            raise InputError(
                f"{path} is not a Unified Runtime header that urtrace can read "
                f"({str(error).splitlines()[0]}). Reinstall the runtime, or name the folder "
                "of its own ur_api.h with --headers."
            ) from error
        self._version = divmod(self.version, 1 << 16)

    def api(self, function_names: Sequence[str]) -> Api:
        enums = (ctype for ctype in self._typedefs.values() if ctype.kind == "enum")
        constants = {name: value for enum in enums for name, value in enum.relements.items()}
        functions = tuple(
            Function(
                name,
                self._fields(name, self.declarations.functions[name]),
                tuple(self.conditions.parsed(name, constants)),
                errors=self.conditions.errors(name, constants),
            )
            for name in function_names
        )
        for name in self._typedefs:
            if name == "ur_result_t" or _stype_name(name) in self._stypes:
                self._add_type(name)
        return Api(self._version, functions, self._types)

    def constants(self, enum: str) -> dict[str, int]:
        return dict(self._ctype(enum).relements)

    def listing_facts(self) -> tuple[int, ...]:
        """What devices.py needs to know of this release."""
        functions = self.declarations.functions
        return (
            int("urAdapterGet" in functions),
            int(functions["urPlatformGet"][0].stars),
            self.constants("ur_device_type_t")["UR_DEVICE_TYPE_ALL"],
            self.constants("ur_device_info_t")["UR_DEVICE_INFO_NAME"],
        )

    def _resolve_typedefs(self) -> dict[str, Any]:
        """Resolves all with one `typeof`, because cffi parses the whole header for each call."""
        names = [name for name in self._ffi.list_types()[0] if not name.endswith("_params_t")]
        pointers = self._ffi.typeof(f"void (*)({', '.join(f'{name} *' for name in names)})").args
        return {name: pointer.item for name, pointer in zip(names, pointers, strict=True)}

    def _ctype(self, name: str) -> Any:
        return self._typedefs.get(name) or self._ffi.typeof(name)

    def _add_type(self, name: str) -> str:
        if name not in self._types:
            self._types[name] = self._describe(name)
        return name

    def _describe(self, name: str) -> Type:
        ctype = self._ctype(name)
        size = self._ffi.sizeof(ctype)
        if ctype.kind == "struct":
            fields = self._fields(name, self.declarations.members(name))
            located = tuple(
                structs.replace(field, offset=self._ffi.offsetof(ctype, *field.name.split(".")))
                for field in fields
            )
            return Type(Kind.STRUCT, size, located, stype=self._stypes.get(_stype_name(name)))
        if ctype.kind == "enum":
            return Type(Kind.ENUM, size, enumerators=self._enumerators(name))
        bits = name.replace("_flags_t", "_flag_t")
        if bits != name and bits in self._typedefs:
            return Type(Kind.FLAGS, size, enumerators=self._enumerators(bits))
        return Type(self._scalar_kind(name, ctype), size)

    def _scalar_kind(self, name: str, ctype: Any) -> Kind:
        if name == "ur_native_handle_t":  # the backend's own, of which UR knows nothing
            return Kind.ADDRESS
        if name.endswith("_handle_t"):
            return Kind.HANDLE if ctype.kind == "pointer" else Kind.TOKEN
        if ctype.kind != "primitive":
            return Kind.ADDRESS
        if name in ("bool", "ur_bool_t"):
            return Kind.BOOL
        if ctype.cname in ("float", "double"):
            return Kind.FLOAT
        return Kind.SIGNED if int(self._ffi.cast(ctype, -1)) < 0 else Kind.UNSIGNED

    def _enumerators(self, enum: str) -> dict[int, Enumerator]:
        constants, tags = self.constants(enum), self.declarations.enumerator_tags(enum)
        prefix = os.path.commonpath([name.replace("_", "/") for name in constants]) + "_"
        enumerators: dict[int, Enumerator] = {}
        for name, value in sorted(constants.items(), key=lambda item: "CURRENT" in item[0]):
            if not name.endswith("_FORCE_UINT32"):
                answer, is_list = self._answer(tags.get(name, ""))
                enumerators.setdefault(value, Enumerator(name[len(prefix) :], answer, is_list))
        return enumerators

    def _answer(self, tag: str) -> tuple[str | None, bool]:
        match = _ANSWER.fullmatch(tag)
        if not match:
            return None, False
        if match["type"] == "char":
            return STRING, False
        try:
            name = self._add_type(_ANSWER_TYPES.get(match["type"], match["type"]))
        except cffi.CDefError:  # prose in brackets, or a misspelt type
            return None, False
        return name, bool(match["list"])

    def _fields(self, owner: str, members: list[Member]) -> tuple[Field, ...]:
        siblings = {member.name for member in members}
        return tuple(
            structs.replace(self._field(owner, member, siblings), when=when)
            for member, when in self._without_unions(members)
        )

    def _without_unions(
        self, members: list[Member]
    ) -> Iterator[tuple[Member, tuple[str, int] | None]]:
        for member in members:
            if member.stars or self._ctype(member.type).kind != "union":
                yield member, None
            elif tagged_by := member.arguments_of("tagged_by"):
                tag = next(sibling for sibling in members if sibling.name == tagged_by[0])
                choices = {choice.name: choice for choice in self.declarations.members(member.type)}
                for enumerator, value in self.constants(tag.type).items():
                    if choice := choices.get(_OVERLAY.union_members.get(enumerator, "")):
                        named = choice._replace(name=f"{member.name}.{choice.name}")
                        yield named, (tag.name, value)

    def _field(self, owner: str, member: Member, siblings: set[str]) -> Field:
        def first_present(candidates: Sequence[str]) -> str | None:
            return next((name for name in candidates if name in siblings), None)

        element, stars = member.type, member.stars
        if _OVERLAY.is_indirect(owner, member.name, self._version):
            stars += 1
        if element == "char" and stars:
            element, stars = STRING, stars - 1
        elif stars > 1 or element == "void":
            element, stars = ADDRESS, stars - 1

        typed_by = next(iter(member.arguments_of("typename")), None)
        stated = [*member.arguments_of("range")[1:], *member.arguments_of("typename")[1:]]
        length = first_present([*stated, *_OVERLAY.lengths.get(member.name, ())])
        output = owner in self.declarations.functions and bool({"out", "in,out"} & set(member.tags))
        count = member.length

        if member.name == "pNext":
            shape = Shape.CHAIN
        elif element == ADDRESS and not stars and (length or member.name == "pPropValue"):
            shape, typed_by = Shape.BYTES, first_present(["propName"])
            count = 0 if length else 8  # two queries state no size, and answer in one word
        elif not stars:
            shape = Shape.INLINE if count else Shape.VALUE
        elif length:
            shape = Shape.ARRAY
        elif output or element == ADDRESS or self._ctype(element).kind == "struct":
            shape = Shape.POINTER
        else:
            element, shape = ADDRESS, Shape.VALUE

        output = output and shape is not Shape.VALUE
        return Field(
            member.name,
            self._add_type(element),
            shape,
            output=output,
            optional="optional" in member.tags,
            ownership=next((t for t in member.tags if t in ("alloc", "retain", "release")), None),
            count=count,
            length=length,
            written=first_present(_OVERLAY.written.get(member.name, ())) if output else None,
            typed_by=typed_by,
        )


def _stype_name(struct: str) -> str:
    return f"UR_STRUCTURE_TYPE_{struct.removeprefix('ur_').removesuffix('_t').upper()}"
