"""The protocol's C side: protocol.h, generated from the Python that declares it."""

import re
from collections.abc import Iterator
from enum import Enum
from functools import partial
from typing import Any, get_args, get_origin, get_type_hints

from msgspec import Struct

from urtrace.api.model import Kind, Shape
from urtrace.api.registry import ADAPTER_PREFIXES, LIBRARY_PREFIXES
from urtrace.kernels import gpu_protocol, probes
from urtrace.kernels.ir import Lines
from urtrace.kernels.probes import Probe
from urtrace.state.libraries import ACTOR_LIBRARIES, MPI_LIBRARIES
from urtrace.state.unchecked import Unchecked
from urtrace.terminal.errors import ExitStatus
from urtrace.trace import environment, protocol, records
from urtrace.trace.records import Duration, Late, Signed, VariableName

# A field's type in C, and the function of record/msgpack.h that writes it.
_WRITERS: dict[Any, tuple[str, str]] = {
    bool: ("bool", "put_bool"),
    int: ("uint64_t", "put_unsigned"),
    Duration: ("uint64_t", "put_wide"),
    Signed: ("int64_t", "put_signed"),
    float: ("double", "put_float"),
    bytes: ("struct bytes", "put_bytes"),
    list[int]: ("struct numbers", "put_numbers"),
    Lines: ("struct bytes", "put_encoded"),  # the checker sends them to the shim already encoded
    VariableName: ("struct bytes", "put_encoded"),
}
_fields = partial(get_type_hints, include_extras=True)
_WORDS: dict[Any, str] = {Signed: "int64_t", bytes: "struct reply_part"}
# The named tuples of these modules become structs of words.
_OF_WORDS = [each.__name__ for each in (protocol, probes, gpu_protocol)]
_PREFIXES = {
    **{f"{actor.name}_LIBRARIES": names for actor, names in ACTOR_LIBRARIES.items()},
    "MPI_LIBRARIES": MPI_LIBRARIES,
    "ADAPTER_LIBRARIES": ADAPTER_PREFIXES,
    "API_LIBRARIES": LIBRARY_PREFIXES,
}


def protocol_header() -> str:
    lines = ["#pragma once", '#include "record/msgpack.h"', "struct item;", "struct launch;"]
    modules = probes, gpu_protocol, records, protocol, environment
    declared = {name: value for each in modules for name, value in vars(each).items()}
    for name, value in (declared | _PREFIXES).items():
        if re.fullmatch("[A-Z][A-Z_]+", name):
            lines.append(f"#define {name} {_literal(value)}")
    classes = [each for each in declared.values() if isinstance(each, type)]
    classes = [each for each in classes if each.__module__.startswith("urtrace.")]
    enums = [each for each in classes if issubclass(each, Enum) and each is not Probe]
    lines += map(_enum, [*enums, ExitStatus, Unchecked])
    # These two are enums of text, which C needs as numbers.
    lines += (_enum(Enum(f"Model{each.__name__}", [*each.__members__])) for each in (Kind, Shape))
    encoders: dict[type, str] = {}
    for each in classes:
        if each is environment.ShimSettings:
            lines += _settings()
        elif issubclass(each, Struct) and each.__struct_fields__:
            _add_encoder(each, encoders)
        elif issubclass(each, tuple) and each.__module__ in _OF_WORDS:
            members = (f"{_WORDS.get(t, 'uint64_t')} {name};" for name, t in _fields(each).items())
            lines.append(f"struct {_snake(each)} {{ {' '.join(members)} }};")
    functions = {each: f"probe_{each.name.lower()}" for each in Probe}
    lines += (each.value.replace("(", f"{name}(", 1) + ";" for each, name in functions.items())
    lines.append(f"#define PROBE_TABLE {{{', '.join(functions.values())}}}")
    return "\n".join([*lines, *encoders.values(), ""])


def _snake(declared: type) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", declared.__name__).lower()


def _literal(value: int | str | bytes | tuple[str, ...]) -> str:
    if isinstance(value, tuple):
        return "{" + ", ".join(map(_literal, value)) + "}"
    if isinstance(value, int):
        return f"({value:d}{'ull' * (value >= 1 << 31)})"
    return f'"{value.decode() if isinstance(value, bytes) else value}"'


def _enum(declared: Any) -> str:
    """`FaultKind.RACE` is FAULT_RACE. The members of an enum of text are macros."""
    prefix = re.sub("_(kind|flag)$", "", _snake(declared)).upper()
    members = {f"{prefix}_{name}": each.value for name, each in declared.__members__.items()}
    if not all(isinstance(value, int) for value in members.values()):
        return "\n".join(f"#define {name} {_literal(value)}" for name, value in members.items())
    return f"enum {_snake(declared)} {{ {', '.join(f'{n} = {v}' for n, v in members.items())} }};"


def _settings() -> Iterator[str]:
    fields = _fields(environment.ShimSettings)
    types = {name: "const char *" if type is str else "size_t " for name, type in fields.items()}
    yield f"struct settings {{ {' '.join(f'{type}{name};' for name, type in types.items())} }};"
    values = (
        f'.{name} = {"text" if type is str else "number"}("URTRACE_{name.upper()}")'
        for name, type in fields.items()
    )
    yield f"#define SETTINGS_FROM(number, text) (struct settings){{{', '.join(values)}}}"


def _add_encoder(declared: type, encoders: dict[type, str]) -> None:
    """`struct NAME_fields`, and `put_NAME`, which writes one. Those of its parts come first."""
    name, fields = _snake(declared), _fields(declared)
    tag = declared.__struct_config__.tag if issubclass(declared, Struct) else None
    members, steps = [], [f"put_array(record, {len(fields) + (tag is not None)});"]
    steps += [f"put_unsigned(record, RECORD_{name.upper()});"] * (tag is not None)
    for field, type in fields.items():
        if is_optional := type not in _WRITERS and None.__class__ in get_args(type):
            type = get_args(type)[0]
        if type in _WRITERS:
            c_type, put = _WRITERS[type]
        elif type is Late or get_origin(type):  # any other list, which the C writes item by item
            c_type, put = "struct encoder", "put_with"
        elif issubclass(type, Enum):
            c_type, put = f"enum {_snake(type)}", "put_unsigned"
        else:
            _add_encoder(type, encoders)
            c_type, put = f"struct {_snake(type)}_fields", f"put_{_snake(type)}"
        members.append(f"const {c_type} *{field};" if is_optional else f"{c_type} {field};")
        call = f"PUT_OR_NIL({put}, " if is_optional else f"{put}("
        steps.append(f"{call}record, fields.{field});")
    encoders[declared] = (
        f"enum {{ RECORD_{name.upper()} = {tag} }};\n" * (tag is not None)
        + f"struct {name}_fields {{ {' '.join(members)} }};\n"
        + f"INLINE void put_{name}(struct record *record, struct {name}_fields fields) {{\n  "
        + "\n  ".join(steps)
        + "\n}"
    )
